"""Encoding a corpus, and measuring tokenizers on it."""

import os
from collections.abc import Iterator, Sequence

from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.corpus import languages, measure
from tokenloupe.corpus.languages import LanguageComparison
from tokenloupe.corpus.results import CorpusComparison, CorpusResult
from tokenloupe.corpus.samples import PARALLEL
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source
from tokenloupe.sources import Loader, TokenizerSource

__all__ = [
    "CorpusComparison",
    "CorpusResult",
    "LanguageComparison",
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
) -> CorpusComparison:
    """`measure_corpus` with a verdict, the most fragmented words, and where the first two differ most."""
    return measure.compare_on_corpus(
        _sources(tokenizers, loader), DataSource.of(data, field), chat_template=chat_template
    )


@same_commits()
def compare_languages(
    tokenizers: Source | Sequence[Source], folder: Source | None = None, *, loader: Loader = "files"
) -> LanguageComparison:
    """Each language's premium over English, on a FLORES folder or else the short built-in sample."""
    path = PARALLEL.data.path if folder is None else os.fspath(folder)
    return languages.compare_languages(_sources(tokenizers, loader), path)


def _sources(tokenizers: Source | Sequence[Source], loader: Loader) -> list[TokenizerSource]:
    listed = [tokenizers] if isinstance(tokenizers, str | os.PathLike) else tokenizers
    if not listed:
        raise InputError("tokenizers", "The list is empty.", "Give at least one.")
    return [TokenizerSource(os.fspath(tokenizer), loader) for tokenizer in listed]
