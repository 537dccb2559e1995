"""Scans of whole matrices: which rows are not finite, and which differ between two."""

from collections.abc import Callable

import numpy as np

from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.scan import scan

# The bits of the smallest infinity. A value that is not finite has at least these, apart from its sign.
_INFINITY_BITS = {"bfloat16": 0x7F80, "float16": 0x7C00, "float32": 0x7F800000}


def non_finite_rows(matrix: Matrix) -> np.ndarray:
    stored, infinity = matrix.stored, _INFINITY_BITS.get(matrix.dtype)

    def test(rows: slice) -> np.ndarray:
        if stored is not None and infinity:
            # Two integer maxima clear a block without converting it, one for each sign.
            sign = 1 << (8 * stored.dtype.itemsize - 1)
            if _bits(stored[rows], "i").max() < infinity and _bits(stored[rows]).max() < sign + infinity:
                return np.zeros(rows.stop - rows.start, bool)
        return ~np.isfinite(matrix.take(rows)).all(axis=1)

    return _rows_where(len(matrix), matrix.width, test, "Looking for NaN")


def differing_rows(left: Matrix, right: Matrix) -> np.ndarray:
    """Among the rows that both have. Rounding to a coarser type is no difference."""
    same_type = left.dtype == right.dtype

    def test(rows: slice) -> np.ndarray:
        if same_type and left.stored is not None and right.stored is not None:
            return (_bits(left.stored[rows]) != _bits(right.stored[rows])).any(axis=1)
        a, b = left.take(rows), right.take(rows)
        return row_norms(a - b) > (0 if same_type else 0.004) * row_norms(a)

    return _rows_where(min(len(left), len(right)), left.width, test, "Comparing rows")


def _rows_where(rows: int, width: int, test: Callable[[slice], np.ndarray], message: str) -> np.ndarray:
    return np.flatnonzero(np.concatenate([np.zeros(0, bool), *scan(rows, width, test, message)]))


def _bits(block: np.ndarray, kind: str = "u") -> np.ndarray:
    return np.ascontiguousarray(block).view(f"{kind}{block.dtype.itemsize}")
