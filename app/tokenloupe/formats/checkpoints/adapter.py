"""PEFT and MLX adapters: finding the base, and the model that the two make together."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tokenloupe.core.checkpoint import Checkpoint, Tensor
from tokenloupe.core.errors import Choice, InputError, blame
from tokenloupe.core.roles import Roles, text_config
from tokenloupe.formats.checkpoints.changes import find_changes
from tokenloupe.formats.checkpoints.effective import EffectiveBias, EffectiveTensor, LayerChange
from tokenloupe.formats.checkpoints.mlx import MLX_WEIGHTS, restated_as_peft
from tokenloupe.formats.checkpoints.names import ADAPTER_CONFIG, ADAPTER_WEIGHTS, STANDARD_WEIGHTS
from tokenloupe.formats.checkpoints.shards import read_config
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.checkpoints.weights import chosen_weights, first_present, read_weights
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.location import Folder, Location, with_option

_MAX_STACKED_ADAPTERS = 4
_depth: ContextVar[int] = ContextVar("adapters being opened", default=0)


class BaseMissing(InputError):
    """An adapter's base cannot be opened; `#base=` on the adapter's source points at another."""


@dataclass(frozen=True)
class Adapter:
    source: str
    config: dict[str, Any]  # adapter_config.json
    tensors: dict[str, Tensor]  # under the names that PEFT saved, or would have
    base_source: str | None
    embedding: LayerChange
    head: LayerChange
    files: tuple[Path, ...]
    notes: tuple[str, ...]

    @property
    def is_mlx(self) -> bool:
        """Its config and tensors are then restated, and PEFT cannot load its files."""
        return self.config.get("peft_type") == "MLX"

    @property
    def method(self) -> str:
        """Such as "LoRA", "DoRA", "MLX LoRA" or "IA3"."""
        lora = "DoRA" if self.config.get("use_dora") else "LoRA"
        if self.is_mlx:
            return f"MLX {lora}" if "r" in self.config else "MLX"
        name = str(self.config.get("peft_type") or "PEFT")
        return lora if name == "LORA" else name.replace("LORA", "LoRA")


def read_adapter(location: Location) -> Adapter | None:
    """The adapter alone, without its base; None when the source is no adapter."""
    location = resolve_step(location)
    chosen = chosen_weights(location)
    is_other_file = chosen and chosen not in ADAPTER_WEIGHTS and not MLX_WEIGHTS.fullmatch(chosen)
    if location.options.get("adapter") == "none" or is_other_file:
        return None
    if not first_present(location, (ADAPTER_CONFIG, *ADAPTER_WEIGHTS)):
        return None
    has_model = first_present(location, STANDARD_WEIGHTS) is not None
    entry = chosen or first_present(location, ADAPTER_WEIGHTS)
    config_path = location.fetch(ADAPTER_CONFIG)
    if has_model and not (entry and config_path):
        return None
    if entry is None or config_path is None:
        cause = f"It is an adapter without its {ADAPTER_CONFIG if entry else ADAPTER_WEIGHTS[0]}."
        raise InputError(location.source, cause, "Copy or save the whole adapter again.")
    config, weights = read_config(config_path), read_weights(location, entry)
    with blame(config_path, "It does not describe the adapter's tensors", "Save the adapter again."):
        if MLX_WEIGHTS.fullmatch(entry):
            config, weights.tensors = restated_as_peft(config, weights.tensors)
        embedding, head, notes = find_changes(config, weights.tensors)
    base = location.options.get("base")
    if not base and has_model:  # as in transformers, the weights beside an adapter are its base
        place = replace(location.address, file=None) if isinstance(location, HubRepository) else location.path
        base = with_option(str(place), "adapter", "none")
        notes.append("The folder holds a whole model and an adapter; the adapter is applied to that model.")
    base = base or declared_base(location, config)
    files = (*weights.files, config_path)
    return Adapter(
        location.source, config, weights.tensors, base, embedding, head, files, (*weights.notes, *notes)
    )


def declared_base(location: Location, config: dict[str, Any]) -> str | None:
    name = config.get("base_model_name_or_path") or config.get("model")  # the second is MLX's
    revision = config.get("revision")
    if not isinstance(name, str) or not name:
        return None
    if os.path.exists(name):  # noqa: PTH110 - unlike Path.exists, it never raises
        return name
    # A relative path starts where the training was run, which is usually above the adapter.
    for folder in (location.path, *location.path.parents[:3]) if isinstance(location, Folder) else ():
        if os.path.isfile(folder / name / "config.json"):  # noqa: PTH113
            return str(folder / name)
    return f"{name}@{revision}" if revision else name


def open_adapter(adapter: Adapter, open_base: Callable[[str], Checkpoint]) -> "AdapterCheckpoint":
    fix = "Point at the base by adding #base=FOLDER or #base=HUB_ID to the source."
    if adapter.base_source is None:
        raise BaseMissing(adapter.source, "It is an adapter that does not name its base model.", fix)
    if _depth.get() >= _MAX_STACKED_ADAPTERS:
        raise BaseMissing(adapter.source, "It is an adapter whose base leads back to an adapter.", fix)
    token = _depth.set(_depth.get() + 1)
    try:
        base = open_base(adapter.base_source)
    except BaseMissing:
        raise
    except InputError as error:
        if error.cause.startswith("There is no such"):
            cause = f"It is an adapter whose base, {adapter.base_source}, cannot be found."
        else:
            cause, fix = f"It is an adapter whose base cannot be opened. {error}", f"Or p{fix[1:]}"
        raise BaseMissing(adapter.source, cause, fix) from error
    finally:
        _depth.reset(token)
    return AdapterCheckpoint(adapter, base)


class AdapterCheckpoint(Checkpoint):
    """The base with the effective embedding, head and bias in place of its own."""

    def __init__(self, adapter: Adapter, base: Checkpoint) -> None:
        self.adapter = adapter
        self.base = base
        super().__init__(
            adapter.source,
            base.tensors,
            base.config,
            file_format=f"{adapter.method} adapter",
            files=(*adapter.files, *base.files),
            notes=(*adapter.notes, *base.notes),
            alternatives=[Choice("The base model alone", base.name)],
        )
        if base.roles.embeddings:
            self._apply()

    def _apply(self) -> None:
        base, inputs, outputs = self.base, self.adapter.embedding, self.adapter.head
        stored_inputs = base.tensors[base.roles.embeddings[0]]
        if not base.has_head or not _spans(outputs, stored_inputs):
            outputs = LayerChange()
        stored_outputs = outputs.saved_base or base.tensors.get(base.roles.head or "")
        stored_inputs = inputs.saved_base or stored_inputs
        shares_change = False
        if base.tied:
            # One parameter lies under both layers, so whichever was saved replaces it for both.
            stored_inputs = stored_outputs = inputs.saved_base or outputs.saved_base or stored_inputs
            follows_tokens = inputs.token_rows is not None and outputs.token_ids in ((), inputs.token_ids)
            if follows_tokens:
                outputs = replace(outputs, token_ids=inputs.token_ids, token_rows=inputs.token_rows)
            is_tied_again = bool(self.adapter.config.get("ensure_weight_tying")) and inputs.trains
            only_tokens = follows_tokens and outputs.lora_rows is None and outputs.trained_copy is None
            shares_change = only_tokens or is_tied_again or not (inputs.trains or outputs.trains)
        embedding = self._effective(stored_inputs, inputs)
        self.tensors |= dict.fromkeys(base.roles.embeddings, embedding)
        head_name = base.roles.head
        if stored_outputs is not None and (head_name or not shares_change):
            head_name = head_name or "lm_head.weight"
            self.tensors[head_name] = embedding if shares_change else self._effective(stored_outputs, outputs)
        bias = outputs.bias or base.tensors.get(next(iter(base.roles.biases), ""))
        if outputs.lora_bias:
            bias = EffectiveBias(bias, outputs.lora_bias, outputs.scaling)
        bias_names = (base.roles.biases or ("lm_head.bias",)) if bias else ()
        self.tensors |= {name: bias for name in bias_names if bias}
        self.roles = Roles(base.roles.embeddings, head_name, bias_names)
        self.tied = shares_change
        settings = {"vocab_size": embedding.shape[0]} if embedding.shape[:1] != _rows_of(base) else {}
        if base.tied and not shares_change:
            settings["tie_word_embeddings"] = False
        self.config = _with_text_settings(base.config, settings)
        self.text_config = text_config(self.config)

    def _effective(self, stored: Tensor, change: LayerChange) -> Tensor:
        stored = change.trained_copy or stored
        if not change.alters_rows or len(stored.shape) != 2:
            return stored
        rows, width = stored.shape
        if not _has_width(change, width):
            raise BaseMissing(
                self.name,
                f"Its tensors for {change.module} do not match the {width:,} columns of {self.base.name}.",
                "Point at the base that it was trained on: add #base= and its folder or Hub ID.",
            )
        if change.lora_rows not in (None, rows):
            self.notes += (
                f"The adapter has {change.lora_rows:,} rows for {change.module} and the base has {rows:,}; "
                "it is applied to the rows that both have.",
            )
        effective = EffectiveTensor(stored, change)
        if unknown := effective.shape[0] - rows - len({item for item in change.token_ids if item >= rows}):
            self.notes += (f"{unknown:,} rows past the base's end were not saved, and are shown as zeros.",)
        return effective


def _rows_of(base: Checkpoint) -> tuple[int, ...]:
    return base.tensors[base.roles.embeddings[0]].shape[:1]


def _spans(change: LayerChange, embedding: Tensor) -> bool:
    """Whether a layer that is named like a head is over the vocabulary, as a classifier's is not."""
    whole = change.trained_copy or change.saved_base
    rows = whole.shape[0] if whole and len(whole.shape) == 2 else change.lora_rows
    return rows is None or len(embedding.shape) != 2 or rows > embedding.shape[0] / 2


def _has_width(change: LayerChange, width: int) -> bool:
    if change.token_rows and change.token_rows.shape[1] != width:
        return False
    if change.lora_a is None or change.lora_b is None:
        return True
    (rank, a_length), (b_length, b_rank) = change.lora_a.shape, change.lora_b.shape
    scales_columns = change.magnitude is None or not change.is_lookup or change.magnitude.shape == (width,)
    return rank == b_rank and scales_columns and (b_length if change.is_lookup else a_length) == width


def _with_text_settings(config: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    inner = text_config(config)
    if inner is config:
        return config | settings
    return {
        key: _with_text_settings(value, settings)
        if isinstance(value, dict) and text_config(value) is inner
        else settings.get(key, value)
        for key, value in config.items()
    }
