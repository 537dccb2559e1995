"""Fast questions about the rows of a big matrix: which are not finite, which differ, which never learnt."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows

_BLOCK_VALUES = 1 << 19
_BLOCKS_PER_TASK = 32
_SAMPLE_ROWS = 1024
# The bits of the smallest infinity. A value that is not finite has at least these, apart from its sign.
_INFINITY_BITS = {"bfloat16": 0x7F80, "float16": 0x7C00, "float32": 0x7F800000}


def _scan(rows: int, width: int, test: Callable[[slice], np.ndarray | None], message: str) -> np.ndarray:
    """The rows for which `test` is true; it may answer None for a whole block. Runs on all cores."""
    step = max(1, _BLOCK_VALUES // max(1, width))

    def task(start: int) -> list[np.ndarray]:
        firsts = range(start, min(rows, start + step * _BLOCKS_PER_TASK), step)
        hits = ((first, test(slice(first, min(rows, first + step)))) for first in firsts)
        return [first + np.flatnonzero(hit) for first, hit in hits if hit is not None]

    starts = range(0, rows, step * _BLOCKS_PER_TASK)
    found = [np.empty(0, dtype=np.int64)]
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        for start, part in zip(starts, pool.map(task, starts), strict=True):
            progress.report(message, start, rows)
            found += part
    finally:
        pool.shutdown(cancel_futures=True)
    return np.concatenate(found)


def _bits(block: np.ndarray, kind: str = "u") -> np.ndarray:
    return np.ascontiguousarray(block).view(f"{kind}{block.dtype.itemsize}")


def non_finite_rows(matrix: Matrix) -> np.ndarray:
    stored, infinity = matrix.stored, _INFINITY_BITS.get(matrix.dtype)

    def test(rows: slice) -> np.ndarray | None:
        if stored is not None and infinity:
            # Two integer maxima clear a block without converting it, one for each sign.
            sign = 1 << (8 * stored.dtype.itemsize - 1)
            if _bits(stored[rows], "i").max() < infinity and _bits(stored[rows]).max() < sign + infinity:
                return None
        with np.errstate(all="ignore"):
            return ~np.isfinite(matrix.take(rows)).all(axis=1)

    return _scan(len(matrix), matrix.width, test, "Looking for NaN")


def differing_rows(left: Matrix, right: Matrix) -> np.ndarray:
    """Among the rows that both have. Rounding to a coarser type is no difference."""
    same_type = left.dtype == right.dtype

    def test(rows: slice) -> np.ndarray | None:
        if same_type and left.stored is not None and right.stored is not None:
            return (_bits(left.stored[rows]) != _bits(right.stored[rows])).any(axis=1)
        a, b = left.take(rows), right.take(rows)
        with np.errstate(all="ignore"):
            return row_norms(a - b) > (0 if same_type else 0.004) * row_norms(a)

    return _scan(min(len(left), len(right)), left.width, test, "Comparing rows")


class Profile:
    """What an ordinary row of a matrix is like, from an even sample."""

    def __init__(self, matrix: Matrix, stop: int) -> None:
        self.ids = np.unique(np.linspace(0, stop - 1, _SAMPLE_ROWS).astype(np.int64))
        self.rows = finite_rows(matrix, self.ids)
        self.mean = self.rows.mean(axis=0)
        self.norm = float(np.median(row_norms(self.rows)))
        self.spread = float(np.median(row_norms(self.rows - self.mean)))  # the usual distance from the mean


@lru_cache(maxsize=4)
def profile(matrix: Matrix, stop: int | None = None) -> Profile:
    return Profile(matrix, min(stop or len(matrix), len(matrix)))


def finite_rows(matrix: Matrix, ids: Sequence[int] | np.ndarray) -> np.ndarray:
    rows = matrix.rows(ids)
    return rows if np.isfinite(rows).all() else np.nan_to_num(rows, posinf=0, neginf=0)


def likeness(matrix: Matrix, ids: Sequence[int], earlier: Matrix, earlier_ids: Sequence[int]) -> np.ndarray:
    """The mean-centred cosine of each row with its partner in an earlier matrix: near 1 if it is that row."""
    mean = profile(earlier).mean
    now, before = finite_rows(matrix, ids) - mean, finite_rows(earlier, earlier_ids) - mean
    return np.vecdot(unit_rows(now), unit_rows(before))


def best_match(matrix: Matrix, queries: np.ndarray, own: Sequence[int], centre: np.ndarray) -> np.ndarray:
    """How far each query's best cosine with another row lies above chance, in standard deviations."""
    units, own_ids = unit_rows(queries), np.asarray(own)
    best = np.full(len(queries), -1.0, dtype=np.float32)
    for first, block in matrix.blocks():
        block -= centre
        with np.errstate(all="ignore"):
            cosines = np.nan_to_num(units @ block.T / row_norms(block), posinf=0, neginf=0)
        inside = np.flatnonzero((own_ids >= first) & (own_ids < first + len(block)))
        cosines[inside, own_ids[inside] - first] = -1
        best = np.maximum(best, cosines.max(axis=1))
    return above_chance(best, matrix.width)


def above_chance(cosines: np.ndarray, width: int) -> np.ndarray:
    """Fisher's transform: standard normal when one of the two rows is noise."""
    return np.arctanh(np.clip(cosines, -0.999, 0.999)) * np.sqrt(max(1, width - 2))
