"""What changes in a model's folder: the grown tensors, the small files, and what they replace."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.expansion.edit import Edit
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.rows import Rows
from tokenloupe.expansion.undo import Undo
from tokenloupe.formats.checkpoints.safetensors import numpy_dtype
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.location import locate
from tokenloupe.formats.writer import TensorEdit, json_text, tokenizer_files
from tokenloupe.saving.renumbering import id_configs, renumbered_config
from tokenloupe.saving.resize import TokenTable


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

    @property
    def share(self) -> float:
        """By which the parameters grow."""
        return self.parameters_added / self.parameters_before


def growth(plan: Plan) -> Growth:
    checkpoint, resize = plan.checkpoint, plan.resize
    added, dtype = added_parameters(checkpoint, resize.tables, resize.rows), checkpoint.embedding.dtype
    return Growth(
        plan.edit.base.size,
        plan.edit.tokenizer.size,
        plan.rows_before,
        plan.rows_after,
        len(plan.padding_ids),
        added,
        added * numpy_dtype(dtype).itemsize,
        checkpoint.parameters,
        dtype,
        len(plan.edit.renamed_ids),
    )


def added_parameters(checkpoint: Checkpoint, tables: Sequence[TokenTable], rows: Mapping[str, int]) -> int:
    """When the tables grow to `rows`. Stored copies of one parameter count once."""
    distinct = {table.name if table.role == "other" else table.role: table for table in tables}
    return sum(
        (rows[table.name] - table.rows) * math.prod(checkpoint.tensors[table.name].shape) // table.rows
        for table in distinct.values()
        if not (table.role == "head" and checkpoint.tied)
    )


def tensor_edits(plan: Plan, rows: Rows) -> dict[str, TensorEdit]:
    return {
        table.name: plan.resize.edit(
            plan.checkpoint,
            table,
            dict(zip(plan.edit.places, rows.of(table), strict=True)),
            plan.edit.origins,
        )
        for table in plan.resize.tables
    }


def small_files(plan: Plan) -> dict[str, bytes | None]:
    """The tokenizer's files, and the configs that change."""
    model, edit = plan.recipe.model, plan.edit
    files = tokenizer_files(
        edit.tokenizer, resolve_step(locate(model)).names(), plan.recipe.way == "transplant"
    )
    before = id_configs(model) if edit.successors else {}
    configs = before | (
        {"config.json": plan.resize.config(plan.checkpoint.config)} if plan.resize.settings else {}
    )
    for name, config in configs.items():
        if (after := renumbered_config(config, partial(_successors, edit, name))) != before.get(name):
            files[name] = json_text(after).encode()
    return files


def _successors(edit: Edit, file: str, setting: str, token_id: int) -> tuple[int, ...]:
    """Copies of a row are all as likely to be written, so generation stops on each."""
    heirs = edit.successors.get(token_id, (token_id,))
    role = setting.removesuffix("_token_id").removeprefix("forced_")
    if (own := edit.tokenizer.role_id(role)) in heirs:
        heirs = tuple(dict.fromkeys((own, *heirs)))
    return heirs if (file, setting) == ("generation_config.json", "eos_token_id") else heirs[:1]


def make_undo(plan: Plan, replaced: Mapping[str, object]) -> Undo:
    location, ids = resolve_step(locate(plan.recipe.model)), [*plan.edit.renamed_ids, *plan.padding_ids]
    paths = {name: location.fetch(name) for name in replaced}
    files = {name: path.read_bytes() if path else None for name, path in paths.items()}
    padding = {}
    for table in plan.resize.tables if ids else ():
        rows = table.stored(plan.checkpoint)[[i for i in ids if i < table.rows]]
        padding[table.name] = rows.astype(np.float64 if rows.dtype == np.float64 else np.float32)
    return Undo(files, padding)
