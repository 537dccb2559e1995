"""Doctor, Embeddings and Expand agree on which rows are untrained."""

import numpy as np
import pytest
import torch

import real
from doctor_workshop import Workshop, edit_json, found, model, quiet, tokenizer
from tokenloupe.api.vocabulary import find_untrained
from tokenloupe.core.matrix import Matrix
from tokenloupe.expansion.old_rows import OldRows
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.rows.signs import NEAR, find_signs
from tokenloupe.rows.untrained import UntrainedRows
from tokenloupe.vocabulary.repetition import FAILS_BELOW

TERMS = ["atherosclerosis", "nephropathy", "cholecystitis"]


def opened(folder):
    return load_checkpoint(folder), load_tokenizer(folder)


@pytest.mark.parametrize("mean_resizing", [True, False])
@pytest.mark.parametrize("is_added", [True, False], ids=["added tokens", "in the vocabulary"])
def test_all_three_flag_the_rows_that_transformers_resize_leaves(tmp_path, mean_resizing, is_added):
    torch.manual_seed(0)
    network, words = model(real.DISTILGPT2), tokenizer(real.DISTILGPT2)
    ids = list(range(len(words), len(words) + 3))
    network.resize_token_embeddings(len(words) + 3, mean_resizing=mean_resizing)
    words.add_tokens(TERMS if is_added else [])
    folder = Workshop(tmp_path).save(network, words)
    if not is_added:
        edit_json(
            folder / "tokenizer.json",
            lambda spec: spec["model"]["vocab"].update(zip(TERMS, ids, strict=True)),
        )

    assert list(found("untrained-rows", "error", folder, base=real.DISTILGPT2).ids) == ids
    listed = find_untrained(folder, k=1000)
    assert set(ids) <= {token.id for token in listed.tokens if token.suspect}
    assert not is_added or set(ids) == {token.id for token in listed.tokens[:3]}
    assert all(token.suspect == (token.score < listed.threshold) for token in listed.tokens)
    assert set(ids) <= OldRows(*opened(folder)).untrained


def test_resized_markers_are_named_and_rows_that_have_moved_are_spared(tmp_path):
    network, words = model(real.DISTILGPT2), tokenizer(real.DISTILGPT2)
    first = len(words)
    words.add_special_tokens({"additional_special_tokens": ["<|user|>", "<|bot|>"]})
    words.add_tokens(TERMS[:1])
    rows = network.resize_token_embeddings(len(words)).weight.data
    rows[-1] += 0.3 * (rows[words.convert_tokens_to_ids("Ġdisease")] - rows[-1])
    folder = Workshop(tmp_path).save(network, words)

    listed = find_untrained(folder)
    assert listed.special_ids == tuple(found("untrained-rows", "error", folder).ids) == (first, first + 1)
    assert listed.summary.startswith("2 special tokens were never trained: <|user|> and <|bot|>.")
    (moved,) = (token for token in listed.tokens if token.id == first + 2)
    assert moved.score < listed.threshold and not moved.suspect


def test_all_three_flag_a_published_glitch_token(tmp_path):
    folder, shop, glitch = real.model_folder(real.GPT2), Workshop(tmp_path), 36173
    data = shop.data([{"text": "The hospital"}, {"text": "Ask RandomRedditor today"}])
    problem = found("untrained-rows", "info", folder, data=data, cross_check=True)
    assert (problem.ids, problem.samples, problem.repair) == ((glitch,), (1,), None)
    assert glitch in find_untrained(folder).suspect_ids
    assert glitch in OldRows(*opened(folder)).untrained
    quiet("untrained-rows", folder, data=shop.data([{"text": "The hospital"}]), cross_check=True)


@pytest.mark.parametrize(("repo", "untrained"), [(real.SMOL, {1, 2}), (real.SMOL_INSTRUCT, set())])
def test_chat_rows_are_untrained_until_the_model_is_tuned_for_chat(repo, untrained):
    rows = UntrainedRows(*opened(real.model_folder(repo)))
    assert rows.find([1, 2]).keys() == rows.find().keys() & {1, 2} == untrained


def test_the_tokens_listed_first_are_ones_that_smollm2_cannot_repeat():
    listed = find_untrained(real.model_folder(real.SMOL), k=5, repeat=True)
    assert all(token.suspect and token.repeat_probability < FAILS_BELOW for token in listed.tokens)


@pytest.fixture
def twins():
    """Rows 5000 to 5039 are near copies of the first 40; the next 40 are only similar to the next 40."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(8000, 96)).astype(np.float32)
    for first, share in ((0, 0.3), (40, 2.5)):
        rows[5000 + first : 5040 + first] = rows[first : first + 40] + share * NEAR * random.normal(
            size=(40, 96)
        )
    return Matrix(rows)


@pytest.mark.parametrize("asked", [range(8000), range(5000, 5100)])
def test_a_copy_is_a_twin_and_its_original_is_not(twins, asked):
    signs = find_signs(twins, list(asked), 8000, [])
    assert {row: sign.twin for row, sign in signs.items()} == {5000 + row: row for row in range(40)}


def test_a_new_row_is_a_twin_of_a_later_one_too(twins):
    assert find_signs(twins, [3], 8000, [3])[3].twin == 5003


def test_every_row_of_a_long_run_of_noise_is_found():
    trained = load_checkpoint(real.model_folder(real.DISTILGPT2)).embedding.take(slice(0, 5000))
    noise = np.random.default_rng(0).normal(0, 0.02, (600, trained.shape[1])).astype(np.float32)
    ids = list(range(5000, 5600))
    assert len(find_signs(Matrix(np.vstack([trained, noise])), ids, 5000, ids)) >= 595
