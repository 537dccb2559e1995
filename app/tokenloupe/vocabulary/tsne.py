"""A layout that keeps neighbours together: openTSNE on every row, cached by the matrix's contents."""

import hashlib
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import MatrixName
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix, unit_rows
from tokenloupe.core.neighbours import nearest_to_rows
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.vocabulary.projection import matrix_of, project

VERSION = 1
MIN_ROWS = 100
TRUE_NEIGHBOURS, MAP_NEIGHBOURS = 10, 50
_DIMENSIONS = 128
_NEIGHBOURS = 30
_TREES = 16
_EARLY_STEPS, _LATE_STEPS = 120, 280
_STEPS_PER_REPORT = 10
_CACHED_LAYOUTS = 32


@dataclass(frozen=True)
class Layout:
    coordinates: np.ndarray
    kept: float | None  # see `neighbours_kept`; None while the layout is still moving


def tsne_layout(model: str, side: MatrixName = "input") -> Layout:
    """Publishes the layout as it settles."""
    matrix = matrix_of(model, side)
    if len(matrix) < MIN_ROWS:
        raise InputError(model, f"It has {len(matrix)} rows, and t-SNE needs {MIN_ROWS}.", "Use the PCA map.")
    path = _cache_path(matrix)
    if cached := _read(path, len(matrix)):
        return cached
    coordinates = _optimise(unit_rows(project(matrix, min(_DIMENSIONS, max(2, matrix.width))).coordinates))
    progress.report("Checking the layout against the full vectors")
    layout = Layout(coordinates, neighbours_kept(matrix, coordinates))
    with suppress(InputError, OSError):  # a full disk must not cost the user the result
        _write(path, layout)
    return layout


def neighbours_kept(matrix: Matrix, coordinates: np.ndarray, samples: int = 200) -> float:
    """The share of a row's true nearest neighbours that are among its nearest points on the map."""
    rows = np.random.default_rng(0).permutation(len(matrix))[:samples].tolist()
    kept = 0
    for row, true in zip(rows, nearest_to_rows(matrix, rows, TRUE_NEIGHBOURS), strict=True):
        offsets = coordinates - coordinates[row]
        near = np.argpartition(np.einsum("ij,ij->i", offsets, offsets), MAP_NEIGHBOURS)[: MAP_NEIGHBOURS + 1]
        kept += int(np.isin(true.ids, near).sum())
    return kept / (TRUE_NEIGHBOURS * len(rows))


def _optimise(rows: np.ndarray) -> np.ndarray:
    from openTSNE import TSNEEmbedding, affinity, initialization, nearest_neighbors

    # On few rows, threads and the FFT grid cost more than they save.
    method, threads = ("fft", -1) if len(rows) > 3000 else ("bh", 1)
    graph = nearest_neighbors.PrecomputedNeighbors(*_neighbour_graph(rows))
    affinities = affinity.PerplexityBasedNN(knn_index=graph, perplexity=_NEIGHBOURS // 3, n_jobs=threads)
    # The jitter parts rows that are equal, and gives a matrix of zeros something to scale.
    start = rows[:, :2] + np.random.default_rng(0).normal(0, 1e-3, (len(rows), 2))
    layout = TSNEEmbedding(initialization.rescale(start), affinities, random_state=0, n_jobs=threads)
    steps = _EARLY_STEPS + _LATE_STEPS
    for done in range(0, steps, _STEPS_PER_REPORT):
        progress.report("Laying out the map", done, steps)
        layout.optimize(
            _STEPS_PER_REPORT,
            exaggeration=12 if done < _EARLY_STEPS else 1,
            momentum=0.8,
            negative_gradient_method=method,
            ints_in_interval=2,
            inplace=True,
        )
        progress.publish(Layout(np.array(layout, np.float32), None))
    return np.array(layout, np.float32)


def _neighbour_graph(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """openTSNE's own index, driven from here so that the search reports progress and can be cancelled."""
    from openTSNE.dependencies.annoy import AnnoyIndex

    index = AnnoyIndex(rows.shape[1], "angular")
    index.set_seed(0)
    for row, vector in enumerate(rows):
        if row % 4096 == 0:
            progress.report("Indexing rows", row, len(rows))
        index.add_item(row, vector.tolist())
    progress.report("Indexing rows")
    index.build(_TREES, n_jobs=-1)
    ids, distances = np.empty((len(rows), _NEIGHBOURS), np.int64), np.empty((len(rows), _NEIGHBOURS))

    def search(row: int) -> None:
        found = index.get_nns_by_item(row, _NEIGHBOURS + 1, 1500, include_distances=True)
        # Among equal rows, the row itself need not come first.
        others = [pair for pair in zip(*found, strict=True) if pair[0] != row][:_NEIGHBOURS]
        ids[row], distances[row] = zip(*others, strict=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for first in range(0, len(rows), 2048):
            progress.report("Finding each row's neighbours", first, len(rows))
            list(pool.map(search, range(first, min(first + 2048, len(rows)))))
    return ids, distances


def _cache_path(matrix: Matrix) -> Path:
    """Named after a random projection of every row: a copy finds it again, and any edit does not."""
    probe = np.random.default_rng(0).standard_normal(matrix.width, np.float32)
    digest = hashlib.sha256(repr(matrix.shape).encode())
    for first, block in matrix.blocks():
        progress.report("Looking for a saved layout", first, len(matrix))
        with np.errstate(all="ignore"):
            digest.update(np.vecdot(block, probe).tobytes())
    return cache_directory() / "layouts" / f"tsne-{digest.hexdigest()[:32]}.npz"


def _read(path: Path, rows: int) -> Layout | None:
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
        np.load(file) as stored,
    ):
        if stored["version"] == VERSION and stored["coordinates"].shape == (rows, 2):
            return Layout(stored["coordinates"], float(stored["kept"]))
    return None


def _write(path: Path, layout: Layout) -> None:
    with atomic_file(path) as draft:
        np.savez(draft, version=VERSION, coordinates=layout.coordinates, kept=layout.kept or 0.0)
    for old in sorted(path.parent.glob("tsne-*.npz"), key=os.path.getmtime)[:-_CACHED_LAYOUTS]:
        old.unlink()
