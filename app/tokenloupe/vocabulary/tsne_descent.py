"""t-SNE's gradient descent, with the repulsion interpolated on a grid as in FIt-SNE (Linderman et al., 2019).

It is written out here because openTSNE has no wheels for Linux on Arm, and scikit-learn's is far slower and
can neither show its progress nor be cancelled. A point is a complex number, so that both axes move at once.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

STEPS = 400
_EARLY_STEPS = 120
_EXAGGERATION = 12
_MOMENTUM = 0.8
_LONGEST_STEP = 5
_SPACING = 0.5  # of the grid; the repulsion is strongest at a distance of 0.58
_FEWEST_CELLS = 32
_MOST_CELLS = 1024


def affinities(distances: np.ndarray, perplexity: float) -> np.ndarray:
    """For each row of squared distances, Gaussian weights that sum to 1 and have this perplexity."""
    distances = distances - distances.min(axis=1, keepdims=True)
    log_precision = np.zeros((len(distances), 1), np.float32)
    for halvings in range(20):  # a bisection
        weights = np.exp(-distances * np.exp(log_precision))
        weights /= weights.sum(axis=1, keepdims=True)
        entropy = -(weights * np.log(weights + 1e-30)).sum(axis=1, keepdims=True)
        log_precision += np.sign(entropy - np.log(perplexity)) * 10 / 2**halvings
    return weights


def descend(start: np.ndarray, neighbours: np.ndarray, weights: np.ndarray) -> Iterator[np.ndarray]:
    """The coordinates after each step. `weights` are the `affinities` of each row's `neighbours`."""
    points = (1e-4 * start / start[:, 0].std()).astype(np.float32)
    velocity, gains = np.zeros_like(points), np.ones_like(points)
    for step in range(STEPS):
        exaggeration = _EXAGGERATION if step < _EARLY_STEPS else 1
        slope = gradient(points, neighbours, weights, exaggeration)
        gains = np.where(np.sign(velocity) != np.sign(slope), gains + 0.2, gains * 0.8 + 0.01)
        velocity = _MOMENTUM * velocity - len(points) / exaggeration * gains * slope
        velocity /= np.maximum(1, np.hypot(*velocity.T) / _LONGEST_STEP)[:, None]
        points = points + velocity
        points -= points.mean(axis=0)
        yield points


def gradient(
    coordinates: np.ndarray, neighbours: np.ndarray, weights: np.ndarray, exaggeration: float = 1
) -> np.ndarray:
    """A quarter of the gradient of the KL divergence, for float32 coordinates."""
    points = coordinates.view(np.complex64).ravel()
    forces = exaggeration * _attraction(points, neighbours, weights) - _repulsion(points)
    return forces.astype(np.complex64).view(np.float32).reshape(-1, 2)


def _attraction(points: np.ndarray, neighbours: np.ndarray, weights: np.ndarray) -> np.ndarray:
    pulls = points[:, None] - points[neighbours]
    pulls *= weights / (1 + pulls.real**2 + pulls.imag**2)
    total = pulls.sum(axis=1)
    np.subtract.at(total, neighbours.ravel(), pulls.ravel())  # each pull acts on both ends
    return total / (2 * len(points))


def _repulsion(points: np.ndarray) -> np.ndarray:
    """Spread the points over the four nodes around each, convolve, and read the field back the same way."""
    x, y = points.real - points.real.min(), points.imag - points.imag.min()
    span = max(float(x.max()), float(y.max()), 1e-9)
    # Powers of two and round sizes, so that the kernels are seldom made again.
    fine, coarse = (2 ** np.ceil(np.log2(span / cells)) for cells in (_MOST_CELLS, _FEWEST_CELLS))
    spacing = float(np.clip(_SPACING, fine, coarse))
    size = 2 * _FEWEST_CELLS * (int(span / spacing + 1) // _FEWEST_CELLS + 1)  # doubled: an FFT wraps around
    (across, column), (up, row) = np.modf(x / spacing), np.modf(y / spacing)
    nodes = column.astype(int) * size + row.astype(int) + np.array([[0], [1], [size], [size + 1]])
    shares = np.stack([(1 - across) * (1 - up), (1 - across) * up, across * (1 - up), across * up])
    density = np.bincount(nodes.ravel(), shares.ravel(), size * size).reshape(size, size)
    spectrum, (similarity, push) = np.fft.fft2(density.astype(np.complex64)), _kernels(size, spacing)
    # Parseval's theorem gives the sum over all pairs, from which each point's pair with itself is taken.
    corners = spacing**2 * np.array([[0, 1, 1, 2], [1, 0, 2, 1], [1, 2, 0, 1], [2, 1, 1, 0]])
    own = np.sum(shares * (1 / (1 + corners) @ shares))
    pairs = np.sum(np.abs(spectrum) ** 2 * similarity, dtype=float) / size**2 - own
    return (np.fft.ifft2(spectrum * push).ravel()[nodes] * shares).sum(axis=0) / pairs


@lru_cache(maxsize=2)
def _kernels(size: int, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """The spectra of two points' similarity, and of the push between them, by their offset."""
    along = np.fft.fftfreq(size, 1 / (size * spacing))
    offsets = along[:, None] + 1j * along
    similarity = 1 / (1 + np.abs(offsets) ** 2)
    return np.fft.fft2(similarity).real.astype(np.float32), np.fft.fft2(offsets * similarity**2).astype(
        np.complex64
    )
