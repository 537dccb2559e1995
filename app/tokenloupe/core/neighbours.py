"""Exact nearest rows: a fast scan screens the matrix, and float64 ranks all that could be among the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.scan import dot_products, on_all_cores

Metric = Literal["cosine", "dot", "euclidean"]
METRICS: tuple[Metric, ...] = ("cosine", "dot", "euclidean")

_QUERIES_PER_SCAN = 256
# Bounds the rounding of a float32 dot product, as a share of the product of the two norms.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Nearest:
    """Best first. Scores are similarities, or distances for the Euclidean metric."""

    ids: np.ndarray
    scores: np.ndarray


def nearest_to_rows(
    matrix: Matrix, ids: Sequence[int], k: int, metric: Metric = "cosine", allowed: np.ndarray | None = None
) -> list[Nearest]:
    """The neighbours of each row, without the row itself."""
    return nearest(matrix, matrix.rows(ids), k, metric, allowed, exclude=[[row] for row in ids])


def nearest(
    matrix: Matrix,
    queries: np.ndarray,
    k: int,
    metric: Metric = "cosine",
    allowed: np.ndarray | None = None,
    exclude: Sequence[Sequence[int]] | None = None,
) -> list[Nearest]:
    """The `k` nearest rows of each query. `allowed` is a mask over rows; `exclude` lists IDs per query."""
    queries = np.atleast_2d(np.asarray(queries, dtype=np.float32))
    found: dict[int, Nearest] = {}

    def search(first: int) -> None:
        batch = queries[first : first + _QUERIES_PER_SCAN]
        dots, moved = dot_products(matrix, batch)

        def choose(at: int) -> None:
            skipped = exclude[first + at] if exclude is not None else ()
            candidates = _screen(
                batch[at], dots[at], float(moved[at]), matrix.norms, k, metric, allowed, skipped
            )
            found[first + at] = _rank(matrix, batch[at], candidates, k, metric)

        on_all_cores(choose, range(len(batch)))

    for first in range(0, len(queries), _QUERIES_PER_SCAN):
        search(first)
    return [found[at] for at in range(len(queries))]


def _screen(
    query: np.ndarray,
    dots: np.ndarray,
    moved: float,
    norms: np.ndarray,
    k: int,
    metric: Metric,
    allowed: np.ndarray | None,
    skipped: Sequence[int],
) -> np.ndarray:
    """The rows whose score, give or take rounding, may be among the best `k`."""
    query_norm = float(row_norms(query))
    error = _ROUNDING * query_norm + moved  # of a product with a row of length one
    with np.errstate(all="ignore"):
        slack: float | np.ndarray
        if metric == "cosine":
            scores, slack = dots / np.maximum(norms, 1e-30), error
        elif metric == "dot":
            scores, slack = dots, error * norms
        else:
            scores, slack = 2 * dots - norms * norms, (2 * error + _ROUNDING * norms) * norms
        usable = np.isfinite(scores) if allowed is None else np.isfinite(scores) & allowed
        usable[[row for row in skipped if 0 <= row < len(usable)]] = False
        if np.count_nonzero(usable) <= k:
            return np.flatnonzero(usable)
        floor = np.partition(np.where(usable, scores - slack, -np.inf), -k)[-k]
        candidates = np.flatnonzero(usable & (scores + slack >= floor))
    # A zero query ties with every row.
    return candidates[:k] if query_norm == 0 and metric != "euclidean" else candidates


def _rank(matrix: Matrix, query: np.ndarray, candidates: np.ndarray, k: int, metric: Metric) -> Nearest:
    exact = query.astype(np.float64)
    scores = np.empty(len(candidates))
    for first in range(0, len(candidates), 1024):
        rows = matrix.rows(candidates[first : first + 1024]).astype(np.float64)
        if metric == "euclidean":
            part = row_norms(rows - exact)
        elif metric == "dot":
            part = np.vecdot(rows, exact)
        else:
            part = np.vecdot(rows, exact) / np.maximum(row_norms(rows) * row_norms(exact), 1e-300)
        scores[first : first + len(rows)] = part
    order = np.argsort(scores if metric == "euclidean" else -scores, kind="stable")[:k]
    return Nearest(candidates[order], scores[order])
