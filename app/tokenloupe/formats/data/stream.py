"""A text file as a stream of decoded pieces or lines, however it was compressed and encoded."""

import bz2
import codecs
import gzip
import lzma
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from tokenloupe.core import progress, wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.data.rows import broken_row
from tokenloupe.formats.text import sniff_encoding

MAX_ROW_CHARS = 20_000_000
_PIECE = 1 << 18
_DECOMPRESSORS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh\d1AY": bz2.open, rb"\xfd7zXZ": lzma.open}
_NOT_TEXT = {
    b"PK\x03\x04": ("a ZIP archive or an Office document", "Unpack it, or save it as CSV or text."),
    b"\xd0\xcf\x11\xe0": ("an Excel or Word document", "Save it as CSV or text."),
    b"%PDF-": ("a PDF", "Export its text first."),
    b"\x28\xb5\x2f\xfd": ("compressed with Zstandard", "Unpack it, or compress it with gzip."),
    b"PAR1\x15": ("a compressed Parquet file", "Unpack it first."),
    b"version https://git-lfs": ("a Git LFS pointer, not the data", "Run `git lfs pull` in its folder."),
}
_CONTROLS = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f]")
_HIGH_RUN = re.compile(rb"[\x80-\xff]{3,}")
_HIGH_BYTES = bytes(range(128, 256))
_AS_UTF8 = "Save it as UTF-8 text."


class TextStream:
    """`head` is the start of the text; `pieces` or `lines` then give all of it, once."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        with self._reading():
            self._raw = self._file = stack.enter_context(path.open("rb"))
            magic = self._raw.peek(8)
            for pattern, decompress in _DECOMPRESSORS.items():
                if re.match(pattern, magic):
                    self._file = stack.enter_context(decompress(self._raw))
        start = self._read()
        _reject_known_format(path, start)
        self.encoding = sniff_encoding(start)
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        self._lines_read, self._only_ascii = 0, True
        self.is_short = len(start) < _PIECE  # `head` is the whole text
        self.head = self._decode(start, final=self.is_short)
        sample = self.head[:8192]
        if len(_CONTROLS.findall(sample)) > max(2 if sample.startswith("\0") else 16, len(sample) // 5):
            raise _binary(path)

    def position(self) -> int:
        """How many bytes of the file on disk have been read."""
        return self._raw.tell() if self._raw.seekable() else 0

    def pieces(self) -> Iterator[str]:
        yield self.head
        while raw := self._read():
            yield self._decode(raw)
        yield self._decode(b"", final=True)

    def line_batches(self) -> Iterator[list[str]]:
        """Lines without their ends. A lone CR ends a line only in a file that has no LF."""
        inner = self.head if self.is_short else self.head[:-1]  # its last CR may be half of a CRLF
        end = "\r" if "\r" in inner and "\n" not in self.head else "\n"
        rest: list[str] = []
        done = 0
        for piece in self.pieces():
            rest.append(piece)
            if end not in piece:
                check_row_size(self.path, done + 1, sum(map(len, rest)))
                continue
            lines = "".join(rest).replace("\r\n", "\n").split(end)
            rest = [lines.pop()]
            done += len(lines)
            yield lines
        if last := "".join(rest):
            yield [last]

    def lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(chain.from_iterable(self.line_batches()), 1)

    def _reading(self) -> AbstractContextManager[None]:
        return blame(
            self.path, "It cannot be read", "Check its permissions; if it was cut short, get it again."
        )

    def _read(self) -> bytes:
        progress.check_cancelled()
        with self._reading():
            return self._file.read(_PIECE)

    def _decode(self, raw: bytes, final: bool = False) -> str:
        pending = self._decoder.getstate()[0]
        try:
            text = self._decoder.decode(raw, final)
        except UnicodeDecodeError as error:
            if self.encoding == "utf-8" and self._only_ascii and _is_windows_1252(pending + raw):
                self.encoding, self._decoder = "cp1252", codecs.getincrementaldecoder("cp1252")()
                return self._decode(pending + raw, final)
            if self._lines_read == 0 and b"\0" in raw and self.encoding == "utf-8":
                raise _binary(self.path) from None
            line = self._lines_read + error.object[: error.start].count(b"\n") + 1
            name = self.encoding.removesuffix("-sig").upper().replace("CP1252", "Windows-1252")
            problem = f"is not valid {name}: the file is binary, damaged or in another encoding"
            raise broken_row(self.path, line, problem, _AS_UTF8) from None
        self._lines_read += text.count("\n")
        self._only_ascii = self._only_ascii and text.isascii()
        return text


def check_row_size(path: Path, line: int, size: int) -> None:
    if size > MAX_ROW_CHARS:
        problem = f"starts a row longer than the limit of {wording.size(MAX_ROW_CHARS)}"
        raise broken_row(path, line, problem, "Split it into shorter documents.")


def _is_windows_1252(raw: bytes) -> bool:
    """Western text has its accents one by one, and they seldom spell UTF-8 by chance."""
    high = len(raw) - len(raw.translate(None, _HIGH_BYTES))
    as_utf8 = len(raw.decode(errors="ignore").encode()) - (len(raw) - high)
    in_runs = sum(map(len, _HIGH_RUN.findall(raw)))
    return b"\0" not in raw and as_utf8 <= high / 10 and in_runs <= high / 2 and high <= len(raw) / 3 + 1


def _reject_known_format(path: Path, start: bytes) -> None:
    for magic, (kind, fix) in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(path, f"It is {kind}.", fix)


def _binary(path: Path) -> InputError:
    return InputError(
        path, "It is a binary file, not text.", "Choose text, JSONL, JSON, CSV, TSV or Parquet."
    )
