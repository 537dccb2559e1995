"""A small map of a few rows, on which distances roughly follow their cosines."""

import numpy as np

from tokenloupe.core.matrix import unit_rows

Points = list[tuple[float, float]]

_ROUNDS = 100
_SHARPNESS = 3  # how strongly a new row is drawn to its nearest old row rather than to the others


def lay_out(old: np.ndarray, new: np.ndarray) -> tuple[Points, Points]:
    """The old rows by metric scaling, and each new row among those that it resembles.

    A linear projection would spend both axes on the two oddest pieces and heap all the neighbours together.
    """
    old, new = unit_rows(old).astype(np.float64), unit_rows(new).astype(np.float64)
    wanted = _distances(old, old)
    left, values, _ = np.linalg.svd(old - old.mean(axis=0), full_matrices=False)
    places = np.zeros((len(old), 2))
    places[:, : len(values[:2])] = left[:, :2] * values[:2]
    for _ in range(_ROUNDS):  # SMACOF
        ratios = wanted / np.maximum(_distances(places, places), 1e-9)
        np.fill_diagonal(ratios, 0)
        places = (np.diag(ratios.sum(axis=1)) - ratios) @ places / len(places)
    weights = np.maximum(_distances(new, old), 1e-3) ** -_SHARPNESS
    placed = weights @ places / weights.sum(axis=1, keepdims=True)
    return [(x, y) for x, y in places.tolist()], [(x, y) for x, y in placed.tolist()]


def _distances(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.norm(left[:, None] - right[None], axis=-1)
