"""The deck of an expansion by terms: what they cost, what they save, what they mean, and the proof."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.core import wording
from tokenloupe.core.wording import count, percent
from tokenloupe.corpus.samples import sample_at
from tokenloupe.expansion.evaluation.results import Evaluation
from tokenloupe.expansion.example import Example
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.meaning.verdict import findings, named, sentence_of, worst
from tokenloupe.expansion.prepared import Prepared
from tokenloupe.expansion.preview import TokenPreview
from tokenloupe.expansion.review import Review
from tokenloupe.expansion.workflow import Exported
from tokenloupe.report.document import Figure, Tone
from tokenloupe.report.headline import headline_figures
from tokenloupe.report.slides.slide import (
    Bar,
    Bars,
    Card,
    Cards,
    Lane,
    Montage,
    Slide,
    Star,
    Token,
    Tokens,
    flowing,
    lead,
    names_of,
    opening_of,
    tail_of,
)
from tokenloupe.report.unquoted import unquoted, unquoted_meaning

if TYPE_CHECKING:
    from tokenloupe.report.slides.slide import Picture

_TERMS_SHOWN = 5
_ANSWERS_SHOWN = 4
_ANSWER_CHARACTERS = 90
_PIECES_SHOWN = 12
_NEIGHBOURS = 8
_RISKS_SHOWN = 3
_OUTCOMES = {
    "kept": "the model treats it as it did",
    "described": "it has the meaning that you gave",
    "drifts": "the model's answers drift",
    "lost": "the model has lost its meaning",
    "loops": "the model loops on it",
    "untried": "the model was not asked about it",
}


def review_slides(review: Review, quote_data: bool) -> list[Slide]:
    added = [term for term in review.terms if term.status == "added"]
    if not added:
        return [Slide("terms", "No term is left to add.", tone="bad")]
    shown = sorted(added, key=lambda term: (-(term.saving or 0), -len(term.split)))[:_TERMS_SHOWN]
    lanes = tuple(
        _pieces("", [label for _, label in term.split], f"{len(term.split):,} → 1") for term in shown
    )
    today = count(sum(len(term.split) for term in added), "token")
    sentence = f"These {len(added):,} terms take {today} today. Each becomes one."
    if len(added) == 1:
        sentence = f"{named([added[0].label])} takes {today} today. It becomes one."
    title = f"The {len(shown)} that save most" if len(shown) < len(added) else ""
    return [Slide("terms", sentence, Tokens(lanes, title)), _saving(review, Tokens(lanes), quote_data)]


def _pieces(name: str, labels: Sequence[str], total: str) -> Lane:
    tokens = [Token(label, "a") for label in labels[:_PIECES_SHOWN]]
    return Lane(name, (*tokens, *[Token("…")] * (len(labels) > len(tokens))), total)


def _before_and_after(before: Sequence[Token], after: Sequence[Token]) -> Tokens:
    lanes = (("Before", before), ("After", after))
    return Tokens(tuple(Lane(name, tuple(each), count(len(each), "token")) for name, each in lanes))


def example_lanes(example: Example) -> Tokens:
    return _before_and_after(
        [Token(token.label, "a" if token.differs else "") for token in example.before],
        [Token(token.label, "b" if token.differs else "") for token in example.after],
    )


def _saving(review: Review, terms: Tokens, quote_data: bool) -> Slide:
    example, growth = review.example, review.growth
    before, after = example.before, example.after
    changed = review.general_changed
    figures = [
        Figure(f"+{wording.size(growth.bytes_added)}", "of memory"),
        Figure(
            f"{changed:,}",
            f"of {review.general_words:,} everyday words are split differently",
            tone="warning" if changed else "good",
        ),
    ]
    if review.saved is not None:
        caption = "fewer tokens in your corpus"  # a small one has no lines kept back
        figures.insert(0, Figure(percent(review.saved), caption, tone="" if review.saved > 0 else "warning"))
    tone: Tone = "warning" if any(figure.tone == "warning" for figure in figures) else ""
    if not quote_data or len(after) >= len(before):
        return Slide("saving", "Each of these terms now takes one token.", terms, tuple(figures), tone)
    sentence = f"With the new tokens, this line takes {len(after):,} instead of {len(before):,}."
    title = "One of the lines that gain most" * (review.saved is not None)
    picture = replace(example_lanes(example), title=title)
    return Slide("saving", sentence, picture, tuple(figures), tone)


def prepared_slides(made: Prepared, shown: TokenPreview | None, quote_data: bool) -> list[Slide]:
    """`shown` is the term to feature: the one that the wizard's preview is on."""
    verdict, slides = made.verdict, []
    asked = {term: each if quote_data else unquoted_meaning(each) for term, each in made.meanings.items()}
    if shown and (meaning := asked.get(shown.term)):
        pieces = [piece.label for piece in shown.pieces]
        neighbours = [each.label for each in shown.neighbours]
        slides.append(_term(meaning, shown.label, pieces, neighbours, made.meanings.values(), shown.known))
    sentence, detail = lead(verdict.sentence)
    meanings = sorted(asked.values(), key=lambda meaning: meaning.rank)
    cards = list(map(_answer_card, meanings[: _ANSWERS_SHOWN - (len(meanings) > _ANSWERS_SHOWN)]))
    title = f"The {len(cards)} that fare worst" if len(cards) < len(meanings) else ""
    picture = Cards(tuple(cards), title) if cards else None
    figures = (_kept(meanings),) if title else ()
    return [*slides, Slide("meaning", flowing(sentence), picture, figures, verdict.tone, flowing(detail))]


def _answer(text: str) -> str:
    """The model is asked for only so many tokens."""
    return flowing(text) + " …" * (text.rstrip()[-1:] not in ".!?") if text.strip() else "(it stops)"


def _answer_card(meaning: Meaning) -> Card:
    term = named([meaning.label or meaning.term])
    if meaning.status == "kept" and meaning.after:
        return Card(
            f"The new model on {term}", opening_of(meaning.after, _ANSWER_CHARACTERS), "good", is_quote=True
        )
    return Card(f"{term}: {_outcome(meaning)}", tone=meaning.tone)


def _outcome(meaning: Meaning) -> str:
    return (
        "the model misreads words that are spelt like it" if meaning.relative else _OUTCOMES[meaning.status]
    )


def _kept(meanings: Collection[Meaning]) -> Figure:
    kept = sum(each.status == "kept" for each in meanings)
    return Figure(
        f"{kept:,} of {len(meanings):,}", "terms keep their meaning", tone=worst(m.tone for m in meanings)
    )


def _term(
    meaning: Meaning,
    label: str,
    pieces: Sequence[str],
    neighbours: Sequence[str],
    everyone: Collection[Meaning],
    is_known: bool | None = None,
) -> Slide:
    """A term that went well does not hide those that did not."""
    split = Tokens(
        (
            _pieces("Before", pieces, count(len(pieces), "token")),
            Lane("After", (Token(label, "b"),), "1 token"),
        )
    )
    star = Star(label, tuple(neighbours[:_NEIGHBOURS]), "Its nearest tokens")
    if meaning.before or meaning.after:
        answers = (
            Card("Original", _answer(meaning.before), is_quote=True),
            Card("Expanded", _answer(meaning.after), meaning.tone, is_quote=True),
        )
        right = Cards(answers, f"“{tail_of(meaning.question)}”")
    else:
        right = Cards((Card(sentence_of(_OUTCOMES[meaning.status]), tone=meaning.tone),), "Its meaning")
    joint = "and" if meaning.status in ("kept", "described") else "but"
    outcome = (
        "the model still knows what it is" if is_known and meaning.status == "kept" else _outcome(meaning)
    )
    sentence = f"{named([meaning.label or meaning.term])} is now one token, {joint} {outcome}."
    others = [(tone, clause) for _, tone, clause in findings([m for m in everyone if m.term != meaning.term])]
    detail = f"But {others[0][1]}." if others and meaning.tone == "good" else ""
    tone = worst([meaning.tone, *(tone for tone, _ in others[:1] if detail)])
    return Slide("term", flowing(sentence), Montage(split, star, right), (), tone, flowing(detail))


def export_slide(exported: Exported) -> Slide:
    verdict, checks = exported.verdict, exported.verification.checks
    cards = tuple(
        Card(check.claim, flowing(check.problem or ""), "bad" if check.problem else "good")
        for check in sorted(checks, key=lambda check: not check.problem)[:7]
    )
    sentence, detail = lead(verdict.sentence)
    if verdict.tone == "good":
        sentence = "The new model is written, and its files pass these checks."
        unchecked = [each.name for each in exported.runtimes if each.status == "not-checked"]
        detail = f"Its IDs were not checked in {wording.listed(unchecked)}." * bool(unchecked)
    subject = f"Written as {flowing(Path(exported.out).name)}"
    return Slide(
        "files",
        flowing(sentence),
        Cards(cards, "Checked in the written files"),
        (),
        verdict.tone,
        flowing(detail),
        subject,
    )


def evaluation_slides(evaluation: Evaluation, quote_data: bool) -> list[Slide]:
    """The proof and its risks, after a "saving" and a "term" for a deck that has no wizard behind it."""
    is_ours = bool(evaluation.corpora) and all(map(sample_at, evaluation.corpora))
    found = evaluation if quote_data or is_ours else unquoted(evaluation)
    slides = []
    if found.examples:
        example = found.examples[0]
        before = [Token(piece.label, "a" if piece.changed else "") for piece in example.before]
        after = [Token(piece.label, "b" if piece.changed else "") for piece in example.after]
        sentence = "With the new tokens, the same text is shorter."
        if len(after) >= len(before):
            sentence = "Some text is now split differently."
        picture = _before_and_after(before, after)
        if found.tone == "bad":
            slides.append(Slide("saving", sentence, picture, tone="bad", detail=flowing(found.verdict)))
        else:
            slides.append(Slide("saving", sentence, picture))
    tokens = {token.label.strip("·"): token for token in found.tokens}
    for meaning in found.meanings:  # the worst first
        if token := tokens.get((meaning.label or meaning.term).replace(" ", "·").strip("·")):
            slides.append(_term(meaning, token.label, token.pieces, token.neighbours, found.meanings))
            break
    slides.append(_proof(found))
    if found.tone != "good" and found.risks:
        cards = tuple(
            Card(flowing(risk), flowing(remedy)) for risk, remedy in map(lead, found.risks[:_RISKS_SHOWN])
        )
        title = f"The gravest {len(cards)} of {len(found.risks):,}" * (len(cards) < len(found.risks))
        sentence = (
            "This must be mended first." if found.tone == "bad" else "This is what to weigh before using it."
        )
        slides.append(Slide("risks", sentence, Cards(cards, title), tone=found.tone))
    original, expanded = names_of([found.base.source, found.expanded.source])
    return [replace(slide, subject=f"Original: {original} · New: {expanded}") for slide in slides]


def _proof(found: Evaluation) -> Slide:
    gain, price, *others = headline_figures(found)
    judged = [_kept(found.meanings)] * bool(found.meanings) + [figure for figure in others if figure.tone]
    judged.sort(key=lambda figure: ("bad", "warning", "good").index(figure.tone))
    gains = [gain, price] if found.cost and found.tone == "good" else [gain]
    bars = (
        Bar("Original", found.base.tokens, count(found.base.tokens, "token"), "a"),
        Bar("New model", found.expanded.tokens, count(found.expanded.tokens, "token"), "b"),
    )
    picture: Picture = Bars(bars, f"{count(found.documents, 'document')} of {flowing(Path(found.data).name)}")
    sentence, detail = lead(found.verdict)
    return Slide(
        "proof", flowing(sentence), picture, (*gains, *judged, price)[:3], found.tone, flowing(detail)
    )
