"""What changes in a model's folder: the grown tensors, the small files, and what they replace."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenloupe.core.roles import text_config
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan, rows_for, vocabulary_tensors
from tokenloupe.expansion.rows import Rows
from tokenloupe.expansion.undo import Undo
from tokenloupe.formats.checkpoints.safetensors import numpy_dtype
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.writer import TensorEdit, json_text, model_folder, tokenizer_files

_OTHER_MODALITIES = ("vision", "audio", "image", "speech", "codec", "vq")


@dataclass(frozen=True)
class Growth:
    tokens_before: int
    tokens_after: int
    rows_before: int
    rows_after: int
    padding_reused: int
    parameters_added: int
    bytes_added: int  # of memory, in the stored dtype
    parameters_before: int
    dtype: str
    reserved_reused: int


def growth(plan: Plan) -> Growth:
    checkpoint, size = plan.checkpoint, plan.edit.base.size
    width = checkpoint.embedding.width + bool(checkpoint.roles.biases)
    if checkpoint.roles.head and not checkpoint.tied:
        width += checkpoint.head.width
    added, dtype = (plan.rows_after - plan.rows_before) * width, checkpoint.embedding.dtype
    return Growth(
        size,
        plan.edit.tokenizer.size,
        plan.rows_before,
        plan.rows_after,
        len(plan.padding_ids),
        added,
        added * numpy_dtype(dtype).itemsize,
        sum(math.prod(tensor.shape) for tensor in checkpoint.tensors.values()),
        dtype,
        len(plan.edit.renamed_ids),
    )


def tensor_edits(plan: Plan, rows: Rows) -> dict[str, TensorEdit]:
    roles, ids = plan.checkpoint.roles, [token.id for token in plan.edit.tokens]
    values: dict[str, Any] = dict.fromkeys(roles.embeddings, rows.embedding)
    values |= dict.fromkeys(roles.biases, rows.bias)
    if roles.head:
        values[roles.head] = rows.embedding if rows.head is None else rows.head
    padding = range(max(plan.rows_before, plan.edit.tokenizer.size), plan.rows_after)

    def edit(name: str) -> TensorEdit:
        filled = dict.fromkeys(padding, _padding_row(plan, name)) if padding else {}
        return TensorEdit(plan.rows_after, filled | dict(zip(ids, values[name], strict=True)))

    return {name: edit(name) for name in values}


def _padding_row(plan: Plan, name: str) -> Any:
    """The mean row is hardly ever written. Zeros would be: many models' logits are all far below zero."""
    old, roles = old_rows(plan.checkpoint, plan.edit.base), plan.checkpoint.roles
    if name in roles.biases:
        return old.mean_bias
    return old.mean_head if name == roles.head else old.mean_input


def small_files(plan: Plan, tokenizer: Tokenizer | None = None) -> dict[str, str | None]:
    """The files that change, for the plan's own tokenizer or another attempt at it."""
    tokenizer = tokenizer or plan.edit.tokenizer
    files, path = tokenizer_files(tokenizer), model_folder(plan.recipe.model) / "config.json"
    rows = rows_for(tokenizer.size, plan.rows_before, plan.recipe.pad_to)
    if path.is_file() and rows > plan.rows_before:
        files["config.json"] = json_text(_resized(read_json_object(path), plan.rows_before, rows))
    return files


def _resized(config: Mapping[str, Any], before: int, after: int) -> dict[str, Any]:
    def update(part: Mapping[str, Any]) -> dict[str, Any]:
        changed = dict(part)
        for key, value in part.items():
            if isinstance(value, dict) and not key.startswith(_OTHER_MODALITIES):
                changed[key] = update(value)
            elif key.endswith("vocab_size") and value == before:
                changed[key] = after
        return changed

    resized = update(config)
    language_model: Any = text_config(resized)
    language_model["vocab_size"] = after  # it may have been left to its default
    return resized


def make_undo(plan: Plan, replaced: Mapping[str, object]) -> Undo:
    folder, ids = model_folder(plan.recipe.model), [*plan.edit.renamed_ids, *plan.padding_ids]
    files = {
        name: (folder / name).read_bytes() if (folder / name).is_file() else None
        for name, text in replaced.items()
        if text is not None or (folder / name).is_file()
    }
    padding = {}
    for name in vocabulary_tensors(plan.checkpoint) if ids else ():
        rows = plan.checkpoint.tensors[name].array().reshape(plan.rows_before, -1)[ids]
        padding[name] = rows.astype(np.float64 if rows.dtype == np.float64 else np.float32)
    return Undo(files, padding)
