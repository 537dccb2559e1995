"""What the rows of a matrix are usually like, and how closely one row resembles others."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tokenloupe.core.matrix import Matrix, row_norms, unit_rows

_SAMPLE_ROWS = 1024


class Profile:
    """What an ordinary row of a matrix is like, from an even sample."""

    def __init__(self, matrix: Matrix, stop: int) -> None:
        self.ids = np.unique(np.linspace(0, stop - 1, _SAMPLE_ROWS).astype(np.int64))
        self.rows = matrix.finite_rows(self.ids)
        self.mean = self.rows.mean(axis=0)
        self.norm = float(np.median(row_norms(self.rows)))
        self.spread = float(np.median(row_norms(self.rows - self.mean)))  # the usual distance from the mean


@lru_cache(maxsize=4)
def profile(matrix: Matrix, stop: int | None = None) -> Profile:
    """Of the rows below `stop`, or of all."""
    return Profile(matrix, min(stop or len(matrix), len(matrix)))


def centred_cosines(
    matrix: Matrix, ids: Sequence[int], earlier: Matrix, earlier_ids: Sequence[int]
) -> np.ndarray:
    """The mean-centred cosine of each row with its partner in an earlier matrix: near 1 if it is that row."""
    mean = profile(earlier).mean
    now, before = matrix.finite_rows(ids) - mean, earlier.finite_rows(earlier_ids) - mean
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
