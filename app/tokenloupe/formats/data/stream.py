"""A text file as a stream of pieces, lines or documents, however it was compressed."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from tokenloupe.core import progress, wording
from tokenloupe.core.errors import blame
from tokenloupe.formats.data.rows import Documents, Record, Say, broken_row
from tokenloupe.formats.text import decode

MAX_ROW_CHARS = 20_000_000
_PIECE = 1 << 18
_DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}


def decompressor(start: bytes) -> Any:
    return next((opener for magic, opener in _DECOMPRESSORS.items() if re.match(magic, start)), None)


class TextStream:
    """`head` is the start of the text. `pieces`, `lines` or `documents` then give all of it, once."""

    def __init__(self, path: Path, file: io.BufferedReader, encoding: str | None, say: Say) -> None:
        self.path = path
        later = decode(self._read(file), path, encoding, say)
        self.head = next(later)
        self.pieces = chain([self.head], later)
        self.line_end = "\r" if "\r" in self.head and "\n" not in self.head else "\n"

    def _read(self, file: io.BufferedReader) -> Iterator[bytes]:
        with blame(self.path, "It cannot be read", "If it was cut short, get it again."):
            if opener := decompressor(file.peek(8)):
                file = opener(file)
            while piece := file.read(_PIECE):
                progress.check_cancelled()
                yield piece + file.readline(_PIECE)

    def lines(self) -> Iterator[str]:
        """Lines with their ends. A lone CR ends a line only in a file that starts without LF."""
        rest, done = "", 0
        for piece in self.pieces:
            *lines, rest = (rest + piece).split(self.line_end)
            done += len(lines)
            check_row_size(self.path, done + 1, len(rest))
            yield from (line + self.line_end for line in lines)
        yield from filter(None, [rest])

    def documents(self, unit: Documents) -> Iterator[Record]:
        """Verbatim, except that a line or a paragraph comes without its last line end."""
        numbered = enumerate(self.lines(), 1)
        if unit == "line":
            yield from ((number, text) for number, line in numbered if (text := without_end(line)))
            return
        for is_text, group in groupby(numbered, lambda item: unit == "file" or bool(item[1].strip())):
            first, text = 0, ""
            for number, line in group:
                first = first or number
                text += line
                check_row_size(self.path, first, len(text))
            if is_text:
                yield first, text if unit == "file" else without_end(text)


def without_end(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def check_row_size(path: Path, line: int, size: int) -> None:
    if size > MAX_ROW_CHARS:
        problem = f"starts a row longer than the limit of {wording.size(MAX_ROW_CHARS)}"
        raise broken_row(path, line, problem, "Split it into shorter documents.")
