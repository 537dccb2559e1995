"""Encoding a corpus, and measuring tokenizers on it."""

import os
from collections.abc import Iterator, Sequence

from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.corpus import languages, measure
from tokenloupe.corpus.cost import DEFAULT_CURRENCY, cost_decision, project_costs
from tokenloupe.corpus.decision import Decision
from tokenloupe.corpus.languages import LanguageComparison
from tokenloupe.corpus.results import CorpusComparison, CorpusResult
from tokenloupe.corpus.samples import PARALLEL
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source
from tokenloupe.sources import Loader, TokenizerSource

__all__ = [
    "CorpusComparison",
    "CorpusResult",
    "Decision",
    "LanguageComparison",
    "compare_costs",
    "compare_languages",
    "compare_on_corpus",
    "encode_corpus",
    "measure_corpus",
]


def encode_corpus(
    tokenizer: Source,
    data: Source,
    *,
    field: str | None = None,
    special_tokens: bool = False,
    loader: Loader = "files",
) -> Iterator[list[int]]:
    """The IDs of each document in a file or folder, streamed."""
    (source,) = _sources(tokenizer, loader)
    return measure.encode_documents(source, DataSource.of(data, field), special_tokens)


@same_commits()
def measure_corpus(
    tokenizers: Source | Sequence[Source],
    data: Source,
    *,
    field: str | None = None,
    loader: Loader = "files",
    chat_template: bool = False,
) -> list[CorpusResult]:
    """Counts, losses and the other measures for each tokenizer, in one pass and constant memory.

    With `chat_template`, conversations are counted as each tokenizer's `apply_chat_template` would count
    them. A tokenizer without a template then raises `InputError`.
    """
    return measure.measure_corpus(_sources(tokenizers, loader), DataSource.of(data, field), chat_template)


@same_commits()
def compare_on_corpus(
    tokenizers: Sequence[Source],
    data: Source,
    *,
    field: str | None = None,
    loader: Loader = "files",
    chat_template: bool = False,
    by: str | None = None,
    names: Sequence[str] = (),
    words: bool = True,
) -> CorpusComparison:
    """`measure_corpus` with a `decision`: the tokenizer that needs fewest tokens and loses nothing.

    `by` makes a `breakdown` by "file", "folder", "language" or a column. Left out, it follows the data;
    "none" turns it off. `names` replace the short names, in order. `words=False` skips the lists of words
    and documents, which is quicker.
    """
    sources = _sources(tokenizers, loader)
    return measure.compare_on_corpus(sources, DataSource.of(data, field), names, chat_template, by, words)


@same_commits()
def compare_languages(
    tokenizers: Source | Sequence[Source],
    folder: Source | None = None,
    *,
    loader: Loader = "files",
    only: str | Sequence[str] = (),
    names: Sequence[str] = (),
) -> LanguageComparison:
    """Each language's premium over English and its causes, on a FLORES folder or the built-in sample.

    `only` chooses languages by code or name, such as `["hin_Deva", "Turkish"]`.
    """
    path = PARALLEL.data.path if folder is None else os.fspath(folder)
    chosen = [only] if isinstance(only, str) else only
    return languages.compare_languages(_sources(tokenizers, loader), path, names, chosen)


def compare_costs(
    comparison: CorpusComparison,
    price: float | Sequence[float],
    volume: float | Sequence[float],
    *,
    currency: str = DEFAULT_CURRENCY,
) -> Decision:
    """Who wins on a month's cost, at `price` for a million tokens and `volume` documents a month.

    Give each once, or for each tokenizer.
    """
    costs = project_costs(comparison.results, price, volume, currency=currency)
    return cost_decision(comparison.names, comparison.results, costs)


def _sources(tokenizers: Source | Sequence[Source], loader: Loader) -> list[TokenizerSource]:
    listed = [tokenizers] if isinstance(tokenizers, str | os.PathLike) else tokenizers
    if not listed:
        raise InputError("tokenizers", "The list is empty.", "Give at least one.")
    return [TokenizerSource(os.fspath(tokenizer), loader) for tokenizer in listed]
