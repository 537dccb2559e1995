"""A checkpoint's tensors as torch's, left in their files and in their stored dtype."""

import copy
import math
import mmap
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import torch

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.formats.checkpoints.stored import MappedTensor

_BLOCK_VALUES = 1 << 22
_MAPPABLE = {"float16": torch.float16, "bfloat16": torch.bfloat16, "float32": torch.float32}


class _AsStored(torch.Tensor):
    """Declines the loader's conversion to float32, which would copy it.

    Asking transformers for the stored dtype instead would round the network's constants too, such as the
    scale of Gemma's embedding, and any tensor that is stored wider than the others.
    """

    def to(self, *_arguments: Any, **_options: Any) -> Any:
        return self.as_subclass(torch.Tensor)


def mapped_tensors(checkpoint: Checkpoint) -> dict[str, Any]:
    """For `from_pretrained`. They are read-only: writing to one in place ends the process."""

    @cache  # each map keeps a file open, and a model has more tensors than a process may have files
    def contents(path: Path) -> mmap.mmap:
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def mapped(tensor: Tensor) -> Any:
        dtype = _MAPPABLE.get(tensor.dtype)
        if dtype is None or not isinstance(tensor, MappedTensor) or tensor.strides or not tensor.byte_count:
            return copied(tensor, torch.float32)
        path, offset = tensor.file.place(tensor.offset, tensor.byte_count, tensor.label)
        with warnings.catch_warnings(action="ignore"):  # that the buffer is read-only
            raw = torch.frombuffer(contents(path), dtype=torch.uint8, count=tensor.byte_count, offset=offset)
        if offset % dtype.itemsize:  # as in GPT-2's file; processors may refuse such addresses
            raw = raw.clone()
        return raw.view(dtype)[: math.prod(tensor.shape)].reshape(tensor.shape).as_subclass(_AsStored)

    return {name: mapped(tensor) for name, tensor in checkpoint.tensors.items()}


def copied(tensor: Tensor, dtype: Any) -> Any:
    progress.check_cancelled()
    if "float" in tensor.dtype:
        return torch.from_numpy(tensor.array().astype("float32")).to(dtype)
    return torch.from_numpy(tensor.array().copy())


def with_same_weights(network: Any) -> Any:
    """A second network over the same memory. Its layers can be changed without touching the first one's."""
    weights = {id(weight): torch.nn.Parameter(weight.data, False) for weight in network.parameters()}
    second = copy.deepcopy(network, weights)
    vars(second)["weights_of"] = network  # keeps it alive for the next one, without making it a submodule
    return second


def have_same_weights(first: Any, second: Any) -> bool:
    """Whether two networks without adapters differ only by rounding, or in rows that just one of them has."""
    ours, theirs = (dict(getattr(each, "weights_of", each).named_parameters()) for each in (first, second))
    if {name: w.shape[1:] for name, w in ours.items()} != {name: w.shape[1:] for name, w in theirs.items()}:
        return False
    for name, weight in ours.items():
        size = min(weight.numel(), theirs[name].numel())
        narrower = min(weight.dtype, theirs[name].dtype, key=lambda dtype: dtype.itemsize)
        blocks = (each.flatten()[:size].split(_BLOCK_VALUES) for each in (weight, theirs[name]))
        for a, b in zip(*blocks, strict=True):
            progress.check_cancelled()
            if not torch.equal(a.to("cpu", narrower), b.to("cpu", narrower)):
                return False
    return True
