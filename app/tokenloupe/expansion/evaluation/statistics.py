"""Intervals for ratios of totals, by resampling documents."""

import numpy as np

from tokenloupe.expansion.evaluation.results import Interval, RelativeChange

_RESAMPLES = 1000
_FEWEST_DOCUMENTS = 5


def ratio_interval(top: np.ndarray, bottom: np.ndarray, seed: int) -> Interval | None:
    top, bottom = top[bottom > 0], bottom[bottom > 0]
    if len(top) < _FEWEST_DOCUMENTS:
        return None
    draw = np.random.default_rng(seed)
    picks = (draw.integers(len(top), size=len(top)) for _ in range(_RESAMPLES))
    low, high = np.quantile([top[pick].sum() / bottom[pick].sum() for pick in picks], [0.025, 0.975])
    return float(low), float(high)


def paired_change(after: np.ndarray, before: np.ndarray, seed: int) -> RelativeChange:
    """Both models read the same documents, so the interval is far narrower than either's own."""
    return RelativeChange(float(after.sum() / before.sum() - 1), ratio_interval(after - before, before, seed))
