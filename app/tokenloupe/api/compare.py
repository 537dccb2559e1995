"""Comparing two tokenizers on a text, and looking at a model's rows."""

import os
from dataclasses import dataclass
from itertools import pairwise

from tokenloupe.compare.comparison import Comparison, compare_text
from tokenloupe.compare.continuation import Continuation, continue_text
from tokenloupe.compare.inspection import Neighbour, view_rows
from tokenloupe.compare.lanes import TextOptions, Token
from tokenloupe.compare.rows import RowNames
from tokenloupe.core.alignment import DROPPED, KINDS, Kind
from tokenloupe.core.checkpoint import MatrixName
from tokenloupe.core.display import show_token
from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.core.fit import Fit
from tokenloupe.core.neighbours import METRICS, Metric
from tokenloupe.formats.loading import Source
from tokenloupe.sources import Loader, Setup, Side, TokenizerSource

__all__ = [
    "Continuation",
    "Fit",
    "Neighbour",
    "Neighbourhood",
    "Region",
    "TextComparison",
    "Token",
    "Tokenization",
    "compare_tokenizers",
    "neighbours",
    "write_next",
]


@dataclass(frozen=True)
class Tokenization:
    source: str
    tokens: list[Token]
    dropped: list[tuple[int, int]]  # spans of visible text that no token covers
    fit: Fit | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Region:
    start: int
    end: int
    kind: Kind


@dataclass(frozen=True)
class TextComparison:
    verdict: str
    a: Tokenization
    b: Tokenization
    regions: list[Region]  # they tile the text
    rows_named_by: str | None


@dataclass(frozen=True)
class Neighbourhood:
    id: int
    text: str | None
    label: str
    neighbours: list[Neighbour]
    note: str  # which tokenizer names the rows


def _setup(a: Source | None, b: Source | None, model: Source | None, loader: Loader) -> Setup:
    first, second = (None if each is None else TokenizerSource(os.fspath(each), loader) for each in (a, b))
    return Setup(first, second, None if model is None else os.fspath(model))


@same_commits()
def compare_tokenizers(
    a: Source,
    b: Source,
    text: str,
    *,
    model: Source | None = None,
    special_tokens: bool = False,
    chat_template: bool = False,
    loader: Loader = "files",
) -> TextComparison:
    """How two tokenizers split a text and, with a model, whether each ID hits the row trained for it."""
    setup = _setup(a, b, model, loader)
    found = compare_text(setup, text, TextOptions(special_tokens, chat_template))
    spans = zip(pairwise(found.alignment.text_edges.tolist()), found.alignment.kinds.tolist(), strict=True)
    regions = [Region(start, end, KINDS[kind]) for (start, end), kind in spans if start < end]
    labeller = found.assessment.labeller if found.assessment else None
    return TextComparison(
        found.verdict.sentence,
        _tokenization(found, setup, "a", text),
        _tokenization(found, setup, "b", text),
        regions if regions or not text else [Region(0, len(text), "same")],
        labeller.source if labeller else None,
    )


def _tokenization(found: Comparison, setup: Setup, side: Side, text: str) -> Tokenization:
    lane = found.lanes[side]
    tokens = [lane.token(index, text) for index in range(len(lane))]
    return Tokenization(
        lane.name,
        [token for token in tokens if token.id != DROPPED],
        [(token.start, token.end) for token in tokens if token.id == DROPPED],
        found.assessment.fits[side] if found.assessment else None,
        setup.tokenizers[side].open().notes,
    )


@same_commits()
def neighbours(
    model: Source,
    token: int | str,
    *,
    k: int = 10,
    matrix: MatrixName = "input",
    metric: Metric = "cosine",
    tokenizer: Source | None = None,
    loader: Loader = "files",
) -> Neighbourhood:
    """The exact nearest rows of an ID or a token, without the row itself and without padding rows.

    `tokenizer` (by default the model's) turns a text into its ID. Rows are named by whichever fits.
    """
    if metric not in METRICS or matrix not in ("input", "output") or k < 1:
        raise ValueError(f"metric is one of {METRICS}, matrix is 'input' or 'output', and k is at least 1")
    names = RowNames(_setup(tokenizer, None, model, loader))
    rows = names.checkpoint.head if matrix == "output" else names.checkpoint.embedding
    row = (
        _find(token, os.fspath(model if tokenizer is None else tokenizer), loader)
        if isinstance(token, str)
        else token
    )
    if not 0 <= row < len(rows):
        raise InputError(os.fspath(model), f"It has no row {row}.", f"Its IDs run from 0 to {len(rows) - 1}.")
    view = view_rows(names, rows, [row], k, metric)[row]
    return Neighbourhood(
        row, names.text(row), view.label, list(view.neighbours), names.assessment.labels_note
    )


def _find(text: str, source: str, loader: Loader) -> int:
    tokenizer = TokenizerSource(source, loader).open()
    if (found := tokenizer.find(text)) is not None:
        return found
    pieces = ", ".join(f"{tokenizer.label(at)} ({at})" for at in tokenizer.encode_ids([text])[0][:12])
    hint = f'With a space before it, " {text}" is one.' if tokenizer.find(" " + text) is not None else ""
    cause = f"{show_token(text)} is not one token; it splits into {pieces or 'nothing'}."
    raise InputError(source, cause, hint or "Give one of those, or its ID.")


@same_commits()
def write_next(
    model: Source, text: str, *, tokenizer: Source | None = None, chat_template: bool = False
) -> Continuation:
    """What the model writes after a text, by default with its own tokenizer. Loads the whole network."""
    setup = _setup(model if tokenizer is None else tokenizer, None, model, "files")
    return continue_text(setup, text, TextOptions(chat_template=chat_template))["a"]
