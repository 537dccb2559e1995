"""The decisions on a corpus and on its parts. They need only counts, so renaming measures nothing again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tokenloupe.core.display import shorten
from tokenloupe.core.wording import count, listed, percent
from tokenloupe.corpus.causes import SERIOUS_LOSS, shares, with_main_cause
from tokenloupe.corpus.decision import Decision, Loss, decide
from tokenloupe.corpus.results import Breakdown, CorpusComparison, CorpusResult, Part

_WORTH_EXPLAINING = 1.05
_LONGEST_PART = 30  # characters of its name in a sentence


def loss_of(result: CorpusResult) -> Loss:
    template = ""
    if result.dropping_documents:
        parts = listed(result.dropped_parts, most=6)
        template = f"leaves out {parts} in {count(result.dropping_documents, 'conversation')}"
    return Loss(result.lost_share or 0, result.lost_characters == result.lost_whitespace, template)


def corpus_decision(names: Sequence[str], results: Sequence[CorpusResult]) -> Decision:
    decision = decide(names, [result.tokens for result in results], list(map(loss_of, results)))
    if not (chats := results[0].templated_documents):
        return decision
    templates = "its chat template" if len(results) == 1 else "each one's chat template"
    counted = f"Counted with {templates}: {count(chats, 'conversation')}."
    return replace(decision, sentence=f"{decision.sentence} {counted}")


def part_decision(names: Sequence[str], part: Part) -> Decision:
    losses = [
        Loss(lost, template=f"leaves out parts of {count(dropping, 'conversation')}" if dropping else "")
        for lost, dropping in zip(part.lost_share, part.dropping_documents, strict=True)
    ]
    return decide(names, part.tokens, losses)


def why_part(names: Sequence[str], part: Part, index: int) -> str:
    """What a language costs one tokenizer, and the cause of most of what it needs beyond the cheapest."""
    name, language = names[index], shorten(part.title, _LONGEST_PART)
    if (lost := part.lost_share[index]) >= SERIOUS_LOSS:
        return f"{name} loses {percent(lost)} of the {language} text, so its count is too low."
    needs = f"{name} needs {count(part.tokens[index], 'token')} for {language}"
    best = names.index(part_decision(names, part).winner)
    if not 0 < _WORTH_EXPLAINING * part.tokens[best] <= part.tokens[index]:
        return f"{needs}."
    own, other = ([share * part.tokens[at] for share in shares(part.causes[at])] for at in (index, best))
    times = f"{needs}, {part.tokens[index] / part.tokens[best]:.2f}× as many as {names[best]}."
    return with_main_cause(times, own, other)


def dearest_on(part: Part) -> int:
    """The tokenizer that needs most tokens, of those that keep the text."""
    return max(range(len(part.tokens)), key=lambda at: (not part.lost_share[at], part.tokens[at]))


def most_uneven(breakdown: Breakdown) -> list[Part]:
    """The parts that have causes, from the one on which the choice of tokenizer matters most."""
    explained = (part for part in breakdown.parts if part.causes)
    return sorted(explained, key=lambda part: min(part.tokens) - max(part.tokens))


def with_winners(breakdown: Breakdown, names: Sequence[str]) -> Breakdown:
    decisions = [part_decision(names, part) for part in breakdown.parts]
    parts = [
        replace(part, winners=decision.winners, margin=decision.margin)
        for part, decision in zip(breakdown.parts, decisions, strict=True)
    ]
    named = [(part.title, each) for part, each in zip(parts, decisions, strict=True) if not part.is_rest]
    return replace(breakdown, parts=tuple(parts), verdict=who_wins_where(named) if len(names) > 1 else "")


def who_wins_where(decisions: Sequence[tuple[str, Decision]]) -> str:
    """Such as "llama wins on code (by 4%) and Turkish (by 12%); tekken wins on Hindi (by 31%)."""
    won: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for name, decision in decisions:
        is_clear = decision.loses_nothing and len(decision.winners) == 1
        margin = f" (by {percent(decision.margin)})" if decision.margin and is_clear else ""
        won[decision.winners if decision.loses_nothing else ()].append(shorten(name, _LONGEST_PART) + margin)

    def clause(winners: tuple[str, ...]) -> str:
        where = listed(won[winners], most=3 if len(won) > 2 else 4)
        if not winners:
            return f"none keeps all of {where}"
        return f"{listed(winners)} {'tie' if len(winners) > 1 else 'wins'} on {where}"

    sentence = "; ".join(map(clause, sorted(won, key=lambda winners: (not winners, -len(won[winners])))))
    return f"{sentence if any(won) else 'N' + sentence[1:]}." if won else ""


def renamed(comparison: CorpusComparison, names: Sequence[str]) -> CorpusComparison:
    decision = corpus_decision(names, comparison.results)
    return replace(
        comparison,
        names=tuple(names),
        verdict=decision.sentence,
        decision=decision,
        breakdown=comparison.breakdown and with_winners(comparison.breakdown, names),
    )
