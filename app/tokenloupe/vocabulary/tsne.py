"""A layout that keeps neighbours together: t-SNE of every row, cached by the matrix's contents."""

import hashlib
import os
import zipfile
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
from tokenloupe.core.scan import CORES
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.vocabulary.projection import matrix_of, project
from tokenloupe.vocabulary.tsne_descent import STEPS, affinities, descend

VERSION = 1
MIN_ROWS = 100
TRUE_NEIGHBOURS, MAP_NEIGHBOURS = 10, 50
_DIMENSIONS = 128
_NEIGHBOURS = 30
_PERPLEXITY = 10
_SEARCH_DEPTH = 64
_FARTHEST = 4.0  # the squared distance between opposite rows of length one
_ROWS_PER_REPORT = 2048
_STEPS_PER_FRAME = 10
_CACHED_LAYOUTS = 32


@dataclass(frozen=True)
class Layout:
    coordinates: np.ndarray
    kept: float | None  # see `neighbours_kept`; None while the layout is still moving


def tsne_layout(model: str, side: MatrixName = "input") -> Layout:
    """The map of every row. Earlier states of it are published while it settles."""
    matrix = matrix_of(model, side)
    if len(matrix) < MIN_ROWS:
        raise InputError(model, f"It has {len(matrix)} rows, and t-SNE needs {MIN_ROWS}.", "Use the PCA map.")
    stages = progress.Stages(20)
    stages.begin(1)
    path = _cache_path(matrix)
    if cached := _read(path, len(matrix)):
        return cached
    stages.begin(1)
    reduced = project(matrix, min(_DIMENSIONS, max(2, matrix.width))).coordinates
    stages.begin(18)
    coordinates = _optimise(unit_rows(reduced))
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
    stages = progress.Stages(3)
    stages.begin(1)
    neighbours, distances = _neighbour_graph(rows)
    stages.begin(2)
    # The jitter parts rows that are equal, and gives a matrix of zeros something to scale.
    coordinates = start = rows[:, :2] + np.random.default_rng(0).normal(0, 1e-3, (len(rows), 2))
    for done, coordinates in enumerate(descend(start, neighbours, affinities(distances, _PERPLEXITY)), 1):
        progress.report("Laying out the map", done, STEPS)
        if done % _STEPS_PER_FRAME == 0:
            progress.publish(Layout(coordinates, None))
    return coordinates


def _neighbour_graph(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's approximate nearest others, and their squared distances."""
    from usearch.index import BatchMatches, Index

    index = Index(ndim=rows.shape[1], metric="l2sq", dtype="f32", expansion_add=_SEARCH_DEPTH)
    batches = np.array_split(np.arange(len(rows)), len(rows) // _ROWS_PER_REPORT + 1)
    stages = progress.Stages(2)
    stages.begin(1)
    for ids in batches:
        progress.report("Indexing rows", int(ids[0]), len(rows))
        index.add(ids, rows[ids], threads=CORES)
    stages.begin(1)
    neighbours, distances = [], []
    for ids in batches:
        progress.report("Finding each row's neighbours", int(ids[0]), len(rows))
        found = index.search(rows[ids], _NEIGHBOURS + 1, threads=CORES)
        assert isinstance(found, BatchMatches)
        # Among equal rows, the row itself need not come first, and the search may find too few.
        is_other = (np.arange(_NEIGHBOURS + 1) < found.counts[:, None]) & (found.keys != ids[:, None])
        order = np.argsort(~is_other, axis=1, kind="stable")[:, :_NEIGHBOURS]
        keys = np.where(is_other, found.keys.astype(np.int64), ids[:, None])
        neighbours.append(np.take_along_axis(keys, order, axis=1))
        distances.append(np.take_along_axis(np.where(is_other, found.distances, _FARTHEST), order, axis=1))
    return np.concatenate(neighbours), np.concatenate(distances)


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
