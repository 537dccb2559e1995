"""JSON Lines and JSON, a record at a time. The content, not the suffix, tells which of the two it is."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from tokenloupe.formats.data.rows import Record, broken_row
from tokenloupe.formats.data.stream import TextStream, check_row_size

_BETWEEN = re.compile(r"[\s,\ufeff]*")  # joined files keep their BOMs
_LISTS_ON_LINES = re.compile(r"\s*\[[^\r\n]*\][ \t]*[\r\n]\s*\[")
_MEND = "Mend that row; if the file was cut short, get it again."
_decode = json.JSONDecoder(strict=False).raw_decode


def json_records(stream: TextStream, unwrap: Callable[[dict[str, Any]], Iterable[Any]]) -> Iterator[Record]:
    """A file that is one object is read whole, and `unwrap` finds the records in it."""
    is_array = stream.head.lstrip().startswith("[") and not _LISTS_ON_LINES.match(stream.head)
    values = _values(stream, is_array)
    first = list(islice(values, 2))
    if len(first) == 1 and isinstance(first[0][1], dict) and not is_array:
        return enumerate(unwrap(first[0][1]), first[0][0])
    return chain(first, values)


def _values(stream: TextStream, is_array: bool) -> Iterator[Record]:
    """Values that follow each other, or the elements of an array, each with the line where it starts."""
    text, at, line = "", 0, 1
    is_open, is_last, may_be_whole_file = False, False, not is_array
    while True:
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line, at = line + text.count(stream.line_end, at, start), start
        if is_array and text.startswith("]" if is_open else "[", at):
            is_open, at = not is_open, at + 1
            continue
        try:
            value, end = _decode(text, at)
            if end < len(text) or is_last:  # a number may go on in the next piece
                yield line, value
                line, at, may_be_whole_file = line + text.count(stream.line_end, at, end), end, False
                continue
        except (ValueError, RecursionError) as error:
            if is_last and at == len(text) and not is_open:
                return
            stop = getattr(error, "pos", at)
            if is_last or not (stop > len(text) - 16 or "Unterminated" in str(error)):
                detail = getattr(error, "msg", "it is too deep") if at < len(text) else "it ends too soon"
                where = line + text.count(stream.line_end, at, stop)
                detail = detail.removesuffix(" at").lower() + f" in line {where}" * (where > line)
                raise broken_row(stream.path, line, f"is not valid JSON ({detail})", _MEND) from None
        if not may_be_whole_file:
            check_row_size(stream.path, line, len(text) - at)
        # Doubling what is held decodes a long record only a few times.
        more = list(islice(stream.pieces, 1 + (len(text) - at) // len(stream.head or " ")))
        text, at, is_last = "".join([text[at:], *more]), 0, not more


def lists_in(members: dict[str, Any]) -> dict[str, list[Any]]:
    """An object's lists. pandas writes one as an object keyed by row number."""
    return {
        key: list(value.values()) if isinstance(value, dict) else value
        for key, value in members.items()
        if value and (isinstance(value, list) or (isinstance(value, dict) and all(map(str.isdecimal, value))))
    }
