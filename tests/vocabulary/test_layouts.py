import numpy as np
import pytest

from tokenloupe.core import progress
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.errors import Cancelled
from tokenloupe.core.matrix import Matrix
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.vocabulary.hits import find_hits
from tokenloupe.vocabulary.naming import name_rows
from tokenloupe.vocabulary.projection import map_rows, project
from tokenloupe.vocabulary.tsne import neighbours_kept, tsne_layout
from tokenloupe.vocabulary.tsne_descent import affinities, gradient
from vocabulary_models import MODEL, OTHER, source, with_rows


def test_pca_agrees_with_an_exact_svd():
    rows = load_checkpoint(MODEL).embedding.take(slice(None)).astype(float)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    left, values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    projection = map_rows(MODEL)
    for axis in range(2):
        assert abs(np.corrcoef(projection.coordinates[:, axis], left[:, axis])[0, 1]) > 0.999
    assert projection.explained == pytest.approx((values[:2] ** 2).sum() / (values**2).sum(), rel=0.01)


@pytest.mark.parametrize(
    "rows", [np.zeros((5, 8)), np.ones((1, 1)), np.array([[np.nan, 1], [np.inf, 0], [1, 2], [0, 0]])]
)
def test_every_row_of_a_degenerate_matrix_gets_a_place(rows):
    coordinates = project(Matrix(rows), 2).coordinates
    assert coordinates.shape == (len(rows), 2)
    assert np.isfinite(coordinates).all()


def test_tsne_keeps_more_neighbours_than_pca_and_is_cached_by_content(tmp_path):
    def some_rows(rows):
        rows[1000:1040], rows[1040] = 0, np.nan
        return rows[1000:1600]

    model, frames = with_rows(tmp_path / "a", some_rows), []
    with progress.listen(on_partial=frames.append):
        layout = tsne_layout(model)
    assert layout.kept > neighbours_kept(load_checkpoint(model).embedding, map_rows(model).coordinates) + 0.1
    assert np.array_equal(frames[-1].coordinates, layout.coordinates)

    def starts_work(model):
        steps = []
        with progress.listen(steps.append, is_cancelled=lambda: any("axes" in s.message for s in steps)):
            try:
                assert np.array_equal(tsne_layout(model).coordinates, layout.coordinates)
            except Cancelled:
                return True
        return False

    assert not starts_work(with_rows(tmp_path / "copy", some_rows))
    assert starts_work(with_rows(tmp_path / "edited", lambda rows: some_rows(rows)[[*range(599), 50]]))
    for file in (cache_directory() / "layouts").iterdir():
        file.write_bytes(file.read_bytes()[:200])
    assert starts_work(model)


# The error is the grid's: it falls with the square of the spacing.
@pytest.mark.parametrize(
    ("spread", "spacing", "error"), [(0.01, 0.5, 0.01), (10, 0.5, 0.15), (10, 0.125, 0.02)]
)
def test_tsnes_affinities_and_gradient_are_scikit_learns_exact_ones(spread, spacing, error, monkeypatch):
    from scipy.spatial.distance import cdist
    from sklearn.manifold._t_sne import _joint_probabilities, _kl_divergence

    monkeypatch.setattr("tokenloupe.vocabulary.tsne_descent._SPACING", spacing)
    rows = load_checkpoint(MODEL).embedding.take(slice(1000, 1600))
    distances = cdist(rows, rows, "sqeuclidean").astype(np.float32)
    points = np.random.default_rng(0).normal(0, spread, (600, 2)).astype(np.float32)
    _, exact = _kl_divergence(points.ravel(), _joint_probabilities(distances, 10, 0), 1, 600, 2)
    others = np.argsort(distances, axis=1)[:, 1:]
    found = 4 * gradient(points, others, affinities(np.take_along_axis(distances, others, axis=1), 10))
    assert np.linalg.norm(found.ravel() - exact) < error * np.linalg.norm(exact)


def test_tsne_places_every_row_of_a_matrix_of_zeros(tmp_path):
    layout = tsne_layout(with_rows(tmp_path / "zeros", lambda rows: rows[:120] * 0))
    assert layout.coordinates.shape == (120, 2) and np.isfinite(layout.coordinates).all()


def test_rows_are_named_as_the_tokenizer_labels_them():
    tokenizer = load_tokenizer(OTHER)
    traits = name_rows(source(OTHER), tokenizer.size + 2, misfits=[range(10, 12)])
    expected = [tokenizer.label(i) for i in range(tokenizer.size)] + ["#6600", "#6601"]
    expected[10:12] = "#10", "#11"
    assert [traits.texts.label(row) for row in range(len(expected))] == expected


def test_hits_pair_the_tokens_that_cover_the_same_characters():
    a, b = load_tokenizer(MODEL), load_tokenizer(OTHER)
    hits = find_hits({"a": source(MODEL), "b": source(OTHER)}, "The hospital")
    assert [(a.label(i), b.label(j)) for i, j in hits.pairs.tolist()] == [
        ("The", "The"),
        ("·hospital", "hospital"),
    ]
    assert hits.summary(6144) == "model and other-tokenizer send your text to different rows in all 2 places."


def test_equal_tokenizers_agree_even_on_characters_of_several_tokens():
    hits = find_hits({"a": source(MODEL), "b": source(MODEL)}, "A 🦜 said 你好")
    assert hits.agree(6144)
    assert len(hits.pairs) == len(hits.ids["a"])
