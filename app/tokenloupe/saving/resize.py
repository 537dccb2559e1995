"""Which tensors have a row per token, and how they and the config grow with the vocabulary."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.roles import declared_size, text_config
from tokenloupe.formats.writer.tensors import TensorEdit, vocabulary_axis

if TYPE_CHECKING:
    from tokenloupe.inference.layout import Layout

Config = Mapping[str, Any]
Role = Literal["embedding", "head", "bias", "other"]

_TOKEN_TABLE = re.compile(r"embed_tokens|lm_head|shared_head|word_embeddings|wte")
_OTHER_MODALITIES = re.compile(r"vision|audio|image|speech|codec|vq|talker|depth")
_PROBE_GROWTH = 4096  # past any multiple that an architecture rounds its rows up to


@dataclass(frozen=True)
class TokenTable:
    """A tensor with a row per token. `other` is any further one, such as Gemma's per-layer embeddings."""

    name: str
    role: Role
    axis: int
    rows: int

    def stored(self, checkpoint: Checkpoint) -> np.ndarray:
        """Its values, a row per token."""
        return np.moveaxis(checkpoint.tensors[self.name].array(), self.axis, 0).reshape(self.rows, -1)

    def matrix(self, checkpoint: Checkpoint) -> Matrix:
        return Matrix(self.stored(checkpoint))


@dataclass(frozen=True)
class Resize:
    tables: tuple[TokenTable, ...]  # as they are stored
    rows: Mapping[str, int]  # that each will have
    settings: Mapping[tuple[str, ...], int]  # those of config.json that change, by their path

    def config(self, before: Config) -> dict[str, Any]:
        return _with_settings(before, self.settings)

    def edit(
        self,
        checkpoint: Checkpoint,
        table: TokenTable,
        values: Mapping[int, np.ndarray],
        origins: np.ndarray | None = None,
    ) -> TensorEdit:
        """The table at its new length, with `values` by ID, and padding in its other new rows.

        `origins` gives each ID the old ID whose row it takes, or -1. Without it, rows stay where they are.
        """
        rows = self.rows[table.name]
        order = (
            np.arange(rows)
            if origins is None
            else np.pad(origins, (0, rows - len(origins)), constant_values=-1)
        )
        order[order >= table.rows] = -1
        unset = [i for i in np.flatnonzero(order < 0).tolist() if i not in values]
        padding = dict.fromkeys(unset, _padding_row(table.matrix(checkpoint), table.role)) if unset else {}
        return TensorEdit(rows, padding | dict(values), table.axis, None if origins is None else order)


def _padding_row(matrix: Matrix, role: Role) -> np.ndarray:
    """The mean row is hardly ever written. Zeros would be: many models' logits are all far below zero."""
    # Gemma 3n reads the first row of its per-layer table for the IDs past it, and must go on doing so.
    return matrix.row(0) if role == "other" else matrix.mean(len(matrix))


def layout_of(checkpoint: Checkpoint, config: Config | None = None) -> "Layout | None":
    """Under the checkpoint's own config, or another. It imports transformers, which takes seconds."""
    config = checkpoint.config if config is None else config
    if "model_type" not in config or checkpoint.file_format == "GGUF":
        return None
    from tokenloupe.inference import layout

    return layout.layout_of(config, checkpoint.tensors)


def named_tables(checkpoint: Checkpoint) -> dict[str, TokenTable]:
    """As far as names and shapes tell. Some, such as layers that draft ahead, only other runtimes load."""
    roles, tensors = checkpoint.roles, checkpoint.tensors
    rows = max(tensors[roles.embeddings[0]].shape[:1], default=0) if roles.embeddings else 0
    found: dict[str, Role] = dict.fromkeys(roles.embeddings, "embedding")
    found.update(dict.fromkeys(filter(None, [roles.head]), "head"))
    found.update(dict.fromkeys(roles.biases, "bias"))
    for name, tensor in tensors.items():
        is_text = _TOKEN_TABLE.search(name) and not _OTHER_MODALITIES.search(name)
        if is_text and len(tensor.shape) == 2 and 0.9 * rows < tensor.shape[0] <= rows != tensor.shape[1]:
            found.setdefault(name, "other")
    axes = {name: vocabulary_axis(tensors[name].shape) for name in found if tensors[name].shape}
    return {
        name: TokenTable(name, found[name], axis, tensors[name].shape[axis]) for name, axis in axes.items()
    }


def is_plain(checkpoint: Checkpoint) -> bool:
    """Whether a flat config gives the size of embedding, head and bias, and no other tensor is as long."""
    rows, roles = checkpoint.config.get("vocab_size"), checkpoint.roles
    if not isinstance(rows, int) or checkpoint.text_config is not checkpoint.config:
        return False
    long = {name for name, tensor in checkpoint.tensors.items() if max(tensor.shape, default=0) > rows / 2}
    named = {*roles.embeddings, *roles.biases, *filter(None, [roles.head])}
    return long <= named and all(table.rows == rows for table in named_tables(checkpoint).values())


def token_tables(checkpoint: Checkpoint, config: Config | None = None) -> tuple[TokenTable, ...]:
    """The embedding first. Of the tensors that transformers loads, those that grow with the vocabulary."""
    config, tables = checkpoint.config if config is None else config, named_tables(checkpoint)
    if not (layout := layout_of(checkpoint, config)):
        return tuple(tables.values())
    larger = {path: size + _PROBE_GROWTH for path, size in _sizes(layout.settings).items()}
    if not (grown := layout_of(checkpoint, _with_settings(config, larger))):
        return tuple(tables.values())
    for name, shape in layout.shapes.items():
        stored = checkpoint.tensors[name].shape
        axes = np.flatnonzero(np.not_equal(shape, grown.shapes[name])).tolist()
        role = tables[name].role if name in tables else "head" if name == layout.head else "other"
        if axes and len(stored) == len(shape):
            tables[name] = TokenTable(name, role, axes[0], stored[axes[0]])
        elif role != "embedding":
            tables.pop(name, None)
    return tuple(tables.values())


def plan_resize(
    checkpoint: Checkpoint,
    tokens: int,
    multiple: int = 1,
    config: Config | None = None,
    is_judged: bool = True,
    may_shrink: bool = False,
) -> Resize:
    """Rows for `tokens` IDs, in a `multiple`, as transformers judges. No table shrinks unless it may."""
    config = checkpoint.config if config is None else config
    layout = layout_of(checkpoint, config) if is_judged else None
    tables = token_tables(checkpoint, config) if layout else tuple(named_tables(checkpoint).values())
    embedding, settings = tables[0], layout.settings if layout else config
    declared, sizes = _declared(settings), _sizes(settings)
    # Mllama's embedding has eight rows more than its config says.
    shape = layout.shapes.get(embedding.name) if layout else None
    spare = shape[0] - declared if shape and declared else 0
    size = -(-max(tokens, 0 if may_shrink else embedding.rows - spare) // multiple) * multiple
    follows = {path: may_shrink or old == declared or old < tokens for path, old in sizes.items()}
    changed = {path: size for path, old in sizes.items() if old != size and follows[path]}
    if declared is None and ("vocab_size" in text_config(config) or (config and size != embedding.rows)):
        changed[(*_path_to(config, text_config(config)), "vocab_size")] = size
    built = layout_of(checkpoint, _with_settings(config, changed)) if layout else None

    def rows(table: TokenTable) -> int:
        wanted = built.shapes.get(table.name) if built else None
        return max(0 if may_shrink else table.rows, wanted[table.axis] if wanted else size)

    for table in tables:
        if table.role == "embedding" and rows(table) < tokens:
            cause = f"No setting of its config gives {table.name} more rows."
            raise InputError(checkpoint.name, cause, "Resize it with its publisher's own code.")
    placed = {_stored_path(config, path): value for path, value in changed.items()}
    return Resize(tables, {table.name: rows(table) for table in tables}, placed)


def _declared(settings: Config) -> int | None:
    size = declared_size(settings)
    return size if isinstance(size, int) else None


def _sizes(settings: Config) -> dict[tuple[str, ...], int]:
    """The settings that count the text's tokens, by their path."""
    declared = _declared(settings) or 0

    def within(part: Config, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], int]]:
        for key, value in part.items():
            if _OTHER_MODALITIES.search(str(key)):
                continue
            if isinstance(value, dict):
                yield from within(value, (*path, key))
            elif "vocab_size" in str(key) and isinstance(value, int):
                is_side_table = key.startswith("vocab_size_") and value > declared / 2
                if value == declared or is_side_table:
                    yield (*path, key), value

    return dict(within(settings, ()))


def _path_to(config: Config, part: Config) -> tuple[str, ...]:
    if config is part:
        return ()
    key = next(key for key, value in config.items() if isinstance(value, dict) and text_config(value) is part)
    return key, *_path_to(config[key], part)


def _stored_path(config: Config, path: tuple[str, ...]) -> tuple[str, ...]:
    """Some files are flat where transformers nests them."""
    if len(path) > 1 and isinstance(config.get(path[0]), dict):
        return path[0], *_stored_path(config[path[0]], path[1:])
    return path[-1:]


def _with_settings(config: Config, settings: Mapping[tuple[str, ...], int]) -> dict[str, Any]:
    changed = deepcopy(dict(config))
    for path, value in settings.items():
        *parents, key = _stored_path(config, path)
        part = changed
        for parent in parents:
            part = part[parent]
        part[key] = value
    return changed
