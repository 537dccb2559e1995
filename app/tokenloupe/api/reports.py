"""Results as one self-contained HTML file, or as PDF."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenloupe.checks.findings import Diagnosis
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.core.downloads import same_commits
from tokenloupe.corpus.languages import LanguageComparison
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.expansion.evaluation.results import Evaluation
from tokenloupe.formats.loading import Source
from tokenloupe.formats.overwriting import Input, check_not_input
from tokenloupe.report.behaviour import Result, behaviour_report, sources_of
from tokenloupe.report.comparison import comparison_report
from tokenloupe.report.corpus import corpus_report
from tokenloupe.report.diagnosis import diagnosis_report
from tokenloupe.report.expansion import expansion_report
from tokenloupe.report.writing import write_document
from tokenloupe.sources import Loader, Setup, TokenizerSource

__all__ = ["write_comparison_report", "write_report"]

_Listable = CorpusComparison | Result  # several of a kind make one report


def write_report(
    result: Evaluation | Diagnosis | LanguageComparison | _Listable | Sequence[_Listable],
    path: Source,
    *,
    quote_data: bool = False,
) -> None:
    """HTML or PDF, as the name ends. It needs no display, and quotes your data only with `quote_data`."""
    inputs: list[Input]
    listed: list[Any] = list(result) if isinstance(result, Sequence) else [result]
    if isinstance(result, Evaluation):
        document = expansion_report(result, quote_data)
        inputs = [result.base.source, result.expanded.source, *result.corpora]
    elif isinstance(result, Diagnosis):
        document = diagnosis_report(result, quote_data)
        inputs = [result.model, result.base, result.tokenizer, result.data]
    elif isinstance(result, LanguageComparison):
        document, inputs = corpus_report((), result), [*result.tokenizers, result.folder]
    elif listed and all(isinstance(each, Result) for each in listed):
        document = behaviour_report(listed, quote_data)
        inputs = [source for each in listed for source in (*sources_of(each), getattr(each, "data", None))]
    elif listed and all(isinstance(each, CorpusComparison) for each in listed):
        document = corpus_report(listed, quote_data=quote_data)
        inputs = [source for each in listed for row in each.results for source in (row.tokenizer, row.data)]
    else:
        raise TypeError(f"there is no report for a {type(result).__name__}")
    check_not_input(Path(path), inputs)
    write_document(document, Path(path))


@same_commits()
def write_comparison_report(
    a: Source,
    b: Source,
    text: str,
    path: Source,
    *,
    model: Source | None = None,
    special_tokens: bool = False,
    chat_template: bool = False,
    loader: Loader = "files",
) -> None:
    """The report of `compare_tokenizers`, with the same options."""
    check_not_input(Path(path), (a, b, model))
    first, second = (TokenizerSource(os.fspath(each), loader) for each in (a, b))
    setup = Setup(first, second, None if model is None else os.fspath(model))
    write_document(comparison_report(setup, text, TextOptions(special_tokens, chat_template)), Path(path))
