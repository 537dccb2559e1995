"""Where in the ID range a tokenizer stops fitting the rows, down to a few dozen IDs, and by what shift."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tokenloupe.core.fit import FAILS_BELOW, FITS_ABOVE, MIN_PAIRS, Fit, RangeFit, judge_fit, variant_of
from tokenloupe.core.matrix import Matrix, unit_rows
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.rows.signs import NARROW, knows_words
from tokenloupe.rows.statistics import profile

_TAIL_PAIRS = 120  # every ID is tried, from the end, until there are this many pairs
_TAIL_STEP, _LONGEST_TAIL = 256, 20_000
_SPREAD = 1536  # IDs tried elsewhere
_CONTROLS = 128
_CLOSE = 0.9  # a pair is close if it beats this share of unrelated rows
_SHIFTS = sorted(range(-64, 65), key=abs)[1:]
# Logarithms of odds against a healthy range: enough to look for a shift, and enough without one.
_SUSPECT, _CERTAIN = 6.0, 22.0


@dataclass(frozen=True)
class Misfit:
    """IDs `[start, stop)` hit unrelated rows. With a `shift`, the row of ID `i` is really `i + shift`."""

    start: int
    stop: int
    score: float
    pairs: int
    shift: int | None
    ranges: tuple[RangeFit, ...]


@lru_cache(maxsize=4)
def fit_of(tokenizer: Tokenizer, matrix: Matrix) -> Fit:
    return judge_fit(tokenizer, matrix)


def find_misfit(tokenizer: Tokenizer, matrix: Matrix, stop: int, thorough: bool = True) -> Misfit | None:
    """The failing part of the IDs below `stop`, if there is one."""
    fit = fit_of(tokenizer, matrix)
    stop = min(stop, tokenizer.size, len(matrix))
    is_at_chance = fit.verdict != "partly" and (fit.score or 1) < FAILS_BELOW
    # The quick test for trained weights is too weak for narrow rows.
    if fit.verdict == "does-not-fit" or (is_at_chance and matrix.width < NARROW):
        if not knows_words(matrix, 0, stop):
            return None
        if (part := _locate(tokenizer, matrix, fit, stop)) and part.shift and part.start > stop / 100:
            return part
        pairs = _pairs(tokenizer, np.linspace(0, stop - 1, 400), stop)
        return Misfit(0, stop, fit.score or 0, fit.pairs, _shift(matrix, pairs, 0, stop), fit.ranges)
    is_hopeless = fit.verdict == "cannot-tell" and (fit.score or 0) < FAILS_BELOW
    if is_hopeless or (fit.verdict == "fits" and not thorough):
        return None
    return _locate(tokenizer, matrix, fit, stop)


def _locate(tokenizer: Tokenizer, matrix: Matrix, fit: Fit, stop: int) -> Misfit | None:
    parts = [_pairs(tokenizer, np.linspace(0, stop - 1, _SPREAD), stop)]
    # Many vocabularies end in single characters, so the tail that counts is that of the words.
    for end in range(stop, max(0, stop - _LONGEST_TAIL), -_TAIL_STEP):
        parts.append(_pairs(tokenizer, np.arange(max(0, end - _TAIL_STEP), end), stop))
        if sum(map(len, parts[1:])) >= _TAIL_PAIRS:
            break
    pairs = np.unique(np.concatenate(parts), axis=0)
    if len(pairs) < MIN_PAIRS:
        return None
    scores = _scores(matrix, pairs)
    first, last, odds = _worst_stretch(scores)
    if odds < _SUSPECT:
        return None
    # Look again, at every ID if they are few, from the last good pair to the next good one.
    low = int(pairs[first - 5, 0]) if first > 5 else 0
    high = int(pairs[last + 2, 0]) + 1 if last + 2 < len(pairs) else stop
    edges = np.r_[low : min(high, low + 600), max(low, high - 600) : high]
    pairs = _pairs(tokenizer, np.r_[edges, np.linspace(low, high - 1, 600)], stop)
    pairs = pairs[(pairs[:, 0] >= low) & (pairs[:, 0] < high)]
    scores = _scores(matrix, pairs)
    first, last, odds = _worst_stretch(scores)
    start, end = (
        int(pairs[first, 0]),
        int(pairs[last, 0]) + 1 if last + 8 < len(pairs) or high < stop else stop,
    )
    failing, score = pairs[first : last + 1], float(scores[first : last + 1].mean())
    shift = _shift(matrix, failing, start, end)
    if shift is None and (odds < _CERTAIN or score > 0.65 or not knows_words(matrix, start, end)):
        return None
    if shift and start:
        start = _start_of_shift(tokenizer, matrix, start, end, shift)
    kept = [
        RangeFit(left, right, part.pairs, part.score)
        for part in fit.ranges
        for left, right in ((part.start, min(part.stop, start)), (max(part.start, end), part.stop))
        if left < right and (not part.fails or right - left == part.stop - part.start)
    ]
    ranges = sorted([*kept, RangeFit(start, end, len(failing), score)], key=lambda part: part.start)
    return Misfit(start, end, score, len(failing), shift, tuple(ranges))


def _start_of_shift(tokenizer: Tokenizer, matrix: Matrix, near: int, stop: int, shift: int) -> int:
    """The first ID from which pairs are closer with the shift undone than as they are."""
    low, high = max(0, near - 2000), min(stop, near + 200)
    pairs = _pairs(tokenizer, np.arange(low, high), stop)
    pairs = pairs[(pairs[:, 0] >= low) & (pairs[:, 0] < high)]
    # The lower ID of a pair may lie on either side of the start.
    undone = (np.clip(pairs + shifts, 0, len(matrix) - 1) for shifts in ((shift, 0), (shift, shift)))
    best = np.maximum(*(_scores(matrix, moved) for moved in undone))
    gains = np.cumsum(((best >= _CLOSE).astype(int) - (_scores(matrix, pairs) >= _CLOSE))[::-1])
    return int(pairs[-1 - gains.argmax(), 0]) if len(pairs) else near


def _pairs(tokenizer: Tokenizer, tried: np.ndarray, stop: int) -> np.ndarray:
    """Pairs of variants, the higher ID first, in order. Added tokens are left out: they may be untrained."""
    added, pairs = tokenizer.added, set()
    for token_id in np.unique(tried.astype(np.int64)).tolist():
        other = variant_of(tokenizer, token_id)
        if other is not None and other < stop and token_id not in added and other not in added:
            pairs.add((max(token_id, other), min(token_id, other)))
    return np.array(sorted(pairs), dtype=np.int64).reshape(-1, 2)


def _scores(matrix: Matrix, pairs: np.ndarray) -> np.ndarray:
    """For each pair, the share of unrelated rows that its second row beats as a match for its first."""
    usual = profile(matrix)
    controls = unit_rows(usual.rows[:: max(1, len(usual.rows) // _CONTROLS)] - usual.mean)
    left, right = (unit_rows(matrix.finite_rows(column) - usual.mean) for column in pairs.T)
    true = np.vecdot(left, right)[:, None]
    return (left @ controls.T < true).mean(axis=1)


def _worst_stretch(scores: np.ndarray) -> tuple[int, int, float]:
    """The first and last place of the run that most looks like chance, and the logarithm of the odds."""
    is_far = scores < _CLOSE
    # Healthy matrices have far pairs too, weak ones many; the better half shows how many.
    halves = np.array_split(is_far, 2) if len(scores) > 400 else [np.zeros(1)]
    healthy = float(np.clip(1.5 * min(half.mean() for half in halves), 0.15, 0.6))
    evidence = np.where(is_far, np.log(_CLOSE / healthy), np.log((1 - _CLOSE) / (1 - healthy)))
    totals = np.r_[0, np.cumsum(evidence)]
    gains = totals[1:] - np.minimum.accumulate(totals[:-1])
    last = int(gains.argmax())
    return int(totals[: last + 1].argmin()), last, float(gains[last])


def _shift(matrix: Matrix, pairs: np.ndarray, start: int, stop: int) -> int | None:
    """The offset that makes the pairs close again, when it is added to the IDs in `[start, stop)`."""
    pairs = pairs[:: max(1, len(pairs) // 24)]
    for shift in _SHIFTS:
        moved = pairs + shift * ((pairs >= start) & (pairs < stop))
        moved = moved[((moved >= 0) & (moved < len(matrix))).all(axis=1)]
        if len(moved) < 4:
            continue
        scores = _scores(matrix, moved)
        # Of the shifts tried, chance gets one this far about once in ten thousand times.
        surprise = -np.log(np.maximum(1 - scores, 1 / _CONTROLS)).sum()
        if scores.mean() > FITS_ABOVE and surprise > 12 + 1.6 * len(scores):
            return shift
    return None
