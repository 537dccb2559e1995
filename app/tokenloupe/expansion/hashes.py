"""Hashes for the manifest: SHA-256 for small files, and XXH3 for tensors, which it reads at memory speed."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from threading import Event

import numpy as np
import xxhash

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.checkpoints.safetensors import MappedTensor

_CHUNK = 1 << 20


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def vocabulary_hash(tokenizer: Tokenizer, size: int, formerly: Mapping[int, str] | None = None) -> str:
    """Of the first `size` pieces, in the order of their IDs. `formerly` has those that were renamed since."""
    pieces = ((formerly or {}).get(i) or tokenizer.backend.id_to_token(i) or "" for i in range(size))
    return hashlib.sha256("\0".join(pieces).encode()).hexdigest()


def tensor_hash(
    tensor: Tensor, spans: Sequence[range] = (range(1),), axis: int | None = None, stop: Event | None = None
) -> str:
    """Of the stored bytes: all of them, or those of some `spans` along an `axis`."""
    digest, length = xxhash.xxh3_128(), 1 if axis is None else tensor.shape[axis]
    if isinstance(tensor, MappedTensor) and tensor.strides is None and not axis:
        per_row, buffer = tensor.byte_count // length, memoryview(bytearray(_CHUNK))
        # Read, not mapped: mapped pages would count against the process, and a cut file would kill it.
        with tensor.path.open("rb", buffering=0) as file:
            for rows in spans:
                file.seek(tensor.offset + rows.start * per_row)
                left = len(rows) * per_row
                while left and not (stop and stop.is_set()) and (size := file.readinto(buffer[:left])):
                    digest.update(buffer[:size])
                    left -= size
    else:
        raw = np.ascontiguousarray(tensor.array().swapaxes(0, axis) if axis else tensor.array())
        raw = raw.reshape(length, -1)
        for rows in spans:
            digest.update(raw[rows.start : rows.stop].ravel().view(np.uint8).data)
    return digest.hexdigest()


def tensor_hashes(checkpoint: Checkpoint, names: Iterable[str], stop: Event | None = None) -> dict[str, str]:
    names, hashes = list(names), dict[str, str]()
    for name in names:
        progress.report("Hashing the weights", len(hashes), len(names))
        hashes[name] = tensor_hash(checkpoint.tensors[name], stop=stop)
    return hashes
