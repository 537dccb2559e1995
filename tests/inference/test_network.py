import json

import pytest
import torch
import transformers
from safetensors.torch import save_file

from fake_hub import hub  # noqa: F401
from tiny_checkpoints import ROWS, WIDTH, plain_tensors, tiny_llama, write_model
from tokenloupe.core.errors import InputError
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.inference import network
from tokenloupe.inference.network import load_network

IDS = torch.tensor([[4, 9, 50, 17]])


def assert_runs_as(source, model):
    loaded = load_network(str(source))
    torch.testing.assert_close(loaded(IDS.to(loaded.device)).logits.cpu(), model(IDS).logits)
    return loaded


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_runs_tied_and_with_its_stop_tokens(tmp_path, zipped):
    model = tiny_llama(tied=True)
    model.generation_config.eos_token_id = [7, 8]
    model.save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    loaded = assert_runs_as(tmp_path, model)
    assert loaded.lm_head.weight is loaded.get_input_embeddings().weight
    assert loaded.generation_config.eos_token_id == [7, 8]


def test_the_chosen_file_or_step_is_the_one_that_runs(tmp_path):
    final, best, step = (tiny_llama(seed=seed) for seed in range(3))
    step.save_pretrained(tmp_path / "checkpoint-20", max_shard_size="4KB")
    assert_runs_as(tmp_path, step)
    final.save_pretrained(tmp_path)
    save_file(best.state_dict(), tmp_path / "best.safetensors")
    assert_runs_as(tmp_path, final)
    assert_runs_as(tmp_path / "best.safetensors", best)
    assert_runs_as(f"{tmp_path}#step=20", step)


def test_a_multimodal_model_runs_on_text(tmp_path):
    vision = transformers.CLIPVisionConfig(
        hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2, image_size=32
    )
    config = transformers.LlavaConfig(vision_config=vision, text_config=tiny_llama().config)
    model = transformers.LlavaForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path)
    assert load_checkpoint(tmp_path).head.shape == (ROWS, WIDTH)
    assert_runs_as(tmp_path, model)


def test_an_adapter_on_the_hub_runs_with_its_base(hub, tmp_path):  # noqa: F811
    import peft

    tiny_llama().save_pretrained(tmp_path / "base", max_shard_size="4KB")
    config = peft.LoraConfig(target_modules=["q_proj", "lm_head"], init_lora_weights=False)
    adapted = peft.get_peft_model(tiny_llama(), config)
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    path = tmp_path / "adapter" / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"base_model_name_or_path": "org/base"}))
    hub.repos = {"org/base": tmp_path / "base", "org/adapter": tmp_path / "adapter"}
    assert load_checkpoint("org/adapter").head.shape == (ROWS, WIDTH)
    torch.testing.assert_close(
        load_network("org/adapter").cpu()(IDS).logits, adapted(IDS).logits, atol=1e-4, rtol=0
    )


def test_remote_code_is_not_run_and_costs_no_download(hub, tmp_path):  # noqa: F811
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    folder = write_model(tmp_path / "served", plain_tensors(), model_type="custom", auto_map=auto_map)
    (folder / "custom.py").write_text("raise SystemExit('the code was run')")
    hub.repos["org/custom"] = folder
    assert load_checkpoint("org/custom").embedding.shape == (ROWS, WIDTH)
    hub.requests.clear()
    for source in ("org/custom", str(folder)):
        with pytest.raises(InputError, match="Python code from its own files"):
            load_network(source)
    assert not hub.requests


def test_what_cannot_run_says_why(tmp_path, monkeypatch):
    import gguf

    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_tensor("token_embd.weight", plain_tensors()["lm_head.weight"])
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file()
    writer.close()
    with pytest.raises(InputError, match="GGUF model cannot be run"):
        load_network(str(tmp_path / "model.gguf"))
    with pytest.raises(InputError, match="does not know the architecture newer"):
        load_network(str(write_model(tmp_path / "new", plain_tensors(), model_type="newer")))
    tiny_llama().save_pretrained(tmp_path / "mixed")
    save_file({"wte.weight": torch.ones(ROWS, WIDTH)}, tmp_path / "mixed" / "model.safetensors")
    with pytest.raises(InputError, match="not those of a LlamaForCausalLM"):
        load_network(str(tmp_path / "mixed"))
    monkeypatch.setattr(network, "free_memory", lambda device: 100)
    with pytest.raises(InputError, match="of memory, and 100 bytes is free"):
        load_network(str(tmp_path / "mixed"))
