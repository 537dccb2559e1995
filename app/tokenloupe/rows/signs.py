"""The signs that a row never learnt anything: it is near zero, at the mean, a twin of another, or noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Literal

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.fit import looks_trained
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows
from tokenloupe.core.scan import block_slices, scan
from tokenloupe.rows.statistics import Profile, above_chance, best_match, profile

USUAL_DEVIATION = 0.02  # of the noise that most architectures start rows from
# Shares of the usual distance between a row and the mean row. Trained rows lie over 0.15 from any other.
NEAR = 0.06
_NEAR_ZERO = 0.03  # of the usual norm
_CHANCE = 5.6  # noise passes this with one row in a hundred million
NARROW = 128  # with fewer values than this, chance makes close neighbours too
_WIDE = 384  # below this, a trained token that has no relatives can pass for noise
_SKETCH_COLUMNS = 36
_BANDS = 4
_BUCKET_ROWS = 256
_MOST_CONFIRMED = 256  # rows of noise that are held against the whole matrix


@dataclass(frozen=True)
class Sign:
    """Why a row counts as untrained. `distance` is in usual distances between rows and their mean."""

    kind: Literal["zero", "mean", "twin", "noise", "padding", "low"]
    distance: float | None = None
    twin: int | None = None


def find_signs(
    matrix: Matrix, ids: Sequence[int], ordinary: int, new: Sequence[int], deviation: float = USUAL_DEVIATION
) -> dict[int, Sign]:
    """Those of `ids` that show a sign. The first `ordinary` rows tell what a trained one is like.

    `new` are those of `ids` that may have been added after pre-training. Only they are tested for noise,
    whose `deviation` the architecture sets. Any other row is a twin only of an earlier one: an original is
    not made untrained by its copy.
    """
    usual = profile(matrix, ordinary)
    if not ids:
        return {}
    is_flat = not usual.norm or usual.spread < 1e-4 * usual.norm  # most rows are one and the same

    def near_zero_or_mean(part: slice) -> dict[int, Sign]:
        rows, own = matrix.rows(ids[part]), ids[part]
        if is_flat:
            same = np.isclose(rows, usual.rows[len(usual.rows) // 2]).all(axis=1)
            return {own[at]: Sign("mean" if usual.norm else "zero", 0.0) for at in np.flatnonzero(same)}
        norms, from_mean = row_norms(rows), row_norms(rows - usual.mean)
        is_zero = (norms < _NEAR_ZERO * usual.norm) & (norms < from_mean / 2)
        is_mean = from_mean < 1.25 * NEAR * usual.spread  # the mean is that of a sample
        at_mean = {
            own[at]: Sign("mean", float(from_mean[at]) / usual.spread) for at in np.flatnonzero(is_mean)
        }
        return at_mean | {
            own[at]: Sign("zero", float(norms[at]) / usual.norm) for at in np.flatnonzero(is_zero)
        }

    found = {i: sign for part in scan(len(ids), matrix.width, near_zero_or_mean) for i, sign in part.items()}
    if is_flat:
        return found
    found |= _twins(matrix, [item for item in ids if item not in found], new, usual)
    suspects = [item for item in new if item not in found]
    return found | dict.fromkeys(_noise(matrix, suspects, ordinary, deviation), Sign("noise"))


def _twins(matrix: Matrix, ids: list[int], new: Sequence[int], usual: Profile) -> dict[int, Sign]:
    """A few columns find each row's likely twin, and the whole rows confirm it."""
    if not ids or matrix.width < 8:
        return {}
    columns = slice(0, _SKETCH_COLUMNS)
    if matrix.stored is not None:
        sketch = matrix.widen(matrix.stored[:, columns])
    else:
        sketch = np.concatenate(scan(*matrix.shape, lambda part: matrix.take(part)[:, columns].copy()))
    sketch = np.nan_to_num(sketch - usual.mean[columns], copy=False, nan=1e9, posinf=1e9, neginf=1e9)
    queries, halves = np.array(ids), np.vecdot(sketch, sketch) / 2
    limits = np.where(np.isin(queries, new), len(matrix), queries)
    best, partner = np.full(len(ids), -np.inf), np.zeros(len(ids), dtype=np.int64)
    for asked, members in _buckets(sketch, queries):
        progress.check_cancelled()
        pool, pool_halves = sketch[members].T, halves[members]
        for part in (asked[block] for block in block_slices(len(asked), len(members))):
            scores = sketch[queries[part]] @ pool - pool_halves
            scores[members >= limits[part, None]] = -np.inf
            scores[np.arange(len(part)), np.searchsorted(members, queries[part])] = -np.inf
            places = scores.argmax(axis=1)
            highest = scores[np.arange(len(part)), places]
            better = highest > best[part]
            best[part[better]] = highest[better]
            partner[part[better]] = members[places[better]]
    usual_square = float(np.median(halves[usual.ids]))
    close = np.flatnonzero(halves[queries] - best < (4 * NEAR) ** 2 * usual_square)
    found = {}
    for part in (close[block] for block in block_slices(len(close), matrix.width)):
        distances = row_norms(matrix.rows(queries[part]) - matrix.rows(partner[part])) / usual.spread
        for place, distance in zip(part.tolist(), distances.tolist(), strict=True):
            if distance < NEAR:
                found[ids[place]] = Sign("twin", distance, int(partner[place]))
    return found


def _buckets(sketch: np.ndarray, queries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Group rows by the signs of a few columns. Yields each group's indices into `queries`, and its IDs."""
    bits = int(np.clip(np.log2(len(sketch) / _BUCKET_ROWS), 1, sketch.shape[1] // _BANDS))
    for band in range(_BANDS):
        codes = (sketch[:, band * bits : (band + 1) * bits] > 0) @ (1 << np.arange(bits))
        asked = codes[queries]
        for code in np.unique(asked):
            yield np.flatnonzero(asked == code), np.flatnonzero(codes == code)


def noise_at_the_end(matrix: Matrix, ordinary: int, deviation: float) -> int:
    """An ID at or before the first of the noise rows that a resize left at the vocabulary's end.

    Returns `ordinary` if there are none.
    """
    start, step = ordinary, 1
    while start > ordinary // 2:
        ids = list(range(max(0, start - step), start))
        if len(_noise(matrix, ids, ordinary, deviation)) < len(ids) / 2:
            return start if start == ordinary else ids[0]
        start, step = ids[0], 4 * step
    return start


def _looks_like_noise(
    matrix: Matrix, ids: list[int], usual: Profile, deviation: float, about_mean: bool
) -> np.ndarray:
    """A mask of the rows whose values are bell-shaped, and which resemble no row of the sample."""
    if matrix.width < NARROW:
        return np.zeros(len(ids), bool)
    rows, centre = matrix.finite_rows(ids), usual.mean * about_mean
    centred, sample = rows - centre, usual.rows - centre
    with np.errstate(all="ignore"):
        # Noise around the mean is usually drawn with each column's own deviation.
        squares = (centred / usual.rows.std(axis=0) if about_mean else centred) ** 2
        kurtosis = (squares**2).mean(axis=1) / squares.mean(axis=1) ** 2 - 3
    cosines = unit_rows(centred) @ sample.T / np.maximum(row_norms(sample), 1e-30)
    cosines[np.equal.outer(ids, usual.ids)] = 0
    is_alone = above_chance(cosines.max(axis=1), matrix.width) < _CHANCE
    plausible = is_alone & (np.abs(kurtosis) < 4 * np.sqrt(24 / matrix.width))
    if matrix.width < _WIDE:
        plausible &= np.abs(rows.std(axis=1) / deviation - 1) < 0.2
    if about_mean:  # a small step from the mean is the start of learning
        plausible &= row_norms(centred) > 0.7 * usual.spread
    return plausible


def _noise(matrix: Matrix, ids: list[int], ordinary: int, deviation: float) -> set[int]:
    """Rows that look like noise, around zero or around the mean, and resemble no row of the whole matrix.

    Of many rows a sample is held against the matrix, and all count if nearly all of the sample does.
    """
    usual, found = profile(matrix, ordinary), set[int]()
    ordinary = min(ordinary, len(matrix))
    for about_mean in (False, True):
        suspects: list[int] = []
        left = [item for item in ids if item not in found]
        for part in (left[block] for block in block_slices(len(left), max(matrix.width, len(usual.ids)))):
            suspects += compress(part, _looks_like_noise(matrix, part, usual, deviation, about_mean))
        if not suspects:
            continue
        if not looks_trained(matrix, 0, ordinary):
            return set()
        tried, centre = suspects[:: len(suspects) // _MOST_CONFIRMED + 1], usual.mean * about_mean
        is_alone = best_match(matrix, matrix.finite_rows(tried) - centre, tried, centre) < _CHANCE
        is_sampled = len(tried) < len(suspects)
        found.update(suspects if is_sampled and is_alone.mean() > 0.95 else compress(tried, is_alone))
    # In a matrix that was never pre-trained, every row is noise.
    return found if found and knows_words(matrix, 0, ordinary) else set()


@lru_cache(maxsize=4)
def knows_words(matrix: Matrix, start: int, stop: int) -> bool:
    """Whether rows in a range have closer relatives than scrambled copies do, as after pre-training.

    A few steps on random weights move all rows along a few shared directions, so those are taken out.
    """
    usual = profile(matrix)
    ids = np.unique(np.linspace(start, stop - 1, 64).astype(np.int64))
    rows, sample = matrix.finite_rows(ids) - usual.mean, usual.rows[::4] - usual.mean
    if np.median(row_norms(rows - np.roll(rows, 1, axis=0))) <= 3 * NEAR * usual.spread:
        return False  # copies of one row are close relatives too
    shared = np.linalg.svd(sample, full_matrices=False)[2][: min(4, matrix.width // 8)]
    shared = np.linalg.qr(np.vstack([shared, usual.mean]).T)[0].T  # noise lies at minus the mean
    queries = np.concatenate(
        [rows, rows * np.random.default_rng(0).choice(np.array([-1, 1], np.float32), rows.shape)]
    )
    real, scrambled = np.split(
        best_match(matrix, queries - queries @ shared.T @ shared, [*ids, *ids], usual.mean), 2
    )
    return bool(np.median(real) - np.median(scrambled) > 0.25)
