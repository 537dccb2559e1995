"""Corpus, Compare, the initialiser trial and evaluate all give the bits per byte that transformers does."""

import json
import math
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokenloupe
from doctor_workshop import edit_json
from expansion_cases import export
from tokenloupe.core.special_ids import declared_stops, opening_id
from tokenloupe.corpus.on_model import score_models
from tokenloupe.expansion.evaluation.readings import Reader
from tokenloupe.expansion.pair import open_pair
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.trial import run_trial
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.inference import scoring
from tokenloupe.inference.network import shared_network
from tokenloupe.sources import TokenizerSource
from vocabulary_models import MODEL

TEXT = "The patient has hypertension and sees a doctor."


def by_transformers(folder, text):
    """After the tokenizer's BOS, as lm-evaluation-harness scores a document."""
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    text_alone = text.removeprefix(tokenizer.bos_token)
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(text_alone, add_special_tokens=False).input_ids]])
    with torch.no_grad():
        nats = network.float()(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
    return nats / math.log(2) / len(text.encode())


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A model whose config names another BOS than its tokenizer, and its expansion."""
    root = tmp_path_factory.mktemp("bits")
    base = edit_json(shutil.copytree(MODEL, root / "base") / "config.json", bos_token_id=500)
    recipe = Recipe(str(base), (Term("hypertension", variants=()),), "mean")
    export(recipe, root / "expanded")
    return recipe, str(root / "expanded")


@pytest.mark.parametrize("text", [TEXT, f"<|endoftext|>{TEXT}"], ids=["plain", "begins with BOS"])
def test_every_measure_agrees_with_transformers(models, text, tmp_path):
    recipe, expanded = models
    (path := tmp_path / "text.jsonl").write_text(json.dumps({"text": text}))
    data, expected = DataSource(str(path)), [by_transformers(each, text) for each in (recipe.model, expanded)]
    reader = Reader(pair := open_pair(recipe.model, expanded), [text], [text], (), 0)
    for source, tokenizer, wanted in zip(
        (recipe.model, expanded), (pair.old, pair.new), expected, strict=True
    ):
        in_corpus = score_models([TokenizerSource(source)], source, data)[0].bits_per_byte
        in_compare = tokenloupe.write_next(source, text).bits_per_byte
        in_evaluate = reader.costs(shared_network(source), tokenizer, "").sum() / len(text)
        assert [in_corpus, in_compare, in_evaluate] == pytest.approx([wanted] * 3, rel=1e-4)
    (tried,) = run_trial(Recipe(recipe.model, recipe.terms, data=data), ["mean"]).scores
    assert 1 + tried.bits_change == pytest.approx(expected[1] / expected[0], rel=1e-3)


def test_an_empty_document_costs_nothing():
    assert scoring.read(shared_network(MODEL), load_tokenizer(MODEL), [[], [500]]).bits[0] == 0


def test_without_a_tokenizer_the_config_names_the_opening_token():
    assert opening_id(None, {"vocab_size": 9, "bos_token_id": 50256, "eos_token_id": [7, 8]}) == 7


def test_stops_are_found_in_a_nested_config_unless_the_generation_config_has_some():
    configs = {"config.json": {"text_config": {"eos_token_id": [1, 106]}}, "generation_config.json": {}}
    assert declared_stops(configs) == ("config.json", (1, 106))
    configs["generation_config.json"] = {"eos_token_id": 2}
    assert declared_stops(configs) == ("generation_config.json", (2,))
