"""A matrix with one row per token, usually mapped straight from a checkpoint's file."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tokenloupe.core import progress

# Small enough that a converted block stays in the processor's cache.
_BLOCK_VALUES = 1 << 18


class Matrix:
    """Rows in their stored dtype. Subclasses that compute rows override `shape`, `dtype` and `take`."""

    def __init__(self, stored: np.ndarray) -> None:
        self.stored: np.ndarray | None = stored  # None when the rows exist only through `take`

    @property
    def shape(self) -> tuple[int, int]:
        assert self.stored is not None
        return self.stored.shape[0], self.stored.shape[1]

    @property
    def dtype(self) -> str:
        assert self.stored is not None
        return self.stored.dtype.name

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        """A fresh float32 copy of the rows."""
        assert self.stored is not None
        return self.stored[rows].astype(np.float32)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return self.shape[1]

    def rows(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        return self.take(np.asarray(ids, dtype=np.int64))

    def row(self, token_id: int) -> np.ndarray:
        return self.rows([token_id])[0]

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, np.ndarray]]:
        """The first ID and float32 rows of each block: the way to scan a matrix in little memory."""
        stop = len(self) if stop is None else min(stop, len(self))
        step = max(1, _BLOCK_VALUES // max(1, self.width))
        for first in range(start, stop, step):
            progress.check_cancelled()
            yield first, self.take(slice(first, min(first + step, stop)))

    @property
    def knows_norms(self) -> bool:
        return "norms" in vars(self)

    @cached_property
    def norms(self) -> np.ndarray:
        norms = np.empty(len(self), dtype=np.float32)
        for first, block in self.blocks():
            norms[first : first + len(block)] = row_norms(block)
        return norms


def row_norms(rows: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.sqrt(np.vecdot(rows, rows))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length one; zero and non-finite rows become zero."""
    norms = row_norms(rows)[..., None]
    return np.divide(rows, norms, out=np.zeros_like(rows), where=np.isfinite(norms) & (norms > 0))
