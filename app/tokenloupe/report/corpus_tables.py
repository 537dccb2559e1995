"""Corpus results as headers and rows, for CSV."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from tokenloupe.corpus.causes import TITLES
from tokenloupe.corpus.languages import LanguageComparison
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
        (f"fragmented by {name}" for name in comparison.names), comparison.fragmented_words, strict=True
    )
    headers = [
        "list",
        "word",
        "count",
        *(f"{name} {part}" for name in comparison.names for part in ("tokens", "split")),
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
    headers = ["document", *(f"{name} tokens" for name in comparison.names), "text"]
    return headers, [[each.number, *each.tokens, each.text] for each in comparison.differing_documents]


def parts_table(comparison: CorpusComparison) -> Table:
    assert comparison.breakdown is not None
    return [comparison.breakdown.by, "documents", "tokenizer", "tokens", "lost_share", "wins"], [
        [part.name, part.documents, name, tokens, lost, name in part.winners]
        for part in comparison.breakdown.parts
        for name, tokens, lost in zip(comparison.names, part.tokens, part.lost_share, strict=True)
    ]


def languages_table(comparison: LanguageComparison) -> Table:
    headers = ["language", "code", "tokenizer", "tokens", "premium", "lost_share", "unknown_tokens"]
    return [*headers, *(f"{kind}_tokens" for kind in TITLES), "gini"], [
        [
            row.name,
            row.code,
            tokenizer,
            row.tokens[at],
            row.premium[at],
            row.lost_share[at],
            row.unknown_tokens[at],
            *(cause.tokens for cause in row.causes[at]),
            comparison.gini[at],
        ]
        for row in comparison.languages
        for at, tokenizer in enumerate(comparison.tokenizers)
    ]
