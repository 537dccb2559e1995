"""torch.save files, read without torch and without running anything that they name."""

import io
import math
import pickle
import pickletools
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.checkpoints.stored import (
    AGAIN,
    Incomplete,
    MappedTensor,
    WeightFile,
    are_sizes,
    cut_short,
    numpy_dtype,
)

ZIP_MAGIC = b"PK\x03\x04"
LEGACY_MAGIC = b"\x8a\x0a" + (0x1950A86A20F9469CFC6C).to_bytes(10, "little")

_MAX_PICKLE_BYTES = 50_000_000
_BLOCK_BYTES = 1 << 15
_STORAGES = {
    "Double": "float64", "Float": "float32", "Half": "float16", "BFloat16": "bfloat16", "Bool": "bool",
    "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
}  # fmt: skip
_DTYPES = {*_STORAGES.values(), "float8_e4m3fn", "float8_e5m2", "uint16", "uint32", "uint64"}
_NESTS = ("state_dict", "model_state_dict", "model", "module")
_INVALID = "It is not a valid PyTorch checkpoint"


class _Storage(NamedTuple):
    dtype: str
    key: str
    length: int


class _View(NamedTuple):
    storage: _Storage
    first: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str


class _WeightsOnly(pickle.Unpickler):
    """Every name that a pickle may use stands for a description of ours; no other is ever imported."""

    def __init__(self, data: bytes, subject: str) -> None:
        super().__init__(io.BytesIO(data), encoding="utf-8")
        self.subject = subject
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        # The functions are made anew each time, because a pickle can set attributes on what it is given.
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda storage, *layout: _View._make((storage, *layout[:3], storage.dtype))
            case "torch._utils", "_rebuild_tensor_v3":
                return lambda storage, *layout: _View._make((storage, *layout[:3], layout[5]))
            case "torch._utils", "_rebuild_parameter" | "_rebuild_parameter_with_state":
                return lambda view, *_: view
            case "transformers.tokenization_utils_base", "BatchEncoding":  # what collators return
                return type(name, (dict,), {"__setstate__": lambda batch, state: batch.update(state["data"])})
            case "torch", "Size":
                return lambda sizes: sizes
            case "torch.storage", "UntypedStorage":
                return "uint8"
            case "torch" | "torch.cuda", _ if name.removesuffix("Storage") in _STORAGES:
                return _STORAGES[name.removesuffix("Storage")]
            case "torch", _ if name in _DTYPES:
                return name
        raise InputError(
            self.subject,
            f"It holds more than weights: it asks to run {module[:80]}.{name[:80]}, so it was not read.",
            "Choose the model's weights. If you trust this file, load it and save it as safetensors.",
        )

    def persistent_load(self, reference: Any) -> _Storage:
        _, dtype, key, _, length, *view = reference
        if dtype not in _DTYPES or not isinstance(key, str) or not are_sizes([length]) or any(view):
            raise ValueError("a storage is described wrongly")
        return self.storages.setdefault(key, _Storage(dtype, key, length))


class _Stream(io.RawIOBase):
    """A weight file as zipfile and pickletools want it. No read is larger than a pickle may be."""

    def __init__(self, file: WeightFile) -> None:
        self._file = file
        self._position = 0
        self._block_start = 0
        self._block = b""

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError("an offset lies before the start")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._file.size - self._position)
        size = left if size is None or size < 0 else min(size, left)
        if size > _MAX_PICKLE_BYTES:
            raise ValueError("its table of contents is too large")
        if size and not 0 <= self._position - self._block_start <= len(self._block) - size:
            self._block_start = self._position
            self._block = self._file.read(self._position, max(size, _BLOCK_BYTES))
        start = self._position - self._block_start
        self._position += size
        return self._block[start : start + size]


@dataclass(frozen=True)
class _ZippedTensor(Tensor):
    """Where a zip entry's data starts is written in front of it, and read only for the tensors in use."""

    layout: MappedTensor  # with its offset counted from the start of the entry's data
    entry_start: int
    shape: tuple[int, ...]
    dtype: str

    def _mapped(self) -> MappedTensor:
        file = self.layout.file
        with blame(file.name, _INVALID, AGAIN):
            magic, name_length, extra_length = struct.unpack("<4s22xHH", file.read(self.entry_start, 30))
            if magic != ZIP_MAGIC:
                raise ValueError(f"{self.layout.label} is not where its table says")
        return _moved(self.layout, self.entry_start + 30 + name_length + extra_length)

    @property
    def is_local(self) -> bool:
        return self.layout.file.holds(self.entry_start, 30) and self._mapped().is_local

    def array(self) -> np.ndarray:
        return self._mapped().array()

    def peek(self, ids: Sequence[int]) -> np.ndarray:
        return self._mapped().peek(ids)


def read_pickle(file: WeightFile) -> dict[str, Tensor]:
    with blame(file.name, _INVALID, AGAIN):
        return _read_zip(file) if file.read(0, 8).startswith(ZIP_MAGIC) else _read_legacy(file)


def _read_zip(file: WeightFile) -> dict[str, Tensor]:
    try:
        archive = zipfile.ZipFile(_Stream(file))
    except zipfile.BadZipFile:
        raise Incomplete(file.name, "It is cut short: its table of contents is missing.", AGAIN) from None
    entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
    if "data.pkl" not in entries:
        raise InputError(
            file.name, "It is a zip archive, not a checkpoint.", "Unpack it and open the folder."
        )
    if any(entry.compress_type for entry in entries.values()):
        raise InputError(file.name, "It was compressed after it was saved.", "Save it again as safetensors.")
    if "byteorder" in entries and archive.read(entries["byteorder"]) != b"little":
        raise InputError(file.name, "It was saved on a big-endian machine.", "Save it again as safetensors.")
    state, _ = _unpickle(io.BytesIO(archive.read(entries["data.pkl"])), file.name)

    def locate(layout: MappedTensor, storage: _Storage) -> Tensor:
        entry = entries[f"data/{storage.key}"]
        if not layout.offset + layout.byte_count <= entry.file_size <= file.size - entry.header_offset:
            raise ValueError(f"{layout.label} is larger than its storage")
        return _ZippedTensor(layout, entry.header_offset, layout.shape, layout.dtype)

    return _tensors(file, state, locate)


def _read_legacy(file: WeightFile) -> dict[str, Tensor]:
    """The layout before PyTorch 1.6: five pickles, then each storage behind its length."""
    stream = _Stream(file)
    try:
        *_, (state, storages), (keys, _) = (_unpickle(stream, file.name) for _ in range(5))
    except ValueError:
        if stream.tell() < file.size:
            raise
        raise Incomplete(file.name, "It is cut short: it ends inside its header.", AGAIN) from None
    starts, end = {}, stream.tell()
    for key in keys:
        starts[key] = end + 8
        end += 8 + _storage_bytes(storages[key])
    if end > file.size:
        raise cut_short(file, end)
    return _tensors(file, state, lambda layout, storage: _moved(layout, starts[storage.key]))


def checked_pickle(stream: Any) -> bytes:
    """The next pickle, with its lengths and memo indexes checked: an unpickler allocates what they say."""
    start = stream.tell()
    for number, (opcode, argument, _) in enumerate(pickletools.genops(stream)):
        too_far = opcode.name.endswith("PUT") and argument > number + 1  # type: ignore[operator]
        if too_far or (opcode.name == "FRAME" and argument > _MAX_PICKLE_BYTES):  # type: ignore[operator]
            raise ValueError("it declares an impossible size")
        if number > _MAX_PICKLE_BYTES // 10:
            raise ValueError("its table of contents is too large")
    length = stream.tell() - start
    stream.seek(start)
    return stream.read(length)


def _unpickle(stream: Any, subject: str) -> tuple[Any, dict[str, _Storage]]:
    unpickler = _WeightsOnly(checked_pickle(stream), subject)
    return unpickler.load(), unpickler.storages


def _tensors(
    file: WeightFile, state: Any, locate: Callable[[MappedTensor, _Storage], Tensor]
) -> dict[str, Tensor]:
    if isinstance(state, dict):
        state = next((state[key] for key in _NESTS if isinstance(state.get(key), dict)), state)
    items = state.items() if isinstance(state, dict) else ()
    views = {name: view for name, view in items if isinstance(name, str) and isinstance(view, _View)}
    if not views:
        raise InputError(file.name, "It holds no named tensors.", "Choose the file with the model's weights.")
    return {name: locate(_layout(file, name, view), view.storage) for name, view in views.items()}


def _layout(file: WeightFile, name: str, view: _View) -> MappedTensor:
    if view.dtype not in _DTYPES or not all(map(are_sizes, (view.shape, view.strides, [view.first]))):
        raise ValueError(f"{name} has no usable shape or type")
    shape, item = tuple(view.shape), numpy_dtype(view.dtype).itemsize
    axes = list(zip(shape, view.strides, strict=True))
    span = 1 + sum((size - 1) * stride for size, stride in axes) if all(shape) else 0
    # A stride of 0 repeats values, so that a small storage could claim to be a huge matrix.
    if (view.first + span) * item > _storage_bytes(view.storage) or math.prod(shape) > max(span, 1 << 24):
        raise ValueError(f"{name} is larger than its storage")
    contiguous = all(size < 2 or step == math.prod(shape[at + 1 :]) for at, (size, step) in enumerate(axes))
    strides = None if contiguous else tuple(view.strides)
    return MappedTensor(shape, view.dtype, file, view.first * item, span * item, name, strides)


def _storage_bytes(storage: _Storage) -> int:
    return storage.length * numpy_dtype(storage.dtype).itemsize


def _moved(tensor: MappedTensor, by: int) -> MappedTensor:
    return replace(tensor, offset=tensor.offset + by)
