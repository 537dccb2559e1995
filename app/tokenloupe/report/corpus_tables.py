"""Corpus results as headers and rows, for CSV."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from tokenloupe.corpus.languages import LanguageComparison
from tokenloupe.corpus.names import short_names
from tokenloupe.corpus.results import CorpusComparison

Table = tuple[list[str], list[list[Any]]]


def flat_table(results: Sequence[Any]) -> Table:
    """A row for each dataclass, without the fields that are lists."""
    names = [
        field.name for field in fields(results[0]) if not isinstance(getattr(results[0], field.name), tuple)
    ]
    return names, [[getattr(result, name) for name in names] for result in results]


def measures_table(comparison: CorpusComparison) -> Table:
    headers, rows = flat_table(comparison.results)
    return [*headers, "overlap"], [
        [*row, shared] for row, shared in zip(rows, comparison.overlap, strict=True)
    ]


def words_table(comparison: CorpusComparison) -> Table:
    lists = [("differ most", comparison.differing_words)]
    lists += zip(
        (f"fragmented by {name}" for name in _names(comparison)), comparison.fragmented_words, strict=True
    )
    headers = [
        "list",
        "word",
        "count",
        *(f"{name} {part}" for name in _names(comparison) for part in ("tokens", "split")),
    ]
    return headers, [
        [
            title,
            word.text,
            word.count,
            *(cell for split in word.splits for cell in (len(split.ids), " ".join(split.labels))),
        ]
        for title, words in lists
        for word in words
    ]


def documents_table(comparison: CorpusComparison) -> Table:
    headers = ["document", *(f"{name} tokens" for name in _names(comparison)), "text"]
    return headers, [[each.number, *each.tokens, each.text] for each in comparison.differing_documents]


def languages_table(comparison: LanguageComparison) -> Table:
    return ["language", "code", "tokenizer", "tokens", "premium", "lost_share", "unknown_tokens"], [
        [row.name, row.code, *cells]
        for row in comparison.languages
        for cells in zip(
            comparison.tokenizers, row.tokens, row.premium, row.lost_share, row.unknown_tokens, strict=True
        )
    ]


def _names(comparison: CorpusComparison) -> tuple[str, ...]:
    """Not `comparison.names`: the window's A and B mean nothing in a file."""
    return short_names([result.tokenizer for result in comparison.results])
