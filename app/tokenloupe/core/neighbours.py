"""Exact nearest rows: a fast scan screens the matrix, and float64 ranks all that could be among the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.core.matrix import Matrix, row_norms

Metric = Literal["cosine", "dot", "euclidean"]
METRICS: tuple[Metric, ...] = ("cosine", "dot", "euclidean")

_QUERIES_PER_SCAN = 256
# Bounds the rounding of a float32 dot product, as a share of the product of the two norms.
_ROUNDING = 2e-5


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
        batch = queries[first : first + _QUERIES_PER_SCAN]
        dots = _dot_products(matrix, batch)
        for query, query_dots in zip(batch, dots, strict=True):
            skipped = exclude[len(found)] if exclude is not None else ()
            candidates = _screen(query, query_dots, matrix.norms, k, metric, allowed, skipped)
            found.append(_rank(matrix, query, candidates, k, metric))
    return found


def _dot_products(matrix: Matrix, queries: np.ndarray) -> np.ndarray:
    dots = np.empty((len(queries), len(matrix)), dtype=np.float32)
    with np.errstate(all="ignore"):
        for first, block in matrix.blocks():
            dots[:, first : first + len(block)] = queries @ block.T
    return dots


def _screen(
    query: np.ndarray,
    dots: np.ndarray,
    norms: np.ndarray,
    k: int,
    metric: Metric,
    allowed: np.ndarray | None,
    skipped: Sequence[int],
) -> np.ndarray:
    """The rows whose score, give or take rounding, may be among the best `k`."""
    query_norm = float(row_norms(query))
    with np.errstate(all="ignore"):
        if metric == "cosine":
            scores, slack = dots / np.maximum(norms, 1e-30), _ROUNDING * query_norm
        elif metric == "dot":
            scores, slack = dots.copy(), _ROUNDING * query_norm * norms
        else:
            scores, slack = 2 * dots - norms * norms, _ROUNDING * (query_norm + norms) ** 2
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
