"""Telling a row that never learnt anything: it is near zero, at the mean, a twin of another, or noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.checks.rows import Profile, above_chance, best_match, finite_rows, profile
from tokenloupe.core.fit import looks_trained
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows

# Shares of the usual distance between a row and the mean row. Trained rows lie over 0.15 from any other.
NEAR = 0.06
_NEAR_ZERO = 0.03  # of the usual norm
_CHANCE = 5.6  # noise passes this with one row in a hundred million
NARROW = 128  # with fewer values than this, chance makes close neighbours too
_WIDE = 384  # below this, a trained token that has no relatives can pass for noise
_SKETCH_COLUMNS = 36
_SIGN_BITS = 6
_FEW = 256
_MOST_NOISE_TESTS = 256


@dataclass(frozen=True)
class Blank:
    """Why a row counts as untrained. `distance` is in usual distances between rows and their mean."""

    sign: Literal["zero", "mean", "twin", "noise", "padding"]
    distance: float | None = None
    twin: int | None = None


def blank_rows(
    matrix: Matrix, ids: Sequence[int], ordinary: int, may_be_noise: Sequence[int], deviation: float = 0.02
) -> dict[int, Blank]:
    """Which of `ids` are untrained. The first `ordinary` rows show what a trained one is like.

    `deviation` is that of the noise which the architecture starts rows from.
    """
    usual = profile(matrix, ordinary)
    if not ids:
        return {}
    if not usual.norm or usual.spread < 1e-4 * usual.norm:  # most rows are one and the same
        same = np.isclose(matrix.rows(ids[:1024]), usual.rows[len(usual.rows) // 2])
        blank = Blank("mean" if usual.norm else "zero", 0.0)
        return {item: blank for item, holds in zip(ids, same, strict=False) if holds.all()}
    found: dict[int, Blank] = {}
    for first in range(0, len(ids), 1024):
        part = ids[first : first + 1024]
        rows = matrix.rows(part)
        norms, from_mean = row_norms(rows), row_norms(rows - usual.mean) / usual.spread
        for token_id, norm, distance in zip(part, norms.tolist(), from_mean.tolist(), strict=True):
            if norm < _NEAR_ZERO * usual.norm and norm < distance * usual.spread / 2:
                found[token_id] = Blank("zero", norm / usual.norm)
            elif distance < NEAR * 1.25:  # the mean is that of a sample
                found[token_id] = Blank("mean", distance)
    found |= _twins(matrix, [item for item in ids if item not in found], usual)
    suspects = [item for item in may_be_noise if item not in found]
    return found | dict.fromkeys(_noise(matrix, suspects, usual, ordinary, deviation), Blank("noise"))


def _twins(matrix: Matrix, ids: list[int], usual: Profile) -> dict[int, Blank]:
    """A few columns find each row's likely twin, and the whole rows confirm it."""
    if not ids or matrix.width < 8:
        return {}
    columns = slice(0, _SKETCH_COLUMNS)
    if matrix.stored is not None:
        sketch = matrix.widen(matrix.stored[:, columns])
    else:
        sketch = np.concatenate([block[:, columns] for _, block in matrix.blocks()])
    sketch = np.nan_to_num(sketch - usual.mean[columns], copy=False, nan=1e9, posinf=1e9, neginf=1e9)
    queries, halves = np.array(ids), np.vecdot(sketch, sketch) / 2
    best, partner = np.full(len(ids), -np.inf), np.zeros(len(ids), dtype=np.int64)
    for asked, members in _buckets(sketch, queries):
        pool, pool_halves = sketch[members].T, halves[members]
        for first in range(0, len(asked), 64):
            part = asked[first : first + 64]
            scores = sketch[queries[part]] @ pool - pool_halves
            scores[np.arange(len(part)), np.searchsorted(members, queries[part])] = -np.inf
            better = scores.max(axis=1) > best[part]
            best[part[better]] = scores.max(axis=1)[better]
            partner[part[better]] = members[scores.argmax(axis=1)[better]]
    usual_square = float(np.median(halves[usual.ids]))
    close = np.flatnonzero(halves[queries] - best < (4 * NEAR) ** 2 * usual_square)
    distances = row_norms(matrix.rows(queries[close]) - matrix.rows(partner[close])) / usual.spread
    return {
        ids[place]: Blank("twin", distance, int(partner[place]))
        for place, distance in zip(close.tolist(), distances.tolist(), strict=True)
        if distance < NEAR
    }


def _buckets(sketch: np.ndarray, queries: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Places among the queries, with the rows to search. For many queries: only rows with the same signs."""
    if len(queries) <= _FEW or sketch.shape[1] < 3 * _SIGN_BITS:
        return [(np.arange(len(queries)), np.arange(len(sketch)))]
    buckets = []
    for band in range(3):
        codes = (sketch[:, band * _SIGN_BITS : (band + 1) * _SIGN_BITS] > 0) @ (1 << np.arange(_SIGN_BITS))
        asked = codes[queries]
        buckets += [
            (np.flatnonzero(asked == code), np.flatnonzero(codes == code)) for code in np.unique(asked)
        ]
    return buckets


def _noise(matrix: Matrix, ids: list[int], usual: Profile, ordinary: int, deviation: float) -> list[int]:
    """Rows whose values are bell-shaped and which resemble no other row, around zero or around the mean."""
    ids = ids[:_MOST_NOISE_TESTS]
    if not ids or matrix.width < NARROW:
        return []
    rows, found = finite_rows(matrix, ids), set()
    for centre in (np.zeros_like(usual.mean), usual.mean):
        centred = rows - centre
        with np.errstate(all="ignore"):
            # Noise around the mean is usually drawn with each column's own deviation.
            squares = (centred / usual.rows.std(axis=0) if centre.any() else centred) ** 2
            kurtosis = (squares**2).mean(axis=1) / squares.mean(axis=1) ** 2 - 3
        sample = usual.rows - centre
        cosines = unit_rows(centred) @ sample.T / np.maximum(row_norms(sample), 1e-30)
        cosines[np.equal.outer(ids, usual.ids)] = 0
        scores = above_chance(cosines, matrix.width)
        plausible = (np.abs(kurtosis) < 4 * np.sqrt(24 / matrix.width)) & (scores.max(axis=1) < _CHANCE)
        if matrix.width < _WIDE:
            plausible &= np.abs(rows.std(axis=1) / deviation - 1) < 0.2
        if centre.any():  # a small step from the mean is the start of learning
            plausible &= row_norms(centred) > 0.7 * usual.spread
        if suspects := [
            item for item, holds in zip(ids, plausible, strict=True) if holds and item not in found
        ]:
            if not looks_trained(matrix, 0, min(ordinary, len(matrix))):
                return []
            best = best_match(matrix, centred[[ids.index(item) for item in suspects]], suspects, centre)
            found |= {item for item, score in zip(suspects, best, strict=True) if score < _CHANCE}
    # In a matrix that was never pre-trained, every row is noise.
    return sorted(found) if found and knows_words(matrix, 0, min(ordinary, len(matrix))) else []


def knows_words(matrix: Matrix, start: int, stop: int) -> bool:
    """Whether rows in a range have closer relatives than scrambled copies do, as after pre-training.

    A few steps on random weights move all rows along a few shared directions, so those are taken out.
    """
    usual = profile(matrix)
    ids = np.unique(np.linspace(start, stop - 1, 64).astype(np.int64))
    rows, sample = finite_rows(matrix, ids) - usual.mean, usual.rows[::4] - usual.mean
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
