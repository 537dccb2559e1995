"""GGUF tensors, mapped in place. Quantised rows are turned into numbers only when they are asked for."""

import math
import mmap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.matrix import Matrix
from tokenloupe.formats.checkpoints.stored import numpy_dtype
from tokenloupe.formats.gguf.header import GgufFile, TensorEntry
from tokenloupe.formats.identify import DOWNLOAD_AGAIN

_PLAIN = {
    0: "float32", 1: "float16", 28: "float64", 30: "bfloat16",
    24: "int8", 25: "int16", 26: "int32", 27: "int64",
}  # fmt: skip
_OTHER_QUANTISATION = "Open another quantisation of the model, such as Q8_0 or Q4_K_M."

# Gives the bytes of a file from an offset, for a count, as an array of uint8.
ReadBytes = Callable[[int, int], np.ndarray]


class QuantisedMatrix(Matrix):
    def __init__(self, packed: np.ndarray, width: int, ggml_type: int, name: str) -> None:
        self.stored = None
        self._packed = packed
        self._width = width
        self._ggml_type = ggml_type
        self._name = name

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._packed), self._width

    @property
    def dtype(self) -> str:
        return self._name

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        from gguf import GGMLQuantizationType, dequantize

        packed = self._packed[rows]
        if not packed.size:
            return np.zeros((*packed.shape[:-1], self._width), dtype=np.float32)
        # The library works through 16 rows at a time; as one long row, a whole block is one step.
        with np.errstate(all="ignore"):
            values = dequantize(packed.reshape(1, -1), GGMLQuantizationType(self._ggml_type))
        return values.reshape(*packed.shape[:-1], self._width)


@dataclass(frozen=True)
class GgufTensor(Tensor):
    shape: tuple[int, ...]
    dtype: str
    path: Path
    ggml_type: int
    offset: int
    byte_count: int | None  # None when the type is newer than the `gguf` package
    read: ReadBytes

    def array(self) -> np.ndarray:
        if self.ggml_type not in _PLAIN:
            return self.matrix().take(slice(None)).reshape(self.shape)
        return self._bytes().view(numpy_dtype(self.dtype)).reshape(self.shape)

    def matrix(self) -> Matrix:
        if self.ggml_type in _PLAIN:
            return Matrix(self.array())
        packed = self._bytes().reshape(math.prod(self.shape[:-1]), -1)
        matrix = QuantisedMatrix(packed, self.shape[-1], self.ggml_type, self.dtype)
        with blame(self.path, f"Its {self.dtype} rows cannot be read", _OTHER_QUANTISATION):
            matrix.take(slice(1))
        return matrix

    def _bytes(self) -> np.ndarray:
        if self.byte_count is None:
            raise InputError(self.path, f"Its rows are of the unknown {self.dtype}.", _OTHER_QUANTISATION)
        return self.read(self.offset, self.byte_count)


def _mapped_bytes(path: Path, offset: int, count: int) -> np.ndarray:
    with blame(path, "It cannot be read", DOWNLOAD_AGAIN), path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8, count, offset)


def _storage(file: GgufFile, name: str, entry: TensorEntry) -> tuple[str, int | None]:
    """The name of a tensor's type, and its length in bytes."""
    values = math.prod(entry.shape)
    if entry.ggml_type in _PLAIN:
        return _PLAIN[entry.ggml_type], values * numpy_dtype(_PLAIN[entry.ggml_type]).itemsize
    from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

    if entry.ggml_type not in GGML_QUANT_SIZES:
        return f"GGML type {entry.ggml_type}", None
    kind = GGMLQuantizationType(entry.ggml_type)
    block_values, block_bytes = GGML_QUANT_SIZES[kind]
    if not entry.shape or not values or entry.shape[-1] % block_values:
        cause = f"It is a damaged GGUF file: the rows of {name} are not whole {kind.name} blocks."
        raise InputError(file.path, cause, DOWNLOAD_AGAIN)
    return kind.name, values // block_values * block_bytes


def open_tensors(file: GgufFile, read: ReadBytes | None = None) -> dict[str, GgufTensor]:
    read = read or partial(_mapped_bytes, file.path)
    tensors = {}
    for name, entry in file.tensors.items():
        dtype, count = _storage(file, name, entry)
        tensors[name] = GgufTensor(entry.shape, dtype, file.path, entry.ggml_type, entry.offset, count, read)
    end = max((tensor.offset + (tensor.byte_count or 0) for tensor in tensors.values()), default=0)
    if end > file.size:
        cause = f"It is cut short: it has {wording.size(file.size)} of the {wording.size(end)} that it lists."
        raise InputError(file.path, cause, DOWNLOAD_AGAIN)
    return tensors
