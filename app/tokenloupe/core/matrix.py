"""A matrix with one row per token, usually mapped straight from a checkpoint's file."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.scan import block_slices, scan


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
        return self.widen(self.stored[rows])

    def widen(self, values: np.ndarray) -> np.ndarray:
        """A part of `stored` as float32."""
        return values.astype(np.float32)

    def narrow(self, values: np.ndarray) -> np.ndarray:
        """float32 values in the form of `stored`, give or take rounding."""
        assert self.stored is not None
        return np.ascontiguousarray(values, dtype=self.stored.dtype)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def width(self) -> int:
        return self.shape[1]

    def rows(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        return self.take(np.asarray(ids, dtype=np.int64))

    def row(self, token_id: int) -> np.ndarray:
        return self.rows([token_id])[0]

    def finite_rows(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """With zeros in place of NaN and infinity."""
        rows = self.rows(ids)
        return rows if np.isfinite(rows).all() else np.nan_to_num(rows, posinf=0, neginf=0)

    def mean(self, stop: int) -> np.ndarray:
        """Of the first `stop` rows. What is not finite counts as zero."""

        def total(part: slice) -> np.ndarray:
            return np.nan_to_num(self.take(part), copy=False, posinf=0, neginf=0).sum(axis=0, dtype=float)

        return (np.sum(scan(min(stop, len(self)), self.width, total), axis=0) / stop).astype(np.float32)

    def blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """The first ID and float32 rows of each block, for work that needs them in order."""
        for part in block_slices(*self.shape):
            progress.check_cancelled()
            yield part.start, self.take(part)

    @property
    def knows_norms(self) -> bool:
        return "norms" in vars(self)

    @cached_property
    def norms(self) -> np.ndarray:
        return np.concatenate(scan(*self.shape, lambda part: row_norms(self.take(part))))


class Bfloat16Matrix(Matrix):
    """Stored as uint16, the upper half of a float32. Importing a bfloat16 dtype for numpy takes a second."""

    @property
    def dtype(self) -> str:
        return "bfloat16"

    def widen(self, values: np.ndarray) -> np.ndarray:
        return np.left_shift(values, 16, dtype=np.uint32, order="C").view(np.float32)

    def narrow(self, values: np.ndarray) -> np.ndarray:
        return (np.ascontiguousarray(values).view(np.uint32) >> 16).astype(np.uint16)


def row_norms(rows: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.sqrt(np.vecdot(rows, rows))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length one; zero and non-finite rows become zero."""
    norms = row_norms(rows)[..., None]
    return np.divide(rows, norms, out=np.zeros_like(rows), where=np.isfinite(norms) & (norms > 0))
