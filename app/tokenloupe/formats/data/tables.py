"""Where a table starts, and whether it has a header. Only its first row, after any title, can be one."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Literal

from tokenloupe.formats.data.fields import BOOKKEEPING, is_code, plain_name
from tokenloupe.formats.data.rows import DataSource, Record, Say, broken_row

Cells = tuple[int, list[str]]  # a row that is not empty, with its line number
Header = Literal["named", "likely", "possible", "none"]
SAMPLE_ROWS = 200
QUOTE_IT = "Put quotes round a cell that holds the separator, and double the quotes inside it."
_MOST_TITLE_ROWS = 30
_STOPS = (".", "!", "?", "。")
_COMMENT = re.compile(r"# [\w ]+: ")


def find_top(rows: Sequence[Cells], known: Collection[str]) -> tuple[int, Header]:
    """How many rows are a title, and what the next is. `known` are the names that mark a header.

    Above a header, rows that are narrow or set apart are a title. Without one, only comments are.
    """
    usual = Counter(_filled(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    gap = next((at for at, (line, _) in enumerate(rows) if line > rows[0][0] + at), 0)
    firsts = [next(filter(None, map(str.strip, cells))) for _, cells in rows[:-1][:_MOST_TITLE_ROWS]]
    start = comments = len(list(takewhile(_COMMENT.match, firsts)))
    for at, first in enumerate(firsts[start:], start):
        is_phrase, is_narrow = bool(re.search(" |:$", first)), _filled(rows[at][1]) < usual
        is_set_apart = at < gap and (is_narrow or (is_phrase and not first.endswith(_STOPS)))
        if not is_set_apart and not (is_narrow and (is_phrase or at == comments)):
            break
        start += 1
    # A header itself may be narrow, as with pandas' unnamed index.
    kinds = {at: _header_kind(rows[at:], known) for at in range(start, comments - 1, -1)}
    if named := [at for at, kind in kinds.items() if kind == "named"]:
        return named[0], "named"
    if kinds[start] == "likely" and _header_kind(rows[start + 1 :], known, over_numbers=True) == "named":
        return start + 1, "named"  # under a row that names groups of columns
    likely = (at for at in list(kinds)[:2] if kinds[at] == "likely" and _filled(rows[at][1]) >= usual - 1)
    top = next(
        likely, start if kinds[start] == "possible" and _filled(rows[start][1]) >= usual > 1 else comments
    )
    return top, kinds[top]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header_kind(rows: Sequence[Cells], known: Collection[str], over_numbers: bool = False) -> Header:
    cells = rows[0][1]
    body = [row for _, row in rows if row != cells]  # joined files repeat their header
    below = [[v for row in body if (v := "".join(row[at : at + 1]).strip())] for at in range(len(cells))]
    columns = [(cell.strip(), values) for cell, values in zip(cells, below, strict=True) if cell or values]
    if over_numbers and not any(name.isalpha() and _mostly(values, _is_number) for name, values in columns):
        return "none"
    has_sentence = any(len(name.split()) > 4 or name.endswith(_STOPS) for name, _ in columns)
    for name, values in [] if _is_number(columns[0][0]) else columns:  # a numbered row is data
        if plain_name(name) in known and name not in values and (not has_sentence or " " in "".join(values)):
            return "named"
    if has_sentence or any(
        name in values or (is_code(name) and (_is_number(name) or _mostly(values, is_code)))
        for name, values in columns
    ):
        return "none"
    differs = (
        _mostly(values, _is_number)
        or (_mostly(values, lambda value: len(value.split()) > 2) and len(name.split()) <= 2)
        or (BOOKKEEPING.fullmatch(plain_name(name)) and (name != "id" or _mostly(values, is_code)))
        for name, values in columns
    )
    return "likely" if len(columns) > 1 and any(differs) else "possible"


def _is_number(value: str) -> bool:
    return is_code(value) and not any(map(str.isalpha, value))


def _mostly(values: list[str], test: Callable[[str], bool]) -> bool:
    return sum(map(test, values)) > len(values) / 2


class TableReader:
    """Rows as dicts, by the header's names or else by number."""

    def __init__(
        self, path: Path, rows: Iterator[Cells], known: Collection[str], data: DataSource, say: Say
    ) -> None:
        self._path = path
        self._say = say
        sample = list(islice(rows, SAMPLE_ROWS))
        names = {*known, plain_name(data.field or "text")}
        top, found = find_top(sample, names) if sample and data.header is not False else (0, "none")
        self.is_guess = found == "named" and find_top(sample, known)[1] == "possible"  # but for the field
        self.line, self._first = sample[top] if sample else (1, [])
        self.header = "named" if data.header else found
        # Names that may be a header are offered in the question which column to read.
        self.has_header = self.header != "none" and (self.header != "possible" or _filled(self._first) > 1)
        self._names = _distinct([cell.strip() if self.has_header else "" for cell in self._first])
        self._rows = chain(sample[top + self.has_header :], rows)
        if top:
            say(f"The lines above line {self.line} are left out as the table's title.")

    def records(self) -> Iterator[Record]:
        width = len(self._names)
        for line, cells in self._rows:
            if any(cell.strip() for cell in cells[width:]):
                problem = f"has {len(cells)} cells where the table has {width}"
                raise broken_row(self._path, line, problem, QUOTE_IT)
            if self.has_header and width > 1 and sorted(cells) == sorted(self._first):
                self._names = _distinct([cell.strip() for cell in cells])
                self._say("Lines that repeat the header are left out.")
            else:
                yield line, dict(zip(self._names, cells, strict=False))


def _distinct(names: list[str]) -> list[str]:
    return [
        name if name and name not in names[:place] else f"{name or 'column'} {place + 1}"
        for place, name in enumerate(names)
    ]
