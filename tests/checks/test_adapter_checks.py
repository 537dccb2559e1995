"""Adapters that change nothing, with PEFT as the judge; and MLX's adapters."""

import json
import warnings

import numpy as np
import peft
import pytest
import torch
from safetensors.numpy import save_file as save_arrays
from safetensors.torch import load_file, save_file

from doctor_workshop import edit_json, found, outcome, quiet, with_lora
from tiny_checkpoints import EMBEDDING, ROWS, WIDTH, all_rows, tiny_llama, write_tokenizer
from tiny_families import architecture, save_tiny
from tokenloupe.api.doctor import diagnose, repair, training_changes
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.safetensors import read_safetensors
from tokenloupe.formats.loading import load_checkpoint

IDS = torch.tensor([[1, 2, 3]])
INERT = "adapter-inert"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    tiny_llama(tied=True).save_pretrained(folder)
    return write_tokenizer(folder)


def load(base, kind="LlamaForCausalLM"):
    return architecture(kind).from_pretrained(base)


def trained(shop, network, rename=str, **options):
    options = {"init_lora_weights": False, "target_modules": ["q_proj", "v_proj"]} | options
    path = shop.save(with_lora(network, **options)) / "adapter_model.safetensors"
    save_file({rename(name): tensor.clone() for name, tensor in load_file(path).items()}, path)
    return path.parent


def has_effect(base, adapter, kind="LlamaForCausalLM"):
    network = load(base, kind)
    before = network(input_ids=IDS).logits
    with warnings.catch_warnings(action="ignore"):
        config = peft.PeftConfig.from_pretrained(adapter)
        config.init_lora_weights = True  # as a real run saves it; these were made to start from noise
        adapted = peft.PeftModel.from_pretrained(network, adapter, config=config)
    return not torch.equal(adapted(input_ids=IDS).logits, before)


@pytest.mark.parametrize(
    "rename",
    [
        lambda name: name.replace("base_model.model.", "base_model.model._orig_mod."),
        lambda name: f"_orig_mod.{name}",
        lambda name: f"base_model.model.{name}",
        lambda name: name.replace("model.layers", "layers"),
        lambda name: name.removeprefix("base_model.model."),
    ],
)
def test_names_that_peft_drops(shop, base, rename):
    adapter = trained(shop, load(base), rename)
    assert not has_effect(base, adapter)
    assert "match no module" in found(INERT, "error", adapter).message


def test_a_wrapper_is_named_even_without_the_base(shop, base):
    adapter = trained(shop, load(base), lambda name: name.replace("model.layers", "_orig_mod.model.layers"))
    edit_json(adapter / "adapter_config.json", base_model_name_or_path=None)
    assert "_orig_mod." in found(INERT, "error", adapter).fix
    sound = edit_json(trained(shop, load(base)) / "adapter_config.json", base_model_name_or_path=None)
    assert "--base" in outcome(INERT, sound).reason


def test_targets_that_leave_tensors_out(shop, base):
    adapter = edit_json(trained(shop, load(base)) / "adapter_config.json", target_modules=["q_proj"])
    assert has_effect(base, adapter)
    assert "2 of the adapter's 4" in found(INERT, "warning", adapter, cross_check=True).message


def test_empty_and_untrained_adapters(shop, base):
    untrained = trained(shop, load(base), init_lora_weights=True)
    unscaled = edit_json(trained(shop, load(base)) / "adapter_config.json", lora_alpha=0)
    empty = trained(shop, load(base))
    save_file({}, empty / "adapter_model.safetensors")
    for adapter in (untrained, unscaled, empty):
        assert not has_effect(base, adapter)
        found(INERT, "error", adapter)
    config = peft.IA3Config(target_modules=["v_proj"], feedforward_modules=[])
    found(INERT, "error", shop.save(peft.get_peft_model(load(base), config)))
    found(INERT, "warning", trained(shop, load(base), init_lora_weights=True, modules_to_save=["norm"]))


def test_one_zero_layer_among_trained_ones(shop, base):
    path = trained(shop, load(base)) / "adapter_model.safetensors"
    save_file({name: tensor * ("q_proj" not in name) for name, tensor in load_file(path).items()}, path)
    assert has_effect(base, path.parent)
    quiet(INERT, path.parent, cross_check=True)


def test_a_multimodal_base_is_stored_under_other_names(shop):
    kind = "LlavaForConditionalGeneration"
    base = save_tiny(kind, shop.path())
    adapter = trained(shop, load(base, kind))
    assert has_effect(base, adapter, kind)
    quiet(INERT, adapter)
    assert all(weight.relative for weight in training_changes(adapter).weights)
    text_only = trained(
        shop,
        load(base, kind),
        lambda name: name.replace("language_model.", ""),
        target_modules=r".*language_model.*q_proj",
    )
    assert not has_effect(base, text_only, kind)
    found(INERT, "error", text_only)


def test_a_classifier_or_an_embedder_on_a_language_model(shop, base):
    for kind, task in (("LlamaForSequenceClassification", "SEQ_CLS"), ("LlamaModel", "FEATURE_EXTRACTION")):
        quiet(INERT, trained(shop, load(base, kind), task_type=task), cross_check=True)


def mlx_adapter(shop, base, tensors, **config):
    """Laid out as mlx-lm 0.32 writes it."""
    folder = shop.path()
    folder.mkdir()
    settings = {"model": str(base), "fine_tune_type": "lora", "lora_parameters": {"rank": 2, "scale": 20.0}}
    (folder / "adapter_config.json").write_text(json.dumps(settings | config))
    for name in ("adapters.safetensors", "0000100_adapters.safetensors"):
        save_arrays(tensors, folder / name)
    return folder


def test_an_mlx_adapter_is_read(shop, base):
    random, up = np.random.default_rng(0), "model.layers.0.mlp.up_proj"
    shapes = {"model.embed_tokens": (ROWS, WIDTH), up: (WIDTH, 24)}
    tensors = {}
    for module, (first, last) in shapes.items():
        tensors[f"{module}.lora_a"] = random.standard_normal((first, 2), np.float32)
        tensors[f"{module}.lora_b"] = random.standard_normal((2, last), np.float32)
    update = {module: 20 * tensors[f"{module}.lora_a"] @ tensors[f"{module}.lora_b"] for module in shapes}
    folder = mlx_adapter(shop, base, tensors)
    for source in (folder, folder / "0000100_adapters.safetensors"):
        checkpoint = load_checkpoint(str(source))
        assert checkpoint.file_format == "MLX LoRA adapter" and checkpoint.tied
        rows = load_checkpoint(str(base)).tensors[EMBEDDING].array() + update["model.embed_tokens"]
        np.testing.assert_allclose(all_rows(checkpoint.embedding), rows, atol=1e-4)
    (weight,) = training_changes(folder).weights
    assert weight.distance == pytest.approx(np.linalg.norm(update[up]), rel=1e-5) and weight.norm
    diagnosis = diagnose(folder, quick=True)
    assert not diagnosis.unreadable and {INERT, "tying-broken", "non-finite-rows"} <= set(diagnosis.passed)
    copy = repair(folder, shop.path(), quick=True, chat_template="{{ messages }}").out
    assert load_checkpoint(str(copy)).adapter.is_mlx
    assert read_safetensors(copy / "adapters.safetensors").keys() == tensors.keys()
    found(INERT, "error", mlx_adapter(shop, base, {name: 0 * values for name, values in tensors.items()}))
    with pytest.raises(InputError, match="MLX adapter needs lora_parameters"):
        load_checkpoint(str(mlx_adapter(shop, base, tensors, lora_parameters=3)))
