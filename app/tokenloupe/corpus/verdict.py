"""A comparison in one sentence."""

from collections.abc import Sequence

from tokenloupe.core import wording
from tokenloupe.core.wording import percent
from tokenloupe.corpus.results import CorpusResult

SERIOUS_LOSS = 0.05  # past this, a low count says nothing good of a tokenizer


def visible_loss(result: CorpusResult) -> float:
    return (result.lost_characters - result.lost_whitespace) / max(1, result.characters)


def is_lossy(result: CorpusResult) -> bool:
    return visible_loss(result) >= SERIOUS_LOSS or bool(result.dropping_documents)


def template_loss(result: CorpusResult) -> str:
    parts = wording.listed(result.dropped_parts, most=6)
    return f"template leaves out {parts} in {wording.count(result.dropping_documents, 'conversation')}"


def total_with_loss(result: CorpusResult) -> str:
    """For a bar of a chart."""
    lost = f", loses {percent(result.lost_share)}" if result.lost_share else ""
    return f"{result.tokens:,}{lost}" + ", partial" * bool(result.dropping_documents)


def corpus_verdict(names: Sequence[str], results: Sequence[CorpusResult]) -> str:
    sentence = _comparison(names, results)
    if not (chats := results[0].templated_documents):
        return sentence
    templates = "its chat template" if len(results) == 1 else "each one's chat template"
    return f"{sentence} Counted with {templates}: {wording.count(chats, 'conversation')}."


def _comparison(names: Sequence[str], results: Sequence[CorpusResult]) -> str:
    first = results[0]
    if len(results) == 1:
        return f"{names[0]} needs {wording.count(first.tokens, 'token')} for this corpus{_loss(first)}."
    order = sorted(range(len(results)), key=lambda index: results[index].tokens)
    if results[order[0]].tokens == results[order[-1]].tokens:
        everyone = " and ".join(names) if len(names) == 2 else f"All {len(names)} tokenizers"
        sentence = f"{everyone} need the same {wording.count(first.tokens, 'token')} for this corpus"
        return sentence + _other_losses(names, results, None, " and lose nothing") + "."

    sound = [index for index in order if not is_lossy(results[index])]
    best = sound[0] if sound and len(results) > 2 else order[0]
    larger = [index for index in order if results[index].tokens > results[best].tokens]
    if not larger:
        return f"{names[best]} keeps the text best{_other_losses(names, results, best)}."
    rival = 0 if 0 in larger else larger[0]
    saving = percent(1 - results[best].tokens / results[rival].tokens)
    sentence = f"{names[best]} needs {saving} fewer tokens than {names[rival]} on this corpus"
    return sentence + _loss(results[best]) + _other_losses(names, results, best) + "."


def _what_is_lost(result: CorpusResult) -> str:
    share = percent(result.lost_share or 0)
    if result.lost_characters == result.lost_whitespace:
        return f"some whitespace ({share} of the text)"
    return f"{share} of the text"


def _loss(result: CorpusResult) -> str:
    losses = [f"loses {_what_is_lost(result)}"] if result.lost_characters else []
    losses += [f"its {template_loss(result)}"] if result.dropping_documents else []
    return f", but {' and '.join(losses)}" if losses else " and loses nothing"


def _other_losses(
    names: Sequence[str], results: Sequence[CorpusResult], but: int | None, otherwise: str = ""
) -> str:
    losers = [index for index, result in enumerate(results) if index != but and result.lost_characters]
    dropped = "".join(
        f"; {names[index]}'s {template_loss(result)}"
        for index, result in enumerate(results)
        if index != but and result.dropping_documents
    )
    if not losers:
        return dropped or otherwise
    worst = max(losers, key=lambda index: results[index].lost_characters)
    return f"; {names[worst]} loses {_what_is_lost(results[worst])}{dropped}"
