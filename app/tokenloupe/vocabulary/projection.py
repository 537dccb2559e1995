"""The map of a whole matrix: where each row lies on its two principal axes."""

from dataclasses import dataclass

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import MatrixName
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows
from tokenloupe.formats.loading import load_checkpoint

_FIT_ROWS = 8192
_POWER_STEPS = 5


@dataclass(frozen=True)
class Projection:
    coordinates: np.ndarray  # a row of zeros, NaN or infinity lies where the zero vector does
    norms: np.ndarray
    explained: float  # the share of the variance that the axes hold


def matrix_of(model: str, side: MatrixName) -> Matrix:
    checkpoint = load_checkpoint(model)
    return checkpoint.embedding if side == "input" else checkpoint.head


def map_rows(model: str, side: MatrixName = "input") -> Projection:
    return project(matrix_of(model, side), 2)


def norms_of(model: str) -> np.ndarray:
    return matrix_of(model, "input").norms


def project(matrix: Matrix, dimensions: int) -> Projection:
    """PCA of the rows' directions, fitted on a sample and applied to all. Seeded."""
    random = np.random.default_rng(0)
    progress.report("Finding the principal axes")
    sample = unit_rows(matrix.rows(np.sort(random.permutation(len(matrix))[:_FIT_ROWS])))
    centre = sample.mean(axis=0)
    sample -= centre
    axes = _principal_axes(sample, dimensions, random)
    coordinates = np.zeros((len(matrix), dimensions), np.float32)
    norms = np.empty(len(matrix), np.float32)
    for first, block in matrix.blocks():
        progress.report("Projecting rows", first, len(matrix))
        span = slice(first, first + len(block))
        norms[span] = row_norms(block)
        with np.errstate(all="ignore"):
            coordinates[span] = block @ axes / norms[span, None]
    np.nan_to_num(coordinates, copy=False, posinf=0, neginf=0)
    coordinates -= centre @ axes
    explained = np.square(sample @ axes).sum() / max(float(np.vecdot(sample, sample).sum()), 1e-30)
    return Projection(coordinates, norms, float(explained))


def _principal_axes(centred: np.ndarray, dimensions: int, random: np.random.Generator) -> np.ndarray:
    """The first principal axes, by subspace iteration."""
    basis = random.standard_normal((centred.shape[1], dimensions + 14), np.float32)
    for _ in range(_POWER_STEPS):
        progress.check_cancelled()
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    reduced = centred @ basis
    axes = basis @ np.linalg.eigh(reduced.T @ reduced).eigenvectors[:, ::-1][:, :dimensions]
    # An axis has no sign of its own; fixing one keeps the maps of related checkpoints the same way up.
    axes *= np.where(np.power(centred @ axes, 3).sum(axis=0) < 0, -1, 1)
    return np.pad(axes, ((0, 0), (0, dimensions - axes.shape[1])))
