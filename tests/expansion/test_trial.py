import math

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import real
from expansion_cases import export, icd, tiny_model
from tokenloupe.expansion import trial
from tokenloupe.expansion.corpus import general_text, read_corpus
from tokenloupe.expansion.mining import mine
from tokenloupe.expansion.recipe import Recipe, Term
from tokenloupe.expansion.trial import MethodScore, recommend, run_trial
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.inference import scoring
from tokenloupe.inference.network import shared_network


def bits_by_transformers(folder, lines):
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    tokenizer.pad_token = tokenizer.eos_token
    lines, bits = sorted(lines, key=len), 0
    for first in range(0, len(lines), 16):
        batch = tokenizer(
            [tokenizer.eos_token + line for line in lines[first : first + 16]],
            padding=True,
            return_tensors="pt",
        )
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        with torch.inference_mode():
            bits += (
                network(**batch, labels=labels).loss.item() * (labels[:, 1:] >= 0).sum().item() / math.log(2)
            )
    return bits


def test_the_recommended_method_keeps_a_real_models_quality(tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_TRIAL_TOKENS", 200)
    monkeypatch.setattr(trial, "_GENERAL_PARAGRAPHS", 1)
    source = str(real.model_folder(real.DISTILGPT2))
    terms = tuple(candidate.term for candidate in mine(source, icd(), 100).candidates)
    result = run_trial(Recipe(source, terms, data=icd()), ["transformers", "weighted"])
    default, weighted = result.scores
    assert result.recommended == "weighted" and result.is_held_out
    assert default.bits_change > 0.03 and 0 < weighted.leak < 0.005

    export(Recipe(source, terms, result.recommended, data=icd()), tmp_path)
    lines = read_corpus(icd()).held_out[::72]
    assert bits_by_transformers(tmp_path, lines) / bits_by_transformers(source, lines) < 1.01


def test_bits_match_transformers_own_loss_and_windows_drop_nothing():
    source = tiny_model("byte-level tied")
    network, tokenizer, lines = shared_network(source), load_tokenizer(source), general_text()[:5]
    bits = scoring.read(network, tokenizer, tokenizer.encode_ids(lines)).bits.sum()
    assert bits == pytest.approx(bits_by_transformers(source, lines), rel=1e-5)
    long = " ".join(general_text()) + "糖" * 400
    parts = scoring.short_passages(network, tokenizer, [long])
    assert "".join(parts) == long and max(map(len, tokenizer.encode_ids(parts))) <= 258


def test_a_method_that_leaks_is_not_recommended():
    scores = [
        MethodScore("mean", 3, 0.002, 0.001),
        MethodScore("weighted", 1, -0.05, 0.03),
        MethodScore("centroid", 2, 0.004, 0),
    ]
    method, reason = recommend(scores)
    assert method == "centroid" and "leaks 3.0%" in reason


@pytest.mark.parametrize("family", ["wordpiece", "unigram"])
def test_encoders_are_judged_by_how_far_their_vectors_move(family):
    result = run_trial(Recipe(tiny_model(family), (Term("humerus"),), data=icd()), ["random", "mean"])
    assert all(score.bits_change is None and score.drift > 0 for score in result.scores)
    assert result.recommended == min(result.scores, key=lambda score: score.drift).method
