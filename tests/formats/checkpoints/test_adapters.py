import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers

from tiny_checkpoints import ROWS, WIDTH, all_rows, plain_tensors, tiny_llama, write_model
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.adapter import BaseMissing, read_adapter
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate
from tokenloupe.inference.network import load_network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

BOTH = ["embed_tokens", "lm_head"]
RECIPES = {
    "attention only": {},
    "lora on the embedding": {"target_modules": ["embed_tokens"]},
    "lora on the head": {"target_modules": ["lm_head"]},
    "lora on both": {"target_modules": BOTH},
    "rslora and patterns": {
        "target_modules": BOTH,
        "use_rslora": True,
        "rank_pattern": {"lm_head": 2},
        "alpha_pattern": {"embed_.*": 3},
    },
    "dora": {"target_modules": BOTH, "use_dora": True},
    "lora bias": {"target_modules": ["lm_head"], "lora_bias": True},
    "lora kept tied": {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
    "saved embedding": {"modules_to_save": ["embed_tokens"]},
    "saved head": {"modules_to_save": ["lm_head"]},
    "saved both": {"modules_to_save": BOTH},
    "saved and kept tied": {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True},
    "tokens": {"trainable_token_indices": [90, 5, -1]},
    "tokens per layer": {"trainable_token_indices": {"embed_tokens": [3, 4], "lm_head": [7]}},
    "tokens by name": {"trainable_token_indices": {"embed_tokens": [3, 4]}},
    "tokens alone": None,
}


def train(base, folder, recipe, grow=0, **saving):
    """Save an adapter with every trainable value changed; return it as PEFT loads it again."""

    def resized():
        model = getattr(transformers, transformers.AutoConfig.from_pretrained(base).architectures[0])
        model = model.from_pretrained(base)
        model.resize_token_embeddings(ROWS + grow, mean_resizing=False)
        return model

    if recipe is None:
        config = peft.TrainableTokensConfig(token_indices=[2, ROWS + grow - 1])
    else:
        recipe = {"target_modules": ["q_proj"], "r": 4, "lora_alpha": 12} | recipe
        if isinstance(ids := recipe.get("trainable_token_indices"), list):
            recipe["trainable_token_indices"] = [item % (ROWS + grow) for item in ids]
        config = peft.LoraConfig(**recipe)
    adapted = peft.get_peft_model(resized(), config)
    for parameter in adapted.parameters():
        if parameter.requires_grad:
            parameter.data += 0.1 * torch.randn_like(parameter)
    adapted.save_pretrained(folder, **saving)
    return peft.PeftModel.from_pretrained(resized(), folder).eval()


@torch.no_grad()
def assert_same_rows(checkpoint, adapted, rows=ROWS):
    """The oracle is what PEFT's layers compute, not what it stores."""
    inputs = adapted.get_input_embeddings()(torch.arange(rows))
    head = adapted.get_output_embeddings()
    bias = head(torch.zeros(WIDTH))
    outputs = (head(torch.eye(WIDTH)) - bias).T
    # Of a resized, untied pair, PEFT may save only one; the other's new rows are then noise at each load.
    assert max(len(checkpoint.embedding), len(checkpoint.head)) == rows
    for matrix, expected in ((checkpoint.embedding, inputs), (checkpoint.head, outputs)):
        np.testing.assert_allclose(all_rows(matrix), expected[: max(ROWS, len(matrix))], atol=1e-5)
        np.testing.assert_allclose(matrix.rows([90, 5]), expected[[90, 5]], atol=1e-5)
    np.testing.assert_allclose(0 if checkpoint.bias is None else checkpoint.bias, bias, atol=1e-5)
    assert checkpoint.tied == torch.allclose(inputs, outputs, atol=1e-5)


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    folders = {tied: tmp_path_factory.mktemp("base") for tied in (False, True)}
    for tied, folder in folders.items():
        tiny_llama(tied).save_pretrained(folder)
    return folders


@pytest.mark.parametrize("grow", [0, 4])
@pytest.mark.parametrize("tied", [False, True], ids=["untied", "tied"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_rows_and_logits_equal_pefts(bases, tmp_path, recipe, tied, grow):
    adapted = train(bases[tied], tmp_path, RECIPES[recipe], grow)
    checkpoint = load_checkpoint(tmp_path)
    assert_same_rows(checkpoint, adapted, ROWS + grow)
    assert (checkpoint.config["vocab_size"], checkpoint.notes) == (len(checkpoint.embedding), ())
    ids, known = torch.tensor([[2, 3, 5, 7, 90, len(checkpoint.embedding) - 1]]), len(checkpoint.head)
    merged = load_network(str(tmp_path))
    torch.testing.assert_close(
        merged(ids).logits[..., :known], adapted(ids).logits[..., :known], atol=2e-4, rtol=1e-4
    )


def test_a_pickled_adapter_on_a_base_with_other_names(tmp_path):
    config = transformers.GPT2Config(vocab_size=ROWS, n_embd=WIDTH, n_layer=1, n_head=2)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / "base")
    recipe = {"target_modules": ["wte", "wpe", "c_attn"]}
    adapted = train(tmp_path / "base", tmp_path / "adapter", recipe, safe_serialization=False)
    assert_same_rows(load_checkpoint(tmp_path / "adapter" / "adapter_model.bin"), adapted)


def test_a_missing_base_can_be_replaced(bases, tmp_path):
    adapted = train(shutil.copytree(bases[False], tmp_path / "gone"), tmp_path / "a", RECIPES["lora on both"])
    shutil.rmtree(tmp_path / "gone")
    with pytest.raises(BaseMissing, match=r"gone.*#base="):
        load_checkpoint(tmp_path / "a")
    assert read_adapter(locate(tmp_path / "a")).embedding.lora_rows == ROWS
    assert_same_rows(load_checkpoint(f"{tmp_path / 'a'}#base={bases[False]}"), adapted)
    with pytest.raises(BaseMissing, match="leads back"):
        load_checkpoint(_with_base(tmp_path / "a", tmp_path / "a"))


def _with_base(adapter, base):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": str(base)}))
    return adapter


def test_a_relative_base_is_found_above_the_adapter(bases, tmp_path):
    shutil.copytree(bases[True], tmp_path / "models" / "base")
    train(bases[True], tmp_path / "runs" / "checkpoint-7", {})
    _with_base(tmp_path / "runs" / "checkpoint-7", "models/base")
    assert load_checkpoint(tmp_path / "runs").base.name == str(tmp_path / "models" / "base")


def test_a_base_of_another_width_is_named(bases, tmp_path):
    train(bases[False], tmp_path / "a", RECIPES["lora on both"], save_embedding_layers=False)
    wide = write_model(tmp_path / "wide", plain_tensors(width=32))
    with pytest.raises(BaseMissing, match="do not match the 32 columns"):
        load_checkpoint(f"{tmp_path / 'a'}#base={wide}")


def test_rows_that_were_never_saved_are_noted(bases, tmp_path):
    adapted = train(bases[True], tmp_path / "t", RECIPES["tokens"], grow=4, save_embedding_layers=False)
    checkpoint = load_checkpoint(tmp_path / "t")
    last = adapted.get_input_embeddings()(torch.tensor(ROWS + 3)).detach()
    np.testing.assert_allclose(checkpoint.embedding.row(ROWS + 3), last)
    assert "3 rows past the base's end" in checkpoint.notes[0]
    train(bases[True], tmp_path / "l", RECIPES["lora on the embedding"], grow=4, save_embedding_layers=False)
    checkpoint = load_checkpoint(tmp_path / "l")
    assert len(all_rows(checkpoint.embedding)) == ROWS
    assert "has 100 rows" in checkpoint.notes[0]


def test_another_method_on_the_head_is_not_passed_over(bases, tmp_path):
    base = transformers.AutoModelForCausalLM.from_pretrained(bases[False])
    peft.get_peft_model(base, peft.LoHaConfig(target_modules=["lm_head"])).save_pretrained(tmp_path)
    assert "does not compute (LOHA)" in load_checkpoint(tmp_path).notes[0]


def test_an_adapter_beside_a_whole_model_applies_to_it(bases, tmp_path):
    adapted = train(bases[False], tmp_path, RECIPES["saved both"])
    shutil.copytree(bases[False], _with_base(tmp_path, "/nowhere"), dirs_exist_ok=True)
    checkpoint = load_checkpoint(tmp_path)
    assert_same_rows(checkpoint, adapted)
    alone = load_network(checkpoint.alternatives[0].source)
    torch.testing.assert_close(alone.lm_head.weight, tiny_llama().lm_head.weight)


@pytest.mark.parametrize("lost", ["adapter_config.json", "adapter_model.safetensors"])
def test_half_an_adapter_names_what_is_lost(bases, tmp_path, lost):
    train(bases[False], tmp_path, {})
    (tmp_path / lost).unlink()
    with pytest.raises(InputError, match=f"without its {lost}"):
        load_checkpoint(tmp_path)
