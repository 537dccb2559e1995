import math

import pytest

from real import BERT, DISTILGPT2, FLAN, GPT2, MINILM, model_folder
from tokenloupe import InputError, write_next

TEXT = "The hospital treated the patients, and the doctors said"


def test_a_decoder_writes_and_scores_as_transformers_does():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = model_folder(DISTILGPT2)
    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    ids = tokenizer(TEXT).input_ids
    written = network.generate(torch.tensor([ids]), max_new_tokens=20, do_sample=False)[0, len(ids) :]
    scored = torch.tensor([[tokenizer.eos_token_id, *ids]])
    bits = network(scored, labels=scored).loss.item() * len(ids) / math.log(2)

    own, foreign = write_next(folder, TEXT), write_next(folder, TEXT, tokenizer=model_folder(BERT))
    assert own.text == tokenizer.decode(written)
    assert own.top[0].id == written[0]
    assert own.bits_per_byte == pytest.approx(bits / len(TEXT), rel=1e-4)
    assert foreign.bits_per_byte > 1.5 * own.bits_per_byte


def test_a_masked_model_fills_the_mask_and_an_id_past_the_end_is_explained():
    bert = model_folder(BERT)
    assert write_next(bert, "The capital of France is [MASK].").top[0].label == "Paris"
    assert "ID 31632" in write_next(bert, "Turkey is big", tokenizer=model_folder(GPT2)).failure


def test_an_encoder_decoder_answers():
    assert "Haus" in write_next(model_folder(FLAN), "translate English to German: The house is small.").text


def test_a_model_without_a_head_or_without_room_says_so(monkeypatch):
    with pytest.raises(InputError, match="no output head"):
        write_next(model_folder(MINILM), TEXT)
    monkeypatch.setattr("tokenloupe.inference.network.free_memory", lambda device: 1000)
    with pytest.raises(InputError, match="memory"):
        write_next(model_folder(GPT2), TEXT)
