"""CSV and TSV as spreadsheets and scripts write them, with any separator."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.rows import broken_row
from tokenloupe.formats.data.stream import MAX_ROW_CHARS, TextStream, without_end
from tokenloupe.formats.data.tables import QUOTE_IT, SAMPLE_ROWS, Cells, find_top

_ONE_COLUMN = "\ud800"  # a separator that no decoded text holds
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*$', re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*$")


def separated_rows(stream: TextStream, default: str, known: Collection[str]) -> Iterator[Cells]:
    """The separator is the one that finds a known header, or else rows of one width."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARS))
    head = list(io.StringIO(stream.head, newline="")) or [""]

    def trial(separator: str) -> tuple[tuple[float, ...], str, bool]:
        rows: list[Cells] = []
        with suppress(InputError):  # the head may end inside a row; a broken one is reported later
            rows.extend(islice(_parse(stream.path, head, separator, padded=True), SAMPLE_ROWS))
        if not rows:
            return (), separator, False
        top, header = find_top(rows, known)
        line, cells = rows[top]
        agreement = sum(len(row) == len(cells) for _, row in rows[top:]) / len(rows[top:])
        padded = re.sub(r'"[^"]*"', "x", head[line - 1]).count(separator + " ") >= len(cells) - 1 > 0
        has_header = header in ("named", "likely")
        is_prose = padded and separator != "\t"
        is_table = len(cells) > 1 and (has_header or (agreement >= 0.8 and not is_prose))
        return (header == "named", is_table, separator == _ONE_COLUMN, agreement), separator, padded

    declared = _EXCEL_HINT.match(head[0])
    separators = [declared[1]] if declared else dict.fromkeys([default, *",;\t|", _ONE_COLUMN])
    _, separator, padded = max(map(trial, separators), key=lambda tried: tried[0])
    return _parse(stream.path, stream.lines(), separator, padded)


def _parse(path: Path, lines: Iterable[str], separator: str, padded: bool) -> Iterator[Cells]:
    """The rows that are not empty. With `padded`, a space follows each separator."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def next_line() -> str | None:
        line = again.popleft() if again else next(source, None)
        taken.extend(filter(None, [line]))
        return line

    def start() -> Iterator[list[str]]:
        return csv.reader(iter(next_line, None), delimiter=separator, skipinitialspace=padded, strict=True)

    reader, number, width, is_fenced = start(), 1, 1, False
    while True:
        taken.clear()
        try:
            cells = next(reader, None)
            if (
                len(taken) > 1
                and separator == "\t"
                and {line.count("\t") + 1 for line in taken} == {width} != {1}
            ):
                raise csv.Error  # whole rows between two stray quotes
        except csv.Error:
            if separator not in ("\t", _ONE_COLUMN):
                raise broken_row(path, number, "has a quote that is not closed properly", QUOTE_IT) from None
            # Most programs write TSV without quoting, so there a stray quote is part of the text.
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells, reader = without_end(taken[0]).split(separator), start()
        if cells is None:
            return
        is_fenced |= number == 1 and bool(_FENCE.match(taken[0]))
        is_syntax = (is_fenced and _FENCE.match(taken[0])) or (number == 1 and _EXCEL_HINT.match(taken[0]))
        if any(map(str.strip, cells)) and not is_syntax:
            width = len(cells)
            yield number, cells
        number += len(taken)
