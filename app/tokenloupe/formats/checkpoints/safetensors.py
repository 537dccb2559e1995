"""safetensors files, mapped in place. The library's own reader copies tensors and has no bfloat16 for numpy."""

import json
import math
import mmap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import InputError, blame

DTYPES = {
    "F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "BOOL": "bool",
    "I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8",
    "U64": "uint64", "U32": "uint32", "U16": "uint16", "U8": "uint8",
}  # fmt: skip
_AGAIN = "Download or save it again."


def numpy_dtype(name: str) -> np.dtype:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


@dataclass(frozen=True)
class MappedTensor(Tensor):
    """A tensor that lies, plain and contiguous, at an offset in a file."""

    shape: tuple[int, ...]
    dtype: str
    path: Path
    offset: int
    byte_count: int

    def array(self) -> np.ndarray:
        with blame(self.path, "It cannot be read", _AGAIN), self.path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            values = np.frombuffer(mapped, numpy_dtype(self.dtype), math.prod(self.shape), self.offset)
        return values.reshape(self.shape)


def read_safetensors(path: Path) -> dict[str, MappedTensor]:
    with blame(path, "It is not a valid safetensors file", _AGAIN), path.open("rb") as file:
        file_size = path.stat().st_size
        header_size = int.from_bytes(file.read(8), "little")
        if 8 + header_size > file_size:
            raise InputError(path, "It is cut short, or not a safetensors file.", _AGAIN)
        tensors = {}
        for name, entry in json.loads(file.read(header_size)).items():
            if name != "__metadata__":
                start, stop = entry["data_offsets"]
                if 8 + header_size + stop > file_size:
                    raise InputError(path, "It is cut short.", _AGAIN)
                dtype = DTYPES.get(entry["dtype"], entry["dtype"])
                tensors[name] = MappedTensor(
                    tuple(entry["shape"]), dtype, path, 8 + header_size + start, stop - start
                )
        return tensors
