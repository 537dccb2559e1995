"""A GGUF model on the Hub, read by ranges: its header for the vocabulary, and then only the rows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix
from tokenloupe.formats.checkpoints.stored import MappedTensor, WeightFile
from tokenloupe.formats.checkpoints.weights import open_files
from tokenloupe.formats.gguf.checkpoint import GgufCheckpoint, missing_part
from tokenloupe.formats.gguf.choosing import part_names
from tokenloupe.formats.gguf.header import GgufFile, HeaderGoesOn, parse_header, read_gguf
from tokenloupe.formats.gguf.tensors import GgufTensor, open_tensors
from tokenloupe.formats.location import Location

# A header does not say how long it is, so it is fetched in growing steps until it can be parsed.
_FIRST_STEP_BYTES = 1 << 18
_LARGEST_STEP_BYTES = 1 << 21


@dataclass(frozen=True)
class _RangedTensor(Tensor):
    shape: tuple[int, ...]
    dtype: str
    stored: GgufTensor
    file: WeightFile

    @property
    def is_local(self) -> bool:
        return self.file.holds(self.stored.offset, self.stored.byte_count or 0)

    def array(self) -> np.ndarray:
        return self.stored.array()

    def matrix(self) -> Matrix:
        return self.stored.matrix()


def read_gguf_header(location: Location, name: str) -> GgufFile:
    files = open_files(location, [name])
    if name not in files:
        raise InputError(location.source, f"It has no file {name}.", "Check the name after #file=.")
    return _header(files[name])


def read_ranged_checkpoint(location: Location, name: str) -> Checkpoint:
    names = part_names(name)
    files = open_files(location, names)
    if missing := [part for part in names if part not in files]:
        raise missing_part(f"{location.source}/{missing[0]}", len(names))
    headers = {file: _header(file) for file in files.values()}
    tensors = {
        key: _RangedTensor(tensor.shape, tensor.dtype, tensor, file)
        for file, header in headers.items()
        for key, tensor in open_tensors(header, partial(_read_bytes, file)).items()
    }
    paths = [file.path for file in files.values() if file.path]
    return GgufCheckpoint(location.source, headers[files[names[0]]], tensors, paths)


def _read_bytes(file: WeightFile, offset: int, count: int) -> np.ndarray:
    return MappedTensor((count,), "uint8", file, offset, count, "a tensor").array()


def _header(file: WeightFile) -> GgufFile:
    if file.path:
        return read_gguf(file.path)
    start = b""
    while True:
        start += file.read(
            len(start), max(min(len(start), _LARGEST_STEP_BYTES), _FIRST_STEP_BYTES, len(start) // 4)
        )
        try:
            return parse_header(start, Path(file.name), file.size)
        except HeaderGoesOn:
            continue
