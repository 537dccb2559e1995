"""CSV and TSV as spreadsheets and scripts write them: any separator, with or without a title and a header."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.fields import is_code, plain_name
from tokenloupe.formats.data.rows import Record, broken_row
from tokenloupe.formats.data.stream import MAX_ROW_CHARS, TextStream, check_row_size

_Cells = tuple[int, list[str]]
_ONE_COLUMN = "\ud800"  # a separator that no decoded text holds
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\r?(?:\n|(?<=\r))', re.IGNORECASE)
_SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_QUOTE_IT = "Put quotes round a cell that holds the separator, and double the quotes inside it."


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    first_line: int  # of the data
    has_header: bool
    padded: bool  # a space follows each separator
    score: tuple[float, ...]


def table_records(
    stream: TextStream, default: str, known: Collection[str], notes: list[str]
) -> Iterator[Record]:
    """Rows as dicts. `known` are names that mark a row as the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    declared = _SEPARATOR_LINE.match(stream.head)
    separators = [declared[1]] if declared else dict.fromkeys([default, ",", ";", "\t", "|", _ONE_COLUMN])
    layouts = [
        layout for separator in separators if (layout := _try(stream, separator, known, bool(declared)))
    ]
    if not layouts:
        return
    layout = max(layouts, key=lambda layout: layout.score)
    if not layout.has_header:
        notes.append("It has no header, so its columns are numbered.")
    names, width = layout.names, len(layout.names)
    rows = _parse(stream.path, _lines(stream), layout.separator, layout.padded, layout.first_line, width)
    for (line, cells), following in pairwise(chain(rows, [(0, [])])):
        if not following[0] and _is_footer(cells):
            notes.append(f"Line {line} is left out as the table's footer.")
            return
        if any(cell.strip() for cell in cells[width:]):
            raise broken_row(
                stream.path, line, f"has {len(cells)} cells where the table has {width}", _QUOTE_IT
            )
        if width == 1 or cells[:width] != names:  # joined files repeat their header
            yield line, dict(zip(names, cells, strict=False))


def _is_footer(cells: list[str]) -> bool:
    first, *rest = filter(None, map(str.strip, cells))
    is_total = first in ("Total", "TOTAL", "Grand Total") and bool(rest) and all(map(is_code, rest))
    return is_total or (first == "```" and not rest)


def _lines(stream: TextStream) -> Iterator[str]:
    """Lines with their ends, which belong to the text inside a quoted cell."""
    rest, done = "", 0
    for piece in stream.pieces():
        check_row_size(stream.path, done + 1, len(rest))
        if "\n" in piece or "\r" in piece:
            *lines, rest = io.StringIO(rest + piece, newline="")
            done += len(lines)
            yield from lines
        else:
            rest += piece
    yield from io.StringIO(rest, newline="")


def _parse(
    path: Path, lines: Iterable[str], separator: str, padded: bool, first_line: int, width: int = 0
) -> Iterator[_Cells]:
    """The rows that are not empty, from `first_line` on."""
    source = islice(lines, first_line - 1, None)
    again: deque[str] = deque()
    taken: list[str] = []

    def next_line() -> str | None:
        line = again.popleft() if again else next(source, None)
        if line is not None:
            taken.append(line)
        return line

    def start() -> Iterator[list[str]]:
        return csv.reader(iter(next_line, None), delimiter=separator, skipinitialspace=padded, strict=True)

    reader, number = start(), first_line
    while True:
        taken.clear()
        try:
            cells = next(reader, None)
            if (
                separator == "\t"
                and len(taken) > 1
                and {line.count("\t") + 1 for line in taken} == {width} != {1}
            ):
                raise csv.Error  # whole rows between two stray quotes
        except csv.Error:
            if separator not in ("\t", _ONE_COLUMN):
                raise broken_row(path, number, "has a quote that is not closed properly", _QUOTE_IT) from None
            # Most programs write TSV without quoting, so there a stray quote is part of the text.
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells, reader = taken[0].rstrip("\r\n").split(separator), start()
        if cells is None:
            return
        if any(map(str.strip, cells)):
            yield number, cells
        number += len(taken)


def _try(stream: TextStream, separator: str, known: Collection[str], skip_first: bool) -> _Layout | None:
    """How the start of the file reads with this separator, and how convincingly."""
    rows: list[_Cells] = []
    parsed = _parse(stream.path, io.StringIO(stream.head, newline=""), separator, True, 1 + skip_first)
    # The sample's end may cut a row; a broken row is reported when the file is read.
    with suppress(InputError):
        rows.extend(islice(parsed, _SAMPLE_ROWS))
    if not rows:
        return None
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0]
    named = [
        index
        for index, (_, cells) in enumerate(rows[:_TITLE_ROWS])
        if any(plain_name(cell) in known for cell in cells) and max(map(len, cells)) <= 80
    ]
    named = [index for index in named if filled[index] >= usual - 1] or named[:1]
    top = named[0] if named else next(i for i, count in enumerate(filled) if count >= usual)
    if not named and top and filled[top - 1] == usual - 1 > 0 and not rows[top - 1][1][0].strip():
        top -= 1  # pandas leaves the index column unnamed
    (line, cells), body = rows[top], rows[top + 1 :]
    has_header = bool(named) or _looks_like_header(cells, body)
    width = len(cells)
    agreement = sum(len(row) == width for _, row in rows[top:]) / len(rows[top:])
    top_text = "".join(islice(io.StringIO(stream.head, newline=""), line - 1, line))
    padded = width > 1 and re.sub(r'"[^"]*"', "x", top_text).count(separator + " ") >= width - 1
    if padded and not has_header and separator != "\t":
        agreement /= 2  # commas in sentences, more likely
    is_table = width > 1 and (agreement >= 0.8 or has_header) and top <= _TITLE_ROWS
    score = (bool(named), is_table, agreement, separator == _ONE_COLUMN)
    names = _distinct([cell.strip() if has_header else "" for cell in cells])
    first_line = line + has_header * (1 + sum(cell.count("\n") for cell in cells))
    return _Layout(separator, names, first_line, has_header, padded, score)


def _looks_like_header(cells: list[str], body: list[_Cells]) -> bool:
    """Names are short, are not numbers or codes, and differ in kind from what stands below them."""
    if any(len(cell.split()) > 4 or len(cell) > 40 or cell.endswith((".", "!", "。")) for cell in cells):
        return False
    differs = False
    for place, cell in enumerate(cell.strip() for cell in cells):
        below = [row[place].strip() for _, row in body if place < len(row) and row[place].strip()]
        mostly_codes = sum(map(is_code, below)) > len(below) / 2
        if cell and (cell in below or (mostly_codes and is_code(cell))):
            return False
        mostly_sentences = sum(len(value.split()) > 2 or len(value) > 30 for value in below) > len(below) / 2
        differs |= mostly_codes or (mostly_sentences and len(cell.split()) <= 2)
    return differs or (len(cells) > 1 and not body)


def _distinct(names: list[str]) -> list[str]:
    return [
        name if name and name not in names[:place] else f"{name or 'column'} {place + 1}"
        for place, name in enumerate(names)
    ]
