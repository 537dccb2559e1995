"""safetensors files, mapped in place. The library's reader copies tensors and has no bfloat16 for numpy."""

import json
import math
from pathlib import Path
from typing import Any

from tokenloupe.core import wording
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.stored import (
    AGAIN,
    LocalFile,
    MappedTensor,
    WeightFile,
    are_sizes,
    cut_short,
    numpy_dtype,
)

__all__ = ["DTYPES", "MappedTensor", "numpy_dtype", "read_header", "read_safetensors"]

DTYPES = {
    "F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "BOOL": "bool",
    "I64": "int64", "I32": "int32", "I16": "int16", "I8": "int8",
    "U64": "uint64", "U32": "uint32", "U16": "uint16", "U8": "uint8",
}  # fmt: skip
MAX_HEADER_BYTES = 100_000_000  # the format's own limit
_INVALID = "It is not a valid safetensors file"


def read_safetensors(path: Path) -> dict[str, MappedTensor]:
    return read_header(LocalFile(path))


def read_header(file: WeightFile, allow_cut: bool = False) -> dict[str, MappedTensor]:
    """The file's tensors, of which nothing is read yet. With `allow_cut`, those that are whole."""
    header_size = int.from_bytes(file.read(0, 8), "little")
    if header_size > MAX_HEADER_BYTES:
        cause = f"its header declares an impossible size, past the limit of {wording.size(MAX_HEADER_BYTES)}"
        raise InputError(file.name, f"{_INVALID}: {cause}.", AGAIN)
    if 8 + header_size > file.size:
        raise InputError(file.name, "It is cut short: it ends inside its header.", AGAIN)
    header = file.read(8, header_size)
    with blame(file.name, _INVALID, AGAIN):
        entries = json.loads(header)
        entries.pop("__metadata__", None)
        tensors = {name: _tensor(file, 8 + header_size, name, entry) for name, entry in entries.items()}
    ends = {name: tensor.offset + tensor.byte_count for name, tensor in tensors.items()}
    if (needed := max(ends.values(), default=0)) > file.size and not allow_cut:
        raise cut_short(file, needed)
    return {name: tensor for name, tensor in tensors.items() if ends[name] <= file.size}


def _tensor(file: WeightFile, data_start: int, name: str, entry: Any) -> MappedTensor:
    if not isinstance(entry, dict) or not isinstance(code := entry.get("dtype"), str):
        raise ValueError(f"{name} has no type")
    shape, offsets = entry.get("shape", ""), entry.get("data_offsets", "")
    if not are_sizes(shape) or not are_sizes(offsets) or len(offsets) != 2 or offsets[0] > offsets[1]:
        raise ValueError(f"{name} has no usable shape or offsets")
    byte_count, values = offsets[1] - offsets[0], math.prod(shape)
    if code in DTYPES:
        bits = 8 if code == "BOOL" else int(code.lstrip("BFIU").partition("_")[0])
        agrees = values * bits == byte_count * 8
    else:
        agrees = values <= byte_count * 8
    if not agrees:
        raise ValueError(f"{name} has the shape {shape} but {byte_count:,} bytes")
    dtype = DTYPES.get(code, code.upper())
    return MappedTensor(tuple(shape), dtype, file, data_start + offsets[0], byte_count, name)
