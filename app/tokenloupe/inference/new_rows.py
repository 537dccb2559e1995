"""Running a network with rows that have not been written to any file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import torch


class NewRows(Protocol):
    """Float32, a row per new token. `head` is None when it is tied or absent, `bias` when there is none."""

    @property
    def embedding(self) -> np.ndarray: ...
    @property
    def head(self) -> np.ndarray | None: ...
    @property
    def bias(self) -> np.ndarray | None: ...
    @property
    def others(self) -> Mapping[str, tuple[int, np.ndarray]]:
        """For each further table with a row per token, by its stored name: its axis, and the rows."""


def other_layers(network: Any, rows: NewRows) -> Iterator[tuple[Any, int, np.ndarray]]:
    """Loading changes only the start of a name."""
    own = network.get_input_embeddings(), network.get_output_embeddings()
    size = len(own[0].weight)
    for stored, (axis, values) in rows.others.items():
        ending = "." + stored.split(".")[-2]
        for name, layer in network.named_modules():
            shape = getattr(layer, "weight", np.empty(0)).shape if name.endswith(ending) else ()
            is_table = len(shape) == 2 and shape[axis] > size / 2 and shape[1 - axis] == values.shape[1]
            if is_table and layer not in own:
                yield layer, axis, values


@contextmanager
def with_rows(
    network: Any, ids: Sequence[int], rows: NewRows, origins: np.ndarray | None = None
) -> Iterator[None]:
    """Inside the block, the network is the expanded one, as an export would write it.

    `origins` renumbers it first: each ID takes the row of that old ID.
    The tensors themselves are swapped, so scaled embeddings, soft caps and tied copies all behave as usual.
    """
    embedding, head = network.get_input_embeddings().weight, network.get_output_embeddings()
    head_rows = rows.embedding if rows.head is None else rows.head
    targets = [(embedding, rows.embedding, 0)]
    for name, module in network.named_modules():
        if name.endswith("embed_tokens") and module.weight.shape == embedding.shape:
            is_head = head is not None and module.weight is head.weight  # T5Gemma's decoder has its own pair
            targets.append((module.weight, head_rows if is_head else rows.embedding, 0))
    bias = np.zeros(len(rows.embedding), np.float32) if rows.bias is None else rows.bias
    if head is not None:
        targets += [(head.weight, head_rows, 0), (getattr(head, "bias", None), bias, 0)]
    targets.append((getattr(network, "final_logits_bias", None), bias[None], 1))
    targets += [
        (layer.weight, values.swapaxes(0, axis), axis) for layer, axis, values in other_layers(network, rows)
    ]
    saved: dict[int, tuple[Any, Any]] = {}
    try:
        for tensor, values, axis in targets:
            if tensor is not None and id(tensor) not in saved:
                saved[id(tensor)] = tensor, tensor.data
                tensor.data = _spliced(_renumbered(tensor.data, origins, axis), ids, values, axis)
        yield
    finally:
        for tensor, data in saved.values():
            tensor.data = data


def _renumbered(old: Any, origins: np.ndarray | None, axis: int) -> Any:
    if origins is None:
        return old
    return old.index_select(axis, torch.from_numpy(origins.clip(0, old.shape[axis] - 1)).to(old.device))


def _spliced(old: Any, ids: Sequence[int], values: np.ndarray, axis: int) -> Any:
    if not ids:
        return old
    shape = list(old.shape)
    shape[axis] = max(0, max(ids) + 1 - shape[axis])
    new = torch.from_numpy(np.ascontiguousarray(values)).to(old)
    grown = torch.cat([old, old.new_zeros(shape)], axis)
    return grown.index_copy_(axis, torch.tensor(list(ids), device=old.device), new)
