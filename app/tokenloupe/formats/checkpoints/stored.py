"""Tensors that lie plainly in a file, which may be on this machine or still on the Hub."""

import math
import mmap
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.matrix import Bfloat16Matrix, Matrix

AGAIN = "Download or save it again."


class WeightFile(ABC):
    """A file that is read a range at a time."""

    name: str  # for messages
    path: Path | None  # None while it is not whole on this machine
    size: int

    @abstractmethod
    def read(self, start: int, length: int) -> bytes:
        """A few bytes, such as a header; fewer than asked for at the end of the file."""

    @abstractmethod
    def place(self, start: int, length: int, label: str) -> tuple[Path, int]:
        """The file and offset at which a range lies on this machine, downloaded if need be."""

    def holds(self, start: int, length: int) -> bool:
        """Whether `place` needs no download."""
        return True


class LocalFile(WeightFile):
    path: Path

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path)
        with blame(path, "It cannot be read", "Check the path and its permissions."):
            self.size = path.stat().st_size

    def read(self, start: int, length: int) -> bytes:
        with blame(self.path, "It cannot be read", "Check its permissions."), self.path.open("rb") as file:
            file.seek(start)
            return file.read(max(0, min(length, self.size - start)))

    def place(self, start: int, length: int, label: str) -> tuple[Path, int]:
        return self.path, start


class Incomplete(InputError):
    """A file is cut short or missing, though the rest of the checkpoint may be sound."""


def cut_short(file: WeightFile, needed: int) -> Incomplete:
    cause = f"It is cut short: it has {file.size:,} of the {wording.count(needed, 'byte')} that it declares."
    return Incomplete(file.name, cause, AGAIN)


def numpy_dtype(name: str) -> np.dtype:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


def are_sizes(values: object) -> bool:
    """Whether a header's shape, strides or offsets are a short list of plausible whole numbers."""
    return (
        isinstance(values, list | tuple)
        and len(values) <= 32
        and all(type(value) is int and 0 <= value < 1 << 48 for value in values)
    )


@dataclass(frozen=True)
class MappedTensor(Tensor):
    """A tensor at an offset in a file."""

    shape: tuple[int, ...]
    dtype: str
    file: WeightFile
    offset: int
    byte_count: int
    label: str = "a tensor"
    strides: tuple[int, ...] | None = None  # in values; None when the rows are contiguous

    @property
    def path(self) -> Path:
        assert self.file.path is not None, "only a file on this machine has a path"
        return self.file.path

    @property
    def is_local(self) -> bool:
        return self.file.holds(self.offset, self.byte_count)

    def array(self) -> np.ndarray:
        with blame(self.file.name, f"{self.label} cannot be read", AGAIN):
            dtype = self._numpy_dtype()
            if not self.byte_count:
                return np.empty(self.shape, dtype)
            path, offset = self.file.place(self.offset, self.byte_count, self.label)
            with path.open("rb") as file:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            values = np.frombuffer(mapped, dtype, self.byte_count // dtype.itemsize, offset)
            if self.strides is None:
                return values.reshape(self.shape)
            steps = [stride * dtype.itemsize for stride in self.strides]
            return np.lib.stride_tricks.as_strided(values, self.shape, steps, writeable=False)

    def matrix(self) -> Matrix:
        if self.dtype == "bfloat16":
            return Bfloat16Matrix(replace(self, dtype="uint16").array())
        return super().matrix()

    def peek(self, ids: Sequence[int]) -> np.ndarray:
        if self.is_local or self.strides is not None:
            return super().peek(ids)
        dtype = self._numpy_dtype()
        row_bytes = math.prod(self.shape[1:]) * dtype.itemsize
        rows = b"".join(self.file.read(self.offset + row * row_bytes, row_bytes) for row in ids)
        return np.frombuffer(rows, dtype).reshape(len(ids), -1).astype(np.float32)

    def _numpy_dtype(self) -> np.dtype:
        if not self.dtype.islower():
            cause = f"{self.label} is stored as {self.dtype}, which tokenloupe does not decode."
            raise InputError(self.file.name, cause, "Open the unquantised model instead.")
        return numpy_dtype(self.dtype)


def transposed(tensor: Tensor) -> MappedTensor:
    """A stored matrix with its axes swapped. Nothing is read or copied."""
    assert isinstance(tensor, MappedTensor) and len(tensor.shape) == 2
    strides = tensor.strides or (tensor.shape[1], 1)
    return replace(tensor, shape=tensor.shape[::-1], strides=strides[::-1])
