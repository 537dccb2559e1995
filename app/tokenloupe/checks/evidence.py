"""What a finding shows to prove itself. Plain values, which the window draws and the reports print."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TypeVar

import numpy as np

from tokenloupe.core.alignment import shared_start
from tokenloupe.core.fit import RangeFit
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.tokenizer import Tokenizer

MAX_TABLE_ROWS = 50
_STRIP_VALUES = 96
_MOST_CHARS = 2000


@dataclass(frozen=True)
class Token:
    id: int
    label: str

    def __str__(self) -> str:
        return self.label


Cell = Token | str | int | float | None


class DataText(str):
    """A text of the user's, among others that are ours. Evidence that is made from it is a quote."""


@dataclass(frozen=True)
class Quote:
    """Marks evidence that shows the user's data. Where it is left out, the finding is worded like this."""

    message: str = ""  # if the finding's own quotes the data too
    fix: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    headers: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    quote: Quote | None = None


@dataclass(frozen=True)
class FitCurve:
    """The fit score along the ID range, and the IDs `[start, stop)` that fail."""

    title: str
    ranges: tuple[RangeFit, ...]
    start: int
    stop: int


@dataclass(frozen=True)
class Strip:
    token: Token
    note: str
    values: tuple[float | None, ...]  # the row's first values, in units of a typical one; None is not finite


@dataclass(frozen=True)
class Rows:
    title: str
    strips: tuple[Strip, ...]
    quote: Quote | None = None


@dataclass(frozen=True)
class Line:
    name: str
    tokens: tuple[Token, ...]
    marked: tuple[int, ...] = ()  # places of the tokens to look at


@dataclass(frozen=True)
class Split:
    """A text as tokens, one line for each way of encoding it. `a` and `b` open it on Compare."""

    title: str
    text: str
    lines: tuple[Line, ...]
    a: str
    b: str
    b_through_transformers: bool = False
    quote: Quote | None = None


Evidence = Table | FitCurve | Rows | Split
_Shown = TypeVar("_Shown", Table, Rows, Split)


def quoting(evidence: _Shown, message: str = "", fix: str = "", *, when: object = True) -> _Shown:
    """For all evidence that shows the user's data, as text, tokens or IDs: see `sharing.py`."""
    return replace(evidence, quote=Quote(message, fix)) if when else evidence


def token(tokenizer: Tokenizer | None, token_id: int) -> Token:
    return Token(int(token_id), tokenizer.label(int(token_id)) if tokenizer else f"row {token_id}")


def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Table:
    shown = [tuple(row) for row in islice(rows, MAX_TABLE_ROWS + 1)]
    if len(shown) > MAX_TABLE_ROWS:
        title += f" (the first {MAX_TABLE_ROWS})"
    return Table(title, tuple(headers), tuple(shown[:MAX_TABLE_ROWS]))


def row_strips(title: str, tokenizer: Tokenizer | None, matrix: Matrix, notes: dict[int, str]) -> Rows:
    """The first few of the noted rows, above two ordinary ones."""
    ordinary = [row for row in (len(matrix) // 40, len(matrix) // 8) if row not in notes]
    shown = dict(islice(notes.items(), 6)) | dict.fromkeys(ordinary, "an ordinary row")
    values = matrix.rows(list(shown))[:, :_STRIP_VALUES].astype(np.float64)
    finite = np.isfinite(values)
    typical = values[-2:][finite[-2:]]
    scale = (float(np.sqrt(np.mean(typical**2))) if typical.size else 0.0) or 1.0
    strips = (
        Strip(
            token(tokenizer, row),
            note,
            tuple(round(float(value) / scale, 2) if np.isfinite(value) else None for value in line),
        )
        for (row, note), line in zip(shown.items(), values, strict=True)
    )
    return Rows(title, tuple(strips))


def line(
    name: str, tokenizer: Tokenizer, ids: Sequence[int], marked: Iterable[int] = (), around: int = 0
) -> Line:
    """The tokens near the place `around`."""
    first = max(0, around - 8)
    shown = ids[first : first + 20]
    places = tuple(place - first for place in marked if first <= place < first + len(shown))
    return Line(name, tuple(token(tokenizer, token_id) for token_id in shown), places)


def example(title: str, tokenizer: Tokenizer, text: str, *lines: Line) -> Split:
    return Split(title, text[:_MOST_CHARS], lines, tokenizer.name, tokenizer.name)


def contrast(
    title: str, text: str, *sides: tuple[str, Tokenizer, Sequence[int]], b: str | None = None
) -> Split:
    """Two encodings, each a name, a tokenizer and IDs, with the part in which they differ marked."""
    (_, first, left), (_, second, right) = sides
    start = shared_start(left, right)
    tail = shared_start(left[start:][::-1], right[start:][::-1])
    lines = (line(name, by, ids, range(start, len(ids) - tail), start) for name, by, ids in sides)
    split = Split(title, text[:_MOST_CHARS], tuple(lines), first.name, b or second.name)
    return quoting(split, when=isinstance(text, DataText))
