"""How little a row was used in training, by the indicators of Land and Bartolo (2024). Lower is less."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.matrix import row_norms, unit_rows
from tokenloupe.core.reach import NEVER_IN_UTF8, unreachable
from tokenloupe.core.scan import scan
from tokenloupe.core.tokenizer import Tokenizer

Method = Literal["unused-direction", "mean-direction", "input-norm"]

_MIN_UNUSED = 3
_SAMPLE_ROWS = 4096
# A score is low within this share of the way from an unused row's score to the median score.
_LOW_WITHIN = 0.4


class RowScores:
    """The score of each row of the embedding in `values`, and the `threshold` below which it is low."""

    def __init__(
        self, checkpoint: Checkpoint, tokenizer: Tokenizer, spare_markers: Callable[[], list[int]]
    ) -> None:
        self._matrix = matrix = checkpoint.embedding
        # A checkpoint saved without its head was nearly always trained with a tied one.
        is_untied = checkpoint.has_head and not checkpoint.tied
        self.unused = self._with_direction(_never_used(tokenizer, len(matrix)))
        for more in (lambda: np.flatnonzero(unreachable(tokenizer)), spare_markers):
            if len(self.unused) < _MIN_UNUSED and not is_untied:
                self.unused = self._with_direction(np.union1d(self.unused, more()).astype(np.int64))
        has_unused = len(self.unused) >= _MIN_UNUSED
        self.method: Method = (
            "input-norm" if is_untied else "unused-direction" if has_unused else "mean-direction"
        )
        self.values = self._scores(self.unused if has_unused else _spread(np.arange(len(matrix))))
        self.is_ordinary = _ordinary(tokenizer, len(matrix))
        usual = self.values[self.is_ordinary & np.isfinite(self.values)]
        self.median = float(np.median(usual)) if len(usual) else 0.0
        floor = float(np.median(self.values[self.unused])) if has_unused else 0.0
        # Unused rows that score much like the rest, as fresh noise does, mark no boundary.
        floor = floor if floor < self.median / 2 else 0.0
        self.threshold = floor + (self.median - floor) * _LOW_WITHIN

    def _scores(self, reference: np.ndarray) -> np.ndarray:
        matrix = self._matrix
        if self.method == "input-norm":
            return matrix.norms
        direction = unit_rows(matrix.finite_rows(reference).mean(axis=0))

        def distances(part: slice) -> np.ndarray:
            rows = matrix.take(part)
            norms = row_norms(rows)
            # A row of zeros has no direction, and is as untrained as a row can be.
            return np.where(norms == 0, 0, np.maximum(0, 1 - np.vecdot(rows, direction) / norms))

        return np.concatenate(scan(*matrix.shape, distances, "Scoring rows"))

    def _with_direction(self, ids: np.ndarray) -> np.ndarray:
        ids = _spread(ids[ids < len(self._matrix)])
        norms = row_norms(self._matrix.rows(ids))
        return ids[np.isfinite(norms) & (norms > 0)]


def _never_used(tokenizer: Tokenizer, rows: int) -> np.ndarray:
    """The bytes that UTF-8 never has, and the padding rows."""
    has_bytes = tokenizer.spelling.byte_level or tokenizer.spelling.byte_fallback
    byte_ids = [tokenizer.id_of_bytes(bytes([byte])) for byte in sorted(NEVER_IN_UTF8)] if has_bytes else []
    return np.array([*(i for i in byte_ids if i is not None), *range(tokenizer.size, rows)], np.int64)


def _ordinary(tokenizer: Tokenizer, rows: int) -> np.ndarray:
    """A mask without padding rows, special tokens and single bytes."""
    mask = np.zeros(max(rows, tokenizer.size), dtype=bool)
    mask[: tokenizer.size] = [raw is not None and len(raw) > 1 for raw in tokenizer.all_bytes]
    mask[list(tokenizer.special_ids)] = False
    return mask[:rows]


def _spread(ids: np.ndarray) -> np.ndarray:
    return ids[:: len(ids) // _SAMPLE_ROWS + 1]
