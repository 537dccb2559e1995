import ml_dtypes
import numpy as np
import pytest

from tokenloupe.core import scan
from tokenloupe.core.matrix import Bfloat16Matrix, Matrix
from tokenloupe.core.neighbours import METRICS, nearest, nearest_to_rows


def brute_force(rows, query, metric):
    rows, query = rows.astype(np.float64), query.astype(np.float64)
    if metric == "euclidean":
        return np.argsort(np.linalg.norm(rows - query, axis=1), kind="stable")
    dots = rows @ query
    return np.argsort(-dots / (np.linalg.norm(rows, axis=1) if metric == "cosine" else 1), kind="stable")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(scan, "_BLOCK_VALUES", 20_000)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("metric", METRICS)
def test_every_path_equals_brute_force_on_crowded_misaligned_rows(dtype, metric):
    random = np.random.default_rng(0)
    rows = (1 + 0.02 * random.standard_normal((2000, 67))).astype(dtype)
    misaligned = np.frombuffer(b"\0" + rows.tobytes(), dtype, offset=1).reshape(rows.shape)
    is_bits = dtype is ml_dtypes.bfloat16
    matrix = Bfloat16Matrix(misaligned.view(np.uint16)) if is_bits else Matrix(misaligned)
    for count in (1, 3, 33):  # a few go to the vector kernels, more to BLAS
        queries = (1 + 0.02 * random.standard_normal((count, 67))).astype(np.float32)
        for query, found in zip(queries, nearest(matrix, queries, 10, metric), strict=True):
            assert found.ids.tolist() == brute_force(rows, query, metric)[:10].tolist()


def test_the_row_itself_padding_and_broken_rows_are_left_out():
    rows = np.random.default_rng(1).standard_normal((8, 16)).astype(np.float32)
    rows[2], rows[3, 0], rows[4] = np.nan, np.inf, 0
    (found,) = nearest_to_rows(Matrix(rows), [0], 10, allowed=np.arange(8) < 7)
    assert sorted(found.ids.tolist()) == [1, 4, 5, 6]
    assert np.isfinite(found.scores).all()
    assert len(nearest_to_rows(Matrix(rows), [2], 3)[0].ids) == 0
