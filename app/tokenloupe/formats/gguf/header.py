"""A GGUF file's header. The `gguf` package builds several arrays per token, which takes seconds."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.formats.identify import DOWNLOAD_AGAIN, read_start, reject_impostor, reject_other_kind

MAGIC = b"GGUF"
MAX_ENTRIES = 200_000  # metadata keys, and tensors
MAX_STRINGS = 5 * MAX_VOCABULARY  # tokens and their merges, all lists together
MAX_HEADER_BYTES = 500_000_000

_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class TensorEntry:
    shape: tuple[int, ...]  # as numpy orders it: rows first
    ggml_type: int
    offset: int  # from the start of the file


@dataclass(frozen=True)
class GgufFile:
    path: Path
    size: int
    metadata: dict[str, Any]  # lists of numbers are arrays
    tensors: dict[str, TensorEntry]

    def get(self, key: str, kind: type[_Value]) -> _Value | None:
        """A metadata value, which must be of the given type if it is there at all."""
        value = self.metadata.get(key)
        if value is not None and not isinstance(value, kind):
            raise InputError(self.path, f"It is damaged: {key} has the wrong type.", DOWNLOAD_AGAIN)
        return value


class HeaderGoesOn(Exception):
    """Only the start of the file was given, and the header needs at least `args[0]` bytes."""


class _Cursor:
    """Every length is checked against the file before anything of that length is made."""

    def __init__(self, data: bytes | mmap.mmap, path: Path, size: int) -> None:
        self.data = data
        self.path = path
        self.size = size
        self.position = 0
        self._strings_left = MAX_STRINGS

    def damaged(self, what: str) -> InputError:
        return InputError(self.path, f"It is a damaged GGUF file: {what}.", DOWNLOAD_AGAIN)

    def need(self, count: int) -> None:
        end = self.position + count
        if end > self.size:
            cause = f"It is cut short or damaged: its GGUF header goes on past its {self.size:,} bytes."
            raise InputError(self.path, cause, DOWNLOAD_AGAIN)
        if end > MAX_HEADER_BYTES:
            raise self.damaged(f"its header is longer than the limit of {MAX_HEADER_BYTES:,} bytes")
        if end > len(self.data):
            raise HeaderGoesOn(end)

    def take(self, count: int) -> bytes:
        self.need(count)
        self.position += count
        return self.data[self.position - count : self.position]

    def number(self, code: str) -> Any:
        return struct.unpack("<" + code, self.take(struct.calcsize("<" + code)))[0]

    def string(self) -> str:
        return self.take(self.number("Q")).decode(errors="replace")

    def strings(self, count: int) -> list[str]:
        self.need(8 * count)
        self._strings_left -= count
        if self._strings_left < 0:
            raise self.damaged(f"it lists more than the limit of {MAX_STRINGS:,} strings")
        data, unpack, position, found = self.data, _LENGTH.unpack_from, self.position, []
        limit = min(len(data), MAX_HEADER_BYTES)
        for _ in range(count):
            start = position + 8
            position = start + unpack(data, position)[0] if start <= limit else start
            if position > limit:
                self.need(position - self.position)
            found.append(data[start:position].decode("utf-8", "replace"))
        self.position = position
        return found

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.string()
        if kind in _NUMBERS:
            return self.number(_NUMBERS[kind])
        if kind == _ARRAY:
            kind, count = self.number("I"), self.number("Q")
            if kind == _STRING:
                return self.strings(count)
            if kind in _NUMBERS:
                dtype = np.dtype("<" + _NUMBERS[kind])
                return np.frombuffer(self.take(count * dtype.itemsize), dtype)
        # Lists of lists end here too: llama.cpp does not read them either.
        raise self.damaged(f"the value before byte {self.position:,} has the unknown type {kind}")

    def tensor(self) -> tuple[str, tuple[int, ...], int, int]:
        name, rank = self.string(), self.number("I")
        if rank > 8:
            raise self.damaged(f"a tensor has {rank:,} dimensions")
        shape = tuple(reversed([self.number("Q") for _ in range(rank)]))
        return name, shape, self.number("I"), self.number("Q")


def is_gguf(path: Path) -> bool:
    return read_start(path, len(MAGIC)) == MAGIC


def parse_header(data: bytes | mmap.mmap, path: Path, size: int) -> GgufFile:
    """`data` is the file of `size` bytes or its start, which raises `HeaderGoesOn` if it is too little."""
    cursor = _Cursor(data, path, size)
    if cursor.take(len(MAGIC)) != MAGIC:
        raise InputError(path, "It is not a GGUF file.", DOWNLOAD_AGAIN)
    version = cursor.number("I")
    if version not in (2, 3):
        kind = "big-endian GGUF" if version and not version & 0xFFFF else f"GGUF version {version}"
        cause = f"It is {kind}; only the little-endian versions 2 and 3 are read."
        raise InputError(path, cause, "Convert the model again with a current llama.cpp.")
    tensor_count, key_count = cursor.number("Q"), cursor.number("Q")
    if max(tensor_count, key_count) > MAX_ENTRIES:
        claims = f"{tensor_count:,} tensors and {key_count:,} metadata keys"
        raise cursor.damaged(f"it claims {claims}, and the limit is {MAX_ENTRIES:,} of each")
    metadata = {}
    for _ in range(key_count):
        key = cursor.string()
        metadata[key] = cursor.value(cursor.number("I"))
    listed = [cursor.tensor() for _ in range(tensor_count)]
    alignment = metadata.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment < 1:
        raise cursor.damaged("its alignment is not a positive number")
    start = cursor.position + -cursor.position % alignment
    tensors = {name: TensorEntry(shape, kind, start + offset) for name, shape, kind, offset in listed}
    return GgufFile(path, size, metadata, tensors)


def read_gguf(path: Path) -> GgufFile:
    if not is_gguf(path):
        reject_impostor(path)
        reject_other_kind(path, "a GGUF file", "Choose the model's .gguf file.")
    with blame(path, "It cannot be read", "Check the path and its permissions."), path.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with data:
        return parse_header(data, path, len(data))
