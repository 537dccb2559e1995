"""Quantised layouts. Most leave the embedding and the head plain; where they do not, that is said."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.errors import InputError
from tokenloupe.core.roles import is_embedding_name, is_head_name, text_config

# A part of a layer that gives its layout away, and the tools that write it.
_LAYOUTS = {
    "qweight": "GPTQ or AWQ",
    "q_weight": "EXL2",
    "trellis": "EXL3",
    "W_q": "HQQ",
    "weight_packed": "compressed-tensors",
    "weight.absmax": "bitsandbytes, 4 bits",
    "SCB": "bitsandbytes, 8 bits",
    "weight._data": "quanto",
    "scales": "MLX",
    "weight_scale": "scaled 8-bit values",
    "weight_scale_inv": "scaled 8-bit values",
}


@dataclass(frozen=True)
class PackedTensor(Tensor):
    """A matrix whose stored numbers are not its values. Its shape is the one it has when unpacked."""

    shape: tuple[int, ...]
    dtype: str
    source: str
    label: str

    def array(self) -> np.ndarray:
        raise InputError(
            self.source,
            f"{self.label} is {self.dtype}, which tokenloupe does not unpack.",
            "Open the model that it was quantised from, or a GGUF of it.",
        )


def name_packed_tensors(
    source: str, tensors: Mapping[str, Tensor], config: Mapping[str, Any]
) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors with each packed embedding or head as one `PackedTensor`, and a note on each."""
    layers = {
        name.removesuffix(f".{part}"): layout
        for part, layout in reversed(_LAYOUTS.items())
        for name in tensors
        if name.endswith(f".{part}")
    }
    kept, notes = dict(tensors), []
    for layer, layout in layers.items():
        if not is_embedding_name(layer) and not is_head_name(layer):
            continue
        names = [name for name in kept if name.startswith(f"{layer}.") and name != f"{layer}.bias"]
        parts = {name.removeprefix(f"{layer}."): kept.pop(name).shape for name in names}
        shape = _unpacked_shape(parts, text_config(config))
        kept[f"{layer}.weight"] = PackedTensor(shape, f"packed ({layout})", source, layer)
        notes.append(f"{layer} is packed ({layout}), so its rows cannot be shown.")
    return kept, notes


def _unpacked_shape(parts: Mapping[str, tuple[int, ...]], config: Mapping[str, Any]) -> tuple[int, int]:
    def declared(*keys: str) -> int:
        return next((config[key] for key in keys if type(config.get(key)) is int), 1)

    rows = declared("vocab_size")
    if "qweight" in parts:
        rows = (parts.get("scales") or (rows,))[-1]
    elif "weight.absmax" not in parts:
        rows = (parts.get("weight") or parts.get("weight_packed") or (rows,))[0]
    return rows, declared("hidden_size", "d_model", "n_embd", "dim")
