"""Running a network that need not fit in memory: its weights stay mapped, and are widened as they are used.

Computing in bfloat16 would be as small, but moves log-probabilities by up to 1, and is slower on most CPUs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psutil
import torch
from torch.nn import functional
from torch.nn.utils import parametrize

from tokenloupe.core import progress

_NARROW = (torch.float16, torch.bfloat16)
_BLOCK_VALUES = 1 << 22


class _Widened(torch.nn.Module):
    def forward(self, weight: Any) -> Any:
        return weight.float()


def widen_on_use(network: Any) -> Any:
    """Make the network compute in float32. The embedding and the head are never widened whole."""
    head = network.get_output_embeddings()
    for module in list(network.modules()):
        if type(module) is torch.nn.Linear:
            module.forward = partial(linear, module)
        for name, buffer in list(module.named_buffers(recurse=False)):
            if buffer.dtype in _NARROW:
                setattr(module, name, buffer.float())
        for name, weight in list(module.named_parameters(recurse=False)):
            if weight.dtype not in _NARROW:
                continue
            if weight.ndim < 2:
                weight.data = weight.data.float()
            elif isinstance(module, torch.nn.Embedding) and hasattr(module, "embed_scale"):
                module.forward = partial(_scaled_rows, module)
            elif isinstance(module, torch.nn.Embedding):
                module.register_forward_hook(lambda _module, _inputs, rows: rows.float())
            elif module is not head:  # for layers of other kinds, and code that reads a layer's weight
                parametrize.register_parametrization(module, name, _Widened(), unsafe=True)
    return network


def _scaled_rows(embedding: Any, input_ids: Any) -> Any:
    """Gemma's and BART's own code would scale the rows before they are widened, and round the result."""
    return functional.embedding(input_ids, embedding.weight).float() * embedding.embed_scale


def linear(layer: Any, inputs: Any) -> Any:
    """What a linear layer gives, in float32 whatever its own dtype."""
    stored = layer.parametrizations.weight.original if parametrize.is_parametrized(layer) else layer.weight
    outputs = _Product.apply(inputs.float().reshape(-1, inputs.shape[-1]), stored)
    outputs = outputs.reshape(*inputs.shape[:-1], len(stored))
    return outputs if layer.bias is None else outputs + layer.bias


class _Product(torch.autograd.Function):
    """With a frozen weight, widened a block at a time. The backward pass widens it again, to keep no copy."""

    @staticmethod
    def forward(context: Any, inputs: Any, weight: Any) -> Any:
        progress.check_cancelled()  # one pass of a large model takes longer than a cancel may
        context.blocks = weight.split(max(1, _BLOCK_VALUES // weight.shape[1]))
        parts = [multiplied(inputs, block.float()) for block in context.blocks]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, None]:
        parts = zip(gradient.split(len(context.blocks[0]), 1), context.blocks, strict=True)
        return sum(multiplied(part, block.float().T) for part, block in parts), None


def multiplied(inputs: Any, weight: Any) -> Any:
    """`inputs @ weight.T`. On AMD processors, oneDNN takes half the time of torch's default."""
    if inputs.is_cpu and len(inputs) and torch.backends.mkldnn.is_available():
        return functional.linear(inputs.contiguous().to_mkldnn(), weight).to_dense()
    return functional.linear(inputs, weight)


@contextmanager
def widened_once(network: Any) -> Iterator[None]:
    """Speed up many small passes by keeping the widened weights within the block, if there is ample room."""
    narrow = [(weight, weight.data) for weight in network.parameters() if weight.dtype in _NARROW]
    has_room = 4 * sum(stored.numel() for _, stored in narrow) < psutil.virtual_memory().available / 2
    try:
        for weight, stored in narrow if has_room else ():
            weight.data = stored.float()
        yield
    finally:
        for weight, stored in narrow:
            weight.data = stored
