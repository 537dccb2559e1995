"""Mapped networks, read a block at a time, against plain transformers in float32 and against PEFT."""

import copy
import json
import math

import numpy as np
import peft
import pytest
import torch

from behaviour_cases import bits_of, log_probabilities
from tiny_checkpoints import ROWS, tiny_llama
from tiny_families import FAMILIES, SIZE, TEXT, architecture
from tokenloupe.inference import predictions
from tokenloupe.inference.network import map_network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

IDS = np.arange(10, 50)
KINDS = {
    "Gemma2ForCausalLM": TEXT | {"final_logit_softcapping": 1.0},
    "GraniteForCausalLM": TEXT | {"logits_scaling": 0.25},
    "GPT2LMHeadModel": {"vocab_size": SIZE, "n_embd": 16, "n_layer": 1, "n_head": 2},
} | {
    name: FAMILIES[name]
    for name in (
        "CohereForCausalLM",
        "MambaForCausalLM",
        "OPTForCausalLM",
        "Qwen3MoeForCausalLM",
        "Gemma4ForConditionalGeneration",
    )
}
RECIPES = {
    "attention": {},
    "dora": {"use_dora": True},
    "embedding and head": {"target_modules": ["embed_tokens", "lm_head"]},
    "saved layers": {"modules_to_save": ["embed_tokens", "norm", "o_proj"]},
    "tokens": {"trainable_token_indices": [12, 20]},
    "pissa": {"init_lora_weights": "pissa"},
    "repeated layers": {"layer_replication": [(0, 1), (0, 1)]},
}


def read(networks, documents, window=512):
    """For each document, the first network's bits and the KL."""
    wanted = [np.ones(len(ids) + 1, dtype=bool) for ids in documents]
    found = [np.full((2, len(ids) + 1), np.nan) for ids in documents]
    for block in predictions.predict(networks, [()] * len(networks), documents, wanted, window, 1, ""):
        for at, (document, place) in enumerate(zip(block.documents, block.places, strict=True)):
            found[document][:, place] = (
                block.expectations[0].bits[at],
                0 if block.kl is None else block.kl[at],
            )
    return [each[:, 1:-1] for each in found]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(predictions, "_BLOCK_VALUES", 16 * SIZE)


@pytest.mark.parametrize("name", KINDS)
def test_bits_equal_float32_where_logits_or_rows_are_scaled_or_capped(name, tmp_path):
    torch.manual_seed(0)
    kind = architecture(name)
    config = kind.config_class(**json.loads(json.dumps(KINDS[name])))
    config.initializer_range = config.get_text_config().initializer_range = 0.3
    kind(config).bfloat16().save_pretrained(tmp_path)
    network, sizes = map_network(str(tmp_path)), []
    network.get_output_embeddings().register_forward_hook(lambda *call: sizes.append(call[2].shape[1]))
    oracle = kind.from_pretrained(tmp_path, dtype=torch.float32)
    documents = [IDS[:9], IDS]
    for ids, (bits, _) in zip(documents, read([network], documents), strict=True):
        assert bits == pytest.approx(bits_of(oracle, ids), abs=1e-4)
    assert max(sizes) == 16
    assert {weight.dtype for weight in network.parameters() if weight.ndim > 1} == {torch.bfloat16}


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_adapter_equals_peft_and_leaves_its_base_as_it_was(recipe, tmp_path):
    base = tiny_llama(tied=True).bfloat16()
    base.save_pretrained(tmp_path / "base")
    oracle = type(base).from_pretrained(tmp_path / "base", dtype=torch.float32)
    options = {"target_modules": ["q_proj"], "r": 4} | RECIPES[recipe]
    adapted = peft.get_peft_model(copy.deepcopy(oracle), peft.LoraConfig(**options)).eval()
    for weight in adapted.parameters():
        weight.data += 0.1 * weight.requires_grad * torch.randn_like(weight)
    adapted.save_pretrained(tmp_path / "adapter")
    ours, theirs = (map_network(str(tmp_path / name)) for name in ("adapter", "base"))
    ((bits, kl),) = read([ours, theirs], [IDS])
    p, q = (log_probabilities(each, IDS)[:-1] for each in (adapted, oracle))
    assert bits == pytest.approx(bits_of(adapted, IDS), abs=5e-4)
    assert kl == pytest.approx((p.exp() * (p - q)).sum(1).tolist(), abs=5e-4)
    assert read([theirs], [IDS])[0][0] == pytest.approx(bits_of(oracle, IDS), abs=1e-4)
    memory = [
        {weight.data_ptr() for weight in each.model.layers[0].mlp.parameters()} for each in (ours, theirs)
    ]
    assert (memory[0] == memory[1]) == (recipe not in ("pissa", "repeated layers"))  # these change the base


def test_a_long_document_is_read_in_windows_that_overlap_by_half(tmp_path):
    (oracle := tiny_llama()).save_pretrained(tmp_path)
    ids = np.random.default_rng(0).integers(ROWS, size=40)
    ((bits, _),) = read([map_network(str(tmp_path))], [ids], window=16)
    assert bits[:16] == pytest.approx(bits_of(oracle, ids[:17]), abs=1e-4)
    assert bits[16:25] == pytest.approx(bits_of(oracle, ids[9:26])[7:], abs=1e-4)
    assert not any(map(math.isnan, bits))


def test_a_tensor_that_is_stored_wider_than_the_others_is_not_rounded(tmp_path):
    oracle = tiny_llama().bfloat16()
    oracle.lm_head.weight.data = tiny_llama().lm_head.weight.data
    oracle.save_pretrained(tmp_path)
    oracle = type(oracle).from_pretrained(tmp_path, dtype=torch.float32)
    assert read([map_network(str(tmp_path))], [IDS])[0][0] == pytest.approx(bits_of(oracle, IDS), abs=1e-4)
