"""Markers, reserved tokens and padding, as transformers and Doctor see the written model."""

import json
import shutil
from itertools import combinations

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

import real
import tokenloupe
from expansion_cases import FAMILIES, tiny_model
from proof_cases import DATA, MODEL
from tokenloupe.core.matrix import unit_rows
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.writer import model_folder

MARKERS = ("<|tool|>", "<|end_tool|>", "<think>", "</think>", "<|slot_1|>", "<|slot_2|>")


def warnings_of(model):
    return {finding.code for finding in tokenloupe.diagnose(model).findings if finding.severity != "info"}


def new_warnings(model, base):
    found = warnings_of(model)
    return found and found - warnings_of(base)


@pytest.mark.parametrize("repo", [real.SMOL_INSTRUCT, real.PYTHIA, real.DISTILGPT2])
def test_markers_start_apart_and_are_not_written_unasked(repo, tmp_path, monkeypatch):
    monkeypatch.setattr("tokenloupe.expansion.trial._GENERAL_PARAGRAPHS", 1)
    source, meanings = real.model_folder(repo), {"<|slot_1|>": "picture", "<think>": "<|endoftext|>"}
    result = tokenloupe.expand(source, [], special=MARKERS, meanings=meanings, pad_to=128, out=tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    network = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32).requires_grad_(False)
    ids = tokenizer.convert_tokens_to_ids(list(MARKERS))
    rows = network.get_input_embeddings().weight.numpy()
    assert result.tone == "good" and len(rows) % 128 == 0 and len(rows) == network.config.vocab_size
    assert max(a @ b for a, b in combinations(unit_rows(rows[ids]), 2)) < 0.8
    assert " picture" in [each.text for each in result.tokens[4].neighbours]
    text = tokenizer("I think the best tool for the job is a hammer. In the end, take a", return_tensors="pt")
    assert network(**text).logits.softmax(-1)[0, :, min(ids) :].sum(-1).max() < 0.002
    assert not new_warnings(tmp_path, source)


@pytest.mark.parametrize("family", FAMILIES)
def test_doctor_finds_nothing_new_in_a_default_expansion(family, tmp_path):
    terms = ["humerus", "COVID-19", "heart failure", "get_user_id", "Ménière", "糖尿病", "Nondisplaced"]
    tokenloupe.expand(tiny_model(family), terms, special=MARKERS[:2], budget=0, out=tmp_path)
    assert not new_warnings(tmp_path, tiny_model(family))


@pytest.fixture
def with_reserved(tmp_path):
    """The built-in model with four added tokens, as Llama 3 has them: two are free to be reused."""
    folder = shutil.copytree(model_folder(MODEL), tmp_path / "base")
    names = [f"<|reserved_special_token_{number}|>" for number in range(4)]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"pad_token": names[0]})
    tokenizer.add_special_tokens({"extra_special_tokens": names[1:]})
    tokenizer.save_pretrained(folder)
    tensors, name = load_file(folder / "model.safetensors"), "model.embed_tokens.weight"
    added = np.zeros((4, 128), np.float16)
    added[1] = tensors[name][700:702].mean(axis=0)  # this one was trained
    save_file(
        tensors | {name: np.vstack([tensors[name], added])}, folder / "model.safetensors", {"format": "pt"}
    )
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": 6148}))
    return folder


def test_markers_take_over_reserved_tokens_and_give_them_back(with_reserved, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    result = tokenloupe.expand(with_reserved, [], special=MARKERS[:1], reuse_reserved=True, out=first)
    assert (
        result.verification.passed
        and result.growth.rows_after == len(AutoTokenizer.from_pretrained(first)) == 6148
    )
    result = tokenloupe.expand(
        first, ["lawmakers"], special=MARKERS[1:3], reuse_reserved=True, budget=0, out=second
    )
    tokenizer = AutoTokenizer.from_pretrained(second)
    assert tokenizer.encode("".join(MARKERS[:3])) == [6146, 6147, len(tokenizer) - 1]
    assert result.verification.passed and not new_warnings(second, with_reserved)
    before, after = (
        load_checkpoint(folder).embedding.rows(range(6148)) for folder in (with_reserved, second)
    )
    assert np.flatnonzero((before != after).any(axis=1)).tolist() == [6146, 6147]

    assert [entry.is_intact for entry in tokenloupe.expansion_history(second).entries] == [True, True]
    assert (
        tokenloupe.evaluate(with_reserved, second, DATA.path, limit=5, budget=0).new_tokens
        == len(tokenizer) - 6146
    )
    assert tokenloupe.replay(second, with_reserved, tmp_path / "again").verification.passed
    assert tokenloupe.revert(tokenloupe.revert(second, tmp_path / "1").out, tmp_path / "0").identical
    assert np.array_equal(load_checkpoint(tmp_path / "0").embedding.take(slice(None)), before)
    assert (tmp_path / "0/tokenizer.json").read_bytes() == (with_reserved / "tokenizer.json").read_bytes()


def test_berts_unused_entries_are_reused_and_t5s_sentinels_are_not(tmp_path):
    source = real.model_folder(real.BERT_UNCASED)
    tokenloupe.expand(source, [], special=["[E1]", "[/E1]"], reuse_reserved=True, budget=0, out=tmp_path)
    tokenizer, network = (
        AutoTokenizer.from_pretrained(tmp_path),
        AutoModelForMaskedLM.from_pretrained(tmp_path),
    )
    assert tokenizer.encode("[E1] paris [/E1]") == [101, 1, 3000, 2, 102]
    assert len(tokenizer) == network.config.vocab_size == 30522 and not new_warnings(tmp_path, source)
    (marker,) = tokenloupe.expand(
        real.model_folder(real.T5), [], special=["<sep>"], reuse_reserved=True
    ).tokens
    assert marker.id == 32100


def test_doctor_says_which_warnings_an_expansion_has_from_its_base(tmp_path):
    base = shutil.copytree(model_folder("example:model"), tmp_path / "base")
    config = json.loads((base / "tokenizer_config.json").read_text())
    (base / "tokenizer_config.json").write_text(json.dumps(config | {"pad_token": "<|im_end|>"}))
    tokenloupe.expand(base, ["zyzzyva"], out=tmp_path / "out", init="mean", budget=0)
    for model, is_said in ((base, False), (tmp_path / "out", True)):
        [finding] = [each for each in tokenloupe.diagnose(model).findings if each.code == "pad-is-eos"]
        assert ("The base has this too" in finding.message) == is_said
