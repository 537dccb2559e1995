"""The rows that a model really uses once an adapter is on it, computed only for the rows asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.matrix import Matrix, row_norms


@dataclass(frozen=True)
class LayerChange:
    """What an adapter holds for the embedding or for the head."""

    module: str = ""  # empty when it holds nothing
    trained_copy: Tensor | None = None  # from `modules_to_save`
    saved_base: Tensor | None = None  # the base's own matrix, saved along, usually after a resize
    bias: Tensor | None = None
    lora_a: Tensor | None = None
    lora_b: Tensor | None = None
    lora_bias: Tensor | None = None
    scaling: float = 1.0
    magnitude: Tensor | None = None  # DoRA
    is_lookup: bool = False  # an embedding's LoRA has the vocabulary along A; a linear layer's, along B
    token_ids: tuple[int, ...] = ()  # trainable tokens
    token_rows: Tensor | None = None

    @property
    def lora_rows(self) -> int | None:
        """The length of the LoRA's vocabulary axis."""
        if self.lora_a is None or self.lora_b is None:
            return None
        return self.lora_a.shape[1] if self.is_lookup else self.lora_b.shape[0]

    @property
    def alters_rows(self) -> bool:
        return self.lora_rows is not None or self.token_rows is not None

    @property
    def trains(self) -> bool:
        """Saved is not trained: `saved_base` alone does not count."""
        return self.alters_rows or self.trained_copy is not None


class EffectiveTensor(Tensor):
    def __init__(self, base: Tensor, change: LayerChange) -> None:
        self.base = base
        self.change = change
        self.dtype = base.dtype
        # Trainable tokens are whole rows, so they are known even past the end of the base.
        self.shape = max(base.shape[0], max(change.token_ids, default=-1) + 1), base.shape[1]

    @property
    def is_local(self) -> bool:
        parts = (self.base, self.change.lora_a, self.change.lora_b, self.change.token_rows)
        return all(part.is_local for part in parts if part)

    def matrix(self) -> Matrix:
        return _EffectiveMatrix(self)

    def array(self) -> np.ndarray:
        return self.matrix().take(slice(None))


class _EffectiveMatrix(Matrix):
    def __init__(self, tensor: EffectiveTensor) -> None:
        self.stored = None
        self._tensor = tensor
        self._base = tensor.base.matrix()
        change = self._change = tensor.change
        self._factors: tuple[Matrix, np.ndarray] | None = None
        if change.lora_a and change.lora_b:
            a, b = change.lora_a.array(), change.lora_b.array()
            per_token, shared = (a.T, b.T) if change.is_lookup else (b, a)
            self._factors = Matrix(per_token), shared.astype(np.float32) * np.float32(change.scaling)
        self._magnitude = change.magnitude.array().astype(np.float32).ravel() if change.magnitude else None
        self._token_rows = change.token_rows.matrix() if change.token_rows else None
        self._token_slots = np.full(len(self), -1)
        self._token_slots[list(change.token_ids)] = np.arange(len(change.token_ids))

    @property
    def shape(self) -> tuple[int, int]:
        return self._tensor.shape[0], self._tensor.shape[1]

    @property
    def dtype(self) -> str:
        return self._tensor.dtype

    @cached_property
    def _ids(self) -> np.ndarray:
        return np.arange(len(self))

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        ids = self._ids[rows]
        with np.errstate(all="ignore"):
            values = self._with_lora(ids)
            if self._magnitude is not None and self._change.is_lookup:
                values *= self._magnitude / self._column_norms
            elif self._magnitude is not None:
                known = ids < len(self._magnitude)
                values[known] *= (self._magnitude[ids[known]] / row_norms(values[known]))[:, None]
        if self._token_rows is not None:
            slots = self._token_slots[ids]
            values[slots >= 0] = self._token_rows.rows(slots[slots >= 0])
        return values

    def _with_lora(self, ids: np.ndarray) -> np.ndarray:
        values = _rows_or_zeros(self._base, ids)
        if self._factors:
            values += _rows_or_zeros(self._factors[0], ids) @ self._factors[1]
        return values

    @cached_property
    def _column_norms(self) -> np.ndarray:
        """DoRA scales an embedding by column, which takes one pass over all the rows."""
        squares = np.zeros(self.width)
        for first, block in self._base.blocks():
            values = self._with_lora(np.arange(first, first + len(block)))
            squares += np.square(values).sum(axis=0, dtype=np.float64)
        return np.sqrt(squares).astype(np.float32)


def _rows_or_zeros(matrix: Matrix, ids: np.ndarray) -> np.ndarray:
    known = ids < len(matrix)
    if known.all():
        return matrix.rows(ids)
    values = np.zeros((len(ids), matrix.width), np.float32)
    values[known] = matrix.rows(ids[known])
    return values


class EffectiveBias(Tensor):
    """A head's bias with that of its LoRA added."""

    def __init__(self, base: Tensor | None, lora_bias: Tensor, scaling: float) -> None:
        self.shape = lora_bias.shape
        self.dtype = "float32"
        self._base = base
        self._lora_bias = lora_bias
        self._scaling = scaling

    def array(self) -> np.ndarray:
        added = self._lora_bias.array().astype(np.float32) * np.float32(self._scaling)
        if self._base is None or self._base.shape != self.shape:
            return added
        return added + self._base.array().astype(np.float32)
