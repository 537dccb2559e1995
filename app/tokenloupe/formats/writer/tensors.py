"""Laying out a safetensors file in which some tensors gain, lose or change rows."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.safetensors import DTYPES, MappedTensor, numpy_dtype
from tokenloupe.formats.writer.stream import Computed, Copied, Part, size_of

EDITABLE_DTYPES = ("float64", "float32", "float16", "bfloat16")
UNQUANTISED = "Open the unquantised Hugging Face checkpoint instead, and quantise the result."
_CODES = {name: code for code, name in DTYPES.items()}
_VALUES_PER_PART = 1 << 22


@dataclass(frozen=True)
class TensorEdit:
    """The vocabulary axis's new length, and rows (or bias values) by ID. Other new rows are zero."""

    rows: int
    values: Mapping[int, np.ndarray] = field(default_factory=dict)
    axis: int = 0
    order: np.ndarray | None = None  # for each row, the old row that it is a copy of, or -1


def vocabulary_axis(shape: tuple[int, ...]) -> int:
    """BART and its kin store their bias as one row."""
    return 1 if len(shape) == 2 and shape[0] == 1 else 0


def safetensors_parts(
    subject: object,
    tensors: Mapping[str, Tensor],
    edits: Mapping[str, TensorEdit],
    metadata: Mapping[str, str],
) -> list[Part]:
    """The header, then the tensors. Wider types come first, so that every tensor is aligned."""
    header: dict[str, object] = {"__metadata__": {"format": "pt", **metadata}}
    parts: list[Part] = []
    offset = 0
    for name in sorted(tensors, key=lambda name: -_item_size(tensors[name])):
        tensor, shape = tensors[name], list(tensors[name].shape)
        if name in edits:
            if tensor.dtype not in EDITABLE_DTYPES:
                cause = f"{name} is stored as {tensor.dtype}, so its rows cannot be changed."
                raise InputError(subject, cause, UNQUANTISED)
            body = _edited(subject, name, tensor, edits[name])
            shape[edits[name].axis] = edits[name].rows
        elif isinstance(tensor, MappedTensor) and tensor.strides is None:
            body = [Copied(tensor.path, tensor.offset, tensor.byte_count)]
        elif tensor.dtype in _CODES:
            body = [_values(tensor, 0, math.prod(shape))]
        else:
            raise InputError(
                subject, f"{name} is stored as {tensor.dtype}, which cannot be copied.", UNQUANTISED
            )
        end = offset + size_of(body)
        code = _CODES.get(tensor.dtype, tensor.dtype)
        header[name] = {"dtype": code, "shape": shape, "data_offsets": [offset, end]}
        parts += body
        offset = end
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little") + text, *parts]


def _item_size(tensor: Tensor) -> int:
    return numpy_dtype(tensor.dtype).itemsize if tensor.dtype in _CODES else 1


def _edited(subject: object, name: str, tensor: Tensor, edit: TensorEdit) -> list[Part]:
    old_rows = tensor.shape[edit.axis]
    width, dtype = math.prod(tensor.shape) // old_rows, numpy_dtype(tensor.dtype)
    if any(not 0 <= row < edit.rows for row in edit.values):
        raise ValueError(f"An edit of {name} sets rows outside its {edit.rows}")

    def given(first: int, stop: int) -> bytes:
        block = np.zeros((stop - first, width), dtype)
        for row in range(first, stop):
            if row in edit.values:
                values = np.reshape(edit.values[row], width)
                with np.errstate(over="ignore"):
                    block[row - first] = values
                if (np.isfinite(values) & ~np.isfinite(block[row - first])).any():
                    cause = f"Row {row:,} of {name} would overflow {tensor.dtype}."
                    raise InputError(subject, cause, "Choose another way to initialise it.")
        return block.tobytes()

    order = np.arange(edit.rows) if edit.order is None else edit.order
    is_old = (order >= 0) & (order < old_rows)
    is_old[list(edit.values)] = False

    def gathered(first: int, stop: int) -> bytes:
        old, kept = np.moveaxis(tensor.array(), edit.axis, 0), is_old[first:stop]
        rows = np.frombuffer(given(first, stop), dtype).reshape(stop - first, *old.shape[1:]).copy()
        rows[kept] = old[order[first:stop][kept]]
        return np.moveaxis(rows, 0, edit.axis).tobytes()

    def computed(make: Callable[[int, int], bytes], first: int, stop: int) -> Iterator[Part]:
        step = edit.rows if edit.axis else max(1, _VALUES_PER_PART // width)
        for low in range(first, stop, step):
            high = min(stop, low + step)
            yield Computed(partial(make, low, high), (high - low) * width * dtype.itemsize)

    if edit.axis or edit.order is not None:
        return list(computed(gathered, 0, edit.rows))
    starts = [0, *(np.flatnonzero(np.diff(is_old)) + 1).tolist()]
    parts: list[Part] = []
    for first, stop in zip(starts, [*starts[1:], edit.rows], strict=True):
        parts += (
            [_values(tensor, first * width, stop * width)] if is_old[first] else computed(given, first, stop)
        )
    return parts


def _values(tensor: Tensor, start: int, stop: int) -> Part:
    """A run of the tensor's values, counted as if it were flat."""
    dtype = numpy_dtype(tensor.dtype)
    size = (stop - start) * dtype.itemsize
    if isinstance(tensor, MappedTensor) and tensor.strides is None:
        return Copied(tensor.path, tensor.offset + start * dtype.itemsize, size)
    return Computed(
        lambda: np.ascontiguousarray(tensor.array(), dtype).ravel()[start:stop].view(np.uint8).data, size
    )
