"""Telling from PEFT's tensor names and config what an adapter does to each module."""

import math
import re
from collections.abc import Mapping
from typing import Any

from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.roles import is_embedding_name, is_head_name
from tokenloupe.formats.checkpoints.effective import LayerChange

PEFT_PREFIX = "base_model.model."
_KEY = re.compile(
    r"(?:base_model\.model\.)?(?P<module>.+?)\.(?P<part>"
    r"(?:base_layer|original_module|modules_to_save|token_adapter|lora_\w+|oft_R|ln_tuning_layers)\..+|[^.]+)"
)
_SAVED_BASE = ("base_layer.weight", "token_adapter.base_layer.weight", "original_module.weight")
_BIASES = ("modules_to_save.bias", "bias", "base_layer.bias", "token_adapter.base_layer.bias")
_UNDERSTOOD = re.compile(
    r"((base_layer|original_module|modules_to_save|token_adapter|lora_[AB])\.)*(weight|bias)"
    r"|lora_embedding_[AB]|lora_magnitude_vector(\.weight)?|.*trainable_tokens_(delta|original)"
)
# These subtract the LoRA's first value from the base when the adapter is loaded.
_ALTERS_THE_BASE = re.compile("pissa|olora|corda|loftq|lora_ga")

Parts = dict[str, Tensor]


def modules_of(tensors: Mapping[str, Tensor]) -> dict[str, Parts]:
    """The tensors by the base's module, and then by their part, such as `lora_A.weight`."""
    modules: dict[str, Parts] = {}
    for name, tensor in tensors.items():
        if key := _KEY.fullmatch(name):
            modules.setdefault(key["module"], {})[key["part"].replace(".default", "")] = tensor
    return modules


def is_understood(module: str, parts: Parts, config: Mapping[str, Any]) -> bool:
    """Whether `change_of` says all that the adapter does to the module."""
    factors = [tensor for part, tensor in parts.items() if re.fullmatch(r"lora_[AB]\.weight", part)]
    # A LoRA on a parameter, such as a stack of experts, is one for each expert, stored as if it were one.
    owners = [name.rpartition(".")[0] or "experts" for name in config.get("target_parameters") or ()]
    is_plain = all(len(factor.shape) == 2 for factor in factors) and not module.endswith(tuple(owners))
    return is_plain and all(map(_UNDERSTOOD.fullmatch, parts))


def alters_the_base(config: Mapping[str, Any]) -> bool:
    return bool(_ALTERS_THE_BASE.match(str(config.get("init_lora_weights"))))


def find_changes(
    config: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> tuple[LayerChange, LayerChange, list[str]]:
    """The changes to the embedding and to the head, and notes on those that cannot be computed."""
    modules = modules_of(tensors)
    embeddings = [module for module in modules if is_embedding_name(module)]
    heads = [module for module in modules if is_head_name(module) and module not in embeddings]
    notes = [
        f"The adapter changes {module} in a way that tokenloupe does not compute "
        f"({config.get('peft_type')}), so the rows shown may differ from those in use."
        for module in embeddings + heads
        if not is_understood(module, modules[module], config)
        or ("lora_A.weight" in modules[module] and alters_the_base(config))
    ]

    def strongest(names: list[str]) -> LayerChange:
        changes = (change_of(name, modules[name], config) for name in names)
        return max(changes, key=_weight_of_evidence, default=LayerChange())

    return strongest(embeddings), strongest(heads), notes


def _weight_of_evidence(change: LayerChange) -> tuple[bool, ...]:
    # An encoder-decoder reads a text through its encoder's copy of the embedding.
    return change.trains, change.saved_base is not None, "encoder" in change.module


def change_of(module: str, parts: Parts, config: Mapping[str, Any]) -> LayerChange:
    def first(*names: str, axes: int = 2) -> Tensor | None:
        return next((parts[name] for name in names if name in parts and len(parts[name].shape) == axes), None)

    listed = [*(config.get("modules_to_save") or ()), *(config.get("modules_to_tie") or ())]
    is_copied = any(f".{name}." in f".{module}." or module.endswith(name) for name in listed)
    # A matrix that was never gathered from a sharded run is flat; it is kept so that this can be said.
    plain = parts.get("weight")
    lora_a, lora_b = first("lora_embedding_A", "lora_A.weight"), first("lora_embedding_B", "lora_B.weight")
    token_rows = first("token_adapter.trainable_tokens_delta", "trainable_tokens_delta")
    return LayerChange(
        module,
        trained_copy=(plain if is_copied else None) or first("modules_to_save.weight"),
        saved_base=first(*_SAVED_BASE) or (None if is_copied else plain),
        bias=first(*_BIASES, axes=1),
        lora_a=lora_a,
        lora_b=lora_b,
        lora_bias=first("lora_B.bias", axes=1),
        scaling=_scaling(module, lora_a.shape[0], config) if lora_a and lora_a.shape[0] else 1.0,
        magnitude=first("lora_magnitude_vector", "lora_magnitude_vector.weight", axes=1),
        is_lookup="lora_embedding_A" in parts,
        token_ids=_token_ids(module, token_rows, config) if token_rows else (),
        token_rows=token_rows,
    )


def _scaling(module: str, rank: int, config: Mapping[str, Any]) -> float:
    patterns = (config.get("alpha_pattern") or {}).items()
    matching = (alpha for pattern, alpha in patterns if re.match(rf"(.*\.)?({pattern})$", module))
    alpha = next(matching, config.get("lora_alpha", 8))
    if not isinstance(alpha, int | float) or not abs(alpha) < 1e12:
        raise ValueError(f"lora_alpha is {alpha!r}, not a usable number")
    return alpha / (math.sqrt(rank) if config.get("use_rslora") else rank)


def _token_ids(module: str, rows: Tensor, config: Mapping[str, Any]) -> tuple[int, ...]:
    ids = config.get("trainable_token_indices") or config.get("token_indices") or []
    if isinstance(ids, dict):
        # A tied head that is not named follows the embedding.
        ids = next((value for name, value in ids.items() if module.endswith(name)), next(iter(ids.values())))
    if len(ids) != rows.shape[0] or not all(type(item) is int and 0 <= item < MAX_VOCABULARY for item in ids):
        raise ValueError(f"it does not list the IDs of the {rows.shape[0]} trainable tokens of {module}")
    return tuple(ids)
