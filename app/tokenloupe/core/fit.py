"""Does a tokenizer fit these weights? In a trained matrix, variants of one word have similar rows."""

import math
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Literal, cast

import numpy as np

from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.tokenizer import Tokenizer

FitVerdict = Literal["fits", "partly", "does-not-fit", "cannot-tell"]
# People read "match": to them, "fit" is about room in memory or in a context window.
MATCH_WORDS: dict[FitVerdict, str] = {
    "fits": "matches model",
    "partly": "matches in part",
    "does-not-fit": "does not match",
    "cannot-tell": "cannot tell",
}

FITS_ABOVE = 0.85
FAILS_BELOW = 0.7
MIN_PAIRS = 20
# Finer towards the end, where edits to a vocabulary usually shift IDs.
_RANGE_EDGES = (0, 0.02, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 0.95, 0.98, 0.99, 1)
_PAIRS_PER_RANGE = 64
_TRIES_PER_PAIR = 8


@dataclass(frozen=True)
class RangeFit:
    start: int
    stop: int
    pairs: int
    score: float | None  # None with too few pairs

    @property
    def fails(self) -> bool:
        return self.score is not None and self.score < FAILS_BELOW


@dataclass(frozen=True)
class Fit:
    """`score` is the chance that a pair of variants is closer than a shuffled pair: 0.5 is no relation."""

    verdict: FitVerdict
    score: float | None
    pairs: int
    ranges: tuple[RangeFit, ...]
    reason: str


def variant_of(tokenizer: Tokenizer, token_id: int) -> int | None:
    """The lowest ID that spells the same word in another case, spacing or number."""
    raw = tokenizer.token_bytes(token_id)
    text = raw.decode(errors="replace") if raw else ""
    word = text.strip(" ")
    if len(word) < (3 if word.isascii() else 2) or not word.isalpha():
        return None
    forms = {word.lower(), word.capitalize(), word[:-1] if word.endswith("s") else word + "s"} - {word}
    spellings = [text.replace(word, form) for form in forms if len(form) > 2 or not form.isascii()]
    # In WordPiece, ##ring is a suffix and no variant of the word "ring".
    if not tokenizer.spelling.continuation:
        spellings.append(word if text != word else word + " " if tokenizer.spelling.word_end else " " + word)
    found = set(map(tokenizer.id_of_bytes, map(str.encode, spellings))) - {None, token_id}
    return min(cast(set[int], found)) if found else None


def variant_pairs(tokenizer: Tokenizer, start: int, stop: int, wanted: int, rows: int) -> np.ndarray:
    """Up to `wanted` pairs of IDs below `rows`, the first of each drawn from `[start, stop)`."""
    pairs: list[tuple[int, int]] = []
    span = max(0, stop - start)
    # A stride of the golden ratio visits every ID once, and spreads any number of them evenly.
    stride = next(step for step in count(round(span * 0.618)) if math.gcd(step, span) == 1)
    for tried in range(min(span, wanted * _TRIES_PER_PAIR)):
        token_id = start + tried * stride % span
        other = variant_of(tokenizer, token_id)
        if other is not None and other < rows:
            pairs.append((token_id, other))
            if len(pairs) == wanted:
                break
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def _finite_rows(matrix: Matrix, ids: np.ndarray) -> np.ndarray:
    rows = matrix.rows(ids)
    rows[~np.isfinite(rows).all(axis=1)] = 0
    return rows


def _centred_cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Of each left row with each right one. It moves both to their mean, in place."""
    with np.errstate(all="ignore"):
        for rows in (left,) if left is right else (left, right):
            rows -= rows.mean(axis=0)
        cosines = left @ right.T / np.outer(row_norms(left), row_norms(right))
    cosines[~np.isfinite(cosines)] = 0
    return cosines


def pair_scores(matrix: Matrix, pairs: np.ndarray) -> np.ndarray:
    """For each pair, the share of shuffled pairs that it is closer than. Their mean is the AUC."""
    cosines = _centred_cosines(*(_finite_rows(matrix, column) for column in pairs.T))
    shuffled = np.sort(cosines[~np.eye(len(pairs), dtype=bool)])
    true = cosines.diagonal()
    return (np.searchsorted(shuffled, true, "left") + np.searchsorted(shuffled, true, "right")) / (
        2 * len(shuffled)
    )


def score_range(
    tokenizer: Tokenizer, matrix: Matrix, start: int, stop: int, wanted: int = _PAIRS_PER_RANGE
) -> RangeFit:
    pairs = variant_pairs(tokenizer, start, stop, wanted, len(matrix))
    score = float(pair_scores(matrix, pairs).mean()) if len(pairs) >= MIN_PAIRS else None
    return RangeFit(start, stop, len(pairs), score)


def looks_trained(matrix: Matrix, start: int = 0, stop: int | None = None) -> bool:
    """Whether rows resemble each other more than independent noise does, whatever their tokens are."""
    stop = stop or len(matrix)
    ids = np.linspace(start, stop - 1, min(512, stop - start)).astype(np.int64)
    rows = _finite_rows(matrix, ids)
    rows = rows[rows.any(axis=1)]
    if len(rows) < MIN_PAIRS or matrix.width < 4 or rows.std(axis=0).mean() < 1e-3 * np.abs(rows).mean():
        return False
    cosines = _centred_cosines(rows, rows)[np.triu_indices(len(rows), 1)]
    # For noise, Fisher's transform of a cosine is standard normal: 4 is passed by 3 pairs in 100,000.
    normal = np.arctanh(np.clip(cosines, -0.999, 0.999)) * np.sqrt(matrix.width - 2)
    return bool(np.count_nonzero(normal > 4) > 5 + 3e-4 * len(normal) or normal.std() > 1.15)


def judge_fit(tokenizer: Tokenizer, matrix: Matrix) -> Fit:
    shared = min(tokenizer.size, len(matrix))
    edges = sorted({round(edge * shared) for edge in _RANGE_EDGES})
    ranges = tuple(score_range(tokenizer, matrix, start, stop) for start, stop in pairwise(edges))
    if all(part.score is None for part in ranges):
        ranges = (score_range(tokenizer, matrix, 0, shared, 200),)
    scored = [(part.score, part.stop - part.start) for part in ranges if part.score is not None]
    pairs = sum(part.pairs for part in ranges)
    if not scored:
        reason = f"The vocabulary has only {pairs} pairs of word variants; the test needs {MIN_PAIRS}."
        return Fit("cannot-tell", None, pairs, ranges, reason)
    score = float(np.average([value for value, _ in scored], weights=[span for _, span in scored]))
    best = max((part.score for part in ranges if part.score and part.pairs >= 2 * MIN_PAIRS), default=score)
    failing = [part for part in ranges if part.fails]
    measured = f"score {score:.2f} on {pairs} pairs; chance is 0.50"
    if not failing and score >= FITS_ABOVE:
        return Fit("fits", score, pairs, ranges, f"Variants of one word hit similar rows ({measured}).")
    if failing and max(best, score) >= FITS_ABOVE:
        where = f"IDs {failing[0].start:,} to {failing[-1].stop - 1:,}"
        return Fit("partly", score, pairs, ranges, f"Some IDs match, but {where} hit unrelated rows.")
    if score >= FAILS_BELOW:
        return Fit("cannot-tell", score, pairs, ranges, f"The evidence is weak ({measured}).")
    if not looks_trained(matrix):
        return Fit(
            "cannot-tell", score, pairs, ranges, "The weights look untrained: no tokenizer would match."
        )
    return Fit("does-not-fit", score, pairs, ranges, f"Variants of one word hit unrelated rows ({measured}).")
