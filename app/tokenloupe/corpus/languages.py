"""The premium that each language pays over English for the same content, beside the text that is lost."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from tokenloupe.core import notes, progress
from tokenloupe.core.wording import percent
from tokenloupe.corpus.batch import Batch
from tokenloupe.corpus.language_names import language_name
from tokenloupe.corpus.names import short_names
from tokenloupe.corpus.parallel import Language, check_parallel, find_languages
from tokenloupe.corpus.pieces import Pieces
from tokenloupe.corpus.results import CorpusResult
from tokenloupe.corpus.tally import Tally
from tokenloupe.corpus.verdict import SERIOUS_LOSS, visible_loss
from tokenloupe.sources import TokenizerSource

_EXAMPLE_CHARS = 400


@dataclass(frozen=True)
class LanguageResult:
    """One language under each tokenizer."""

    code: str
    name: str
    example: str
    tokens: tuple[int, ...]
    premium: tuple[float, ...]
    lost_share: tuple[float, ...]  # of the characters; lost whitespace is not counted
    unknown_tokens: tuple[int, ...]


@dataclass(frozen=True)
class LanguageComparison:
    tokenizers: tuple[str, ...]
    names: tuple[str, ...]
    folder: str
    sentences: int
    verdict: str
    languages: tuple[LanguageResult, ...]  # English first
    notes: tuple[str, ...] = ()


@notes.kept_in_result
def compare_languages(
    sources: Sequence[TokenizerSource], folder: str, names: Sequence[str] = ()
) -> LanguageComparison:
    languages = find_languages(folder)
    tokenizers = [source.open() for source in sources]
    pieces = [Pieces(tokenizer) for tokenizer in tokenizers]
    sentences = languages[0].read()[1]
    measured: list[tuple[Language, str, list[CorpusResult]]] = []
    # A language is encoded as one text, so each core takes a language.
    step = min(os.cpu_count() or 1, 8)
    for start in range(0, len(languages), step):
        group, texts = languages[start : start + step], []
        for language in group:
            text, count = language.read()
            check_parallel(language, count, sentences)
            texts.append(text)
        batches = [Batch([text]) for text in texts]
        measured += [
            (language, text[:_EXAMPLE_CHARS], []) for language, text in zip(group, texts, strict=True)
        ]
        for tokenizer, known in zip(tokenizers, pieces, strict=True):
            progress.report("Measuring languages", start, len(languages))
            for index, encoding in enumerate(Tally(tokenizer, known).encode(texts)):
                tally = Tally(tokenizer, known)
                tally.add(batches[index], [encoding])
                measured[start + index][2].append(tally.result(tokenizer.name, folder))

    rows = [_row(*item, english=measured[0][2]) for item in measured]
    rows[1:] = sorted(rows[1:], key=lambda row: row.premium[0])
    names = tuple(names) or short_names([source.source for source in sources])
    return LanguageComparison(
        tuple(source.source for source in sources),
        names,
        folder,
        sentences,
        _verdict(names, rows[1:]),
        tuple(rows),
    )


def _row(
    language: Language, example: str, results: Sequence[CorpusResult], english: Sequence[CorpusResult]
) -> LanguageResult:
    return LanguageResult(
        language.code,
        language_name(language.code),
        example,
        tuple(result.tokens for result in results),
        tuple(own.tokens / max(1, base.tokens) for own, base in zip(results, english, strict=True)),
        tuple(map(visible_loss, results)),
        tuple(result.unknown_tokens for result in results),
    )


def _verdict(names: Sequence[str], rows: Sequence[LanguageResult]) -> str:
    """The tokenizer that keeps most languages, and of those the one whose dearest language costs least."""

    def spoilt(index: int) -> list[LanguageResult]:
        return [row for row in rows if row.lost_share[index] >= SERIOUS_LOSS]

    def dearest(index: int) -> LanguageResult:
        return max(rows, key=lambda row: (row.lost_share[index] < SERIOUS_LOSS, row.premium[index]))

    def describe(index: int) -> str:
        if lost := spoilt(index):
            worst = max(lost, key=lambda row: row.lost_share[index])
            share = f"{percent(worst.lost_share[index])} of {worst.name}"
            return f"{names[index]} loses text in {len(lost)} of {len(rows)} languages ({share})"
        row = dearest(index)
        return f"{names[index]} needs up to {row.premium[index]:.1f}× its English tokens ({row.name})"

    order = sorted(range(len(names)), key=lambda index: (len(spoilt(index)), dearest(index).premium[index]))
    return "; ".join(map(describe, order if len(order) <= 3 else [order[0], order[-1]])) + "."
