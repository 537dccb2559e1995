from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

import real
from expansion_cases import icd, tiny_model
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import unit_rows
from tokenloupe.expansion.methods import compare_methods, similar_tokens
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.preview import preview_all
from tokenloupe.expansion.recipe import Recipe, Start, Term
from tokenloupe.expansion.review import review
from tokenloupe.expansion.rows import initial_rows
from tokenloupe.expansion.workflow import preview as prepare


@pytest.fixture(scope="module")
def recipe():
    return Recipe(
        str(real.model_folder(real.DISTILGPT2)),
        (Term("humerus"), Term("thrombosis")),
        "mean",
        runs_network=False,
    )


def preview_terms(recipe):
    return preview_all(prepare(Order(recipe), until="start"))


def test_neighbours_match_brute_force_with_own_pieces_set_apart(recipe):
    matrix = load_file(f"{recipe.model}/model.safetensors")["transformer.wte.weight"]
    norms = np.linalg.norm(matrix, axis=1)
    for preview in preview_terms(recipe):
        own = [piece.id for piece in preview.pieces]
        row = matrix[own].mean(axis=0)
        cosines = unit_rows(matrix - matrix.mean(axis=0)) @ unit_rows(row - matrix.mean(axis=0))
        assert [n.id for n in preview.neighbours] == [i for i in np.argsort(-cosines) if i not in own][:10]
        assert [piece.cosine for piece in preview.pieces] == pytest.approx(cosines[own], abs=1e-4)
        assert preview.norm_percentile == pytest.approx((norms < np.linalg.norm(row)).mean(), abs=1e-3)


def test_weak_starts_are_flagged_and_a_sound_one_is_not(recipe):
    def shown(method, *tokens):
        (only,) = preview_terms(replace(recipe, terms=(Term("thrombosis", start=Start(method, tokens)),)))
        return {flag.code for flag in only.flags}, only.neighbours[0].text

    assert shown("weighted")[0] == set() and shown("copy", 4436) == ({"near-duplicate"}, " hospital")
    assert "outlier" in shown("random")[0] and "near-duplicate" in shown("transformers")[0]


def test_each_method_is_compared_on_the_row_that_it_would_write():
    wanted = Recipe("example:model", (Term("senatorial"), Term("zzyzx")))
    results = {each.method: each for each in compare_methods(wanted, "senatorial")}
    for method in ("reading", "mean", "random"):
        assert results[method].neighbours == preview_terms(replace(wanted, method=method))[0].neighbours
    assert results["reading"].meaning.answer_drift < results["random"].meaning.answer_drift


def test_a_seed_fixes_each_tokens_draw_whatever_the_other_terms(recipe):
    def last_row(terms, seed):
        return initial_rows(make_plan(replace(recipe, terms=terms, method="random", seed=seed))).embedding[-1]

    row = last_row(recipe.terms, 1)
    assert np.array_equal(row, last_row(recipe.terms[1:], 1)) and row.std() == pytest.approx(0.02, rel=0.1)
    assert not np.array_equal(row, last_row(recipe.terms[1:], 2))


def test_the_centroid_uses_the_suggested_tokens_or_the_users(recipe):
    def row(start):
        return initial_rows(make_plan(replace(recipe, terms=(Term("thrombosis", start=start),)))).embedding[
            -1
        ]

    embedding = make_plan(recipe).checkpoint.embedding
    suggested = [token_id for token_id, _ in similar_tokens(recipe, "thrombosis")]
    assert np.allclose(row(Start("centroid")), embedding.rows(suggested).mean(axis=0), atol=1e-6)
    assert np.allclose(row(Start("centroid", (10, 20))), embedding.rows([10, 20]).mean(axis=0), atol=1e-6)
    for start, cause in ((Start("copy"), "No token was chosen"), (Start("copy", (10**6,)), "no token")):
        with pytest.raises(InputError, match=cause):
            row(start)


def test_the_review_counts_offers_variants_and_warns():
    terms = tuple(map(Term, ("ulcer", "Nondisplaced", "hospital", "ulcer", "Ménière", "neoplasm")))
    result = review(Recipe(tiny_model("byte-level tied"), terms, data=icd()), left_out={"neoplasm"})
    ulcer, capital, known, again, accented, unticked = result.terms
    assert [t.status for t in result.terms] == ["added", "added", "skipped", "skipped", "added", "left out"]
    assert ulcer.saving == ulcer.count > 100 and all("ulcer" in passage for passage in ulcer.passages)
    assert "ulceration" in ulcer.warning and ulcer.term.variants == ()
    assert capital.term.variants == ("Nondisplaced",) and capital.count > 100  # it only ever starts a line
    assert "already one token" in known.warning and "more than once" in again.warning
    assert {" Meniere", " ménière"} <= {variant.written for variant in accented.variants}
    assert unticked.id is None and unticked.count > 100
    assert sum(term.rows for term in result.terms) == result.growth.rows_after - 50257
