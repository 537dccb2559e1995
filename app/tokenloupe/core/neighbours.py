"""Exact nearest rows: a fast scan screens the matrix, and float64 ranks all that could be among the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.matrix import Matrix, row_norms
from tokenloupe.core.products import dot_products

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
    found: list[Nearest] = []
    for first in range(0, len(queries), _QUERIES_PER_SCAN):
        if len(queries) > _QUERIES_PER_SCAN:
            progress.report("Finding neighbours", first, len(queries))
        batch = queries[first : first + _QUERIES_PER_SCAN]
        for query, dots, moved in zip(batch, *dot_products(matrix, batch), strict=True):
            skipped = exclude[len(found)] if exclude is not None else ()
            candidates = _screen(query, dots, float(moved), matrix.norms, k, metric, allowed, skipped)
            found.append(_rank(matrix, query, candidates, k, metric))
    return found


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
