"""A comparison in one sentence."""

from collections.abc import Sequence

from tokenloupe.core import wording
from tokenloupe.core.wording import percent
from tokenloupe.corpus.results import CorpusResult

SERIOUS_LOSS = 0.05  # past this, a low count says nothing good of a tokenizer


def visible_loss(result: CorpusResult) -> float:
    return (result.lost_characters - result.lost_whitespace) / max(1, result.characters)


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

    sound = [index for index in order if visible_loss(results[index]) < SERIOUS_LOSS]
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
    return f", but loses {_what_is_lost(result)}" if result.lost_characters else " and loses nothing"


def _other_losses(
    names: Sequence[str], results: Sequence[CorpusResult], but: int | None, otherwise: str = ""
) -> str:
    losers = [index for index, result in enumerate(results) if index != but and result.lost_characters]
    if not losers:
        return otherwise
    worst = max(losers, key=lambda index: results[index].lost_characters)
    return f"; {names[worst]} loses {_what_is_lost(results[worst])}"
