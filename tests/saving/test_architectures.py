"""transformers judges: a healthy model has no error, and every copy loads and runs its new tokens."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

import tokenloupe
from tiny_families import FAMILIES, SIZE, TEXT, WHISPER, add_tokens, logits_after, save_tiny
from tokenloupe import InputError, TrainingSettings

OLD_IDS = [5, 300, SIZE - 2, 7]
ORDINARY = slice(3, SIZE)  # a repair also restarts the markers, whose rows are noise here
SHAPE_CODES = {"head-size", "config-size", "tying-broken", "ids-out-of-range", "stale-special-id"}


def shape_errors(folder):
    """The weights are noise, which Doctor is right to say."""
    found = tokenloupe.diagnose(folder)
    assert not (SHAPE_CODES & {item.code for item in found.skipped}), found.skipped
    return {each.code for each in found.findings if each.severity == "error"} & SHAPE_CODES


def edit_config(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_healthy_and_its_copies_run(name, tmp_path):
    model = save_tiny(name, tmp_path / "model")
    assert shape_errors(model) == set()
    before = logits_after(name, model, OLD_IDS)

    def check(copy, new_ids):
        after = logits_after(name, copy, OLD_IDS)
        assert torch.allclose(after[:, ORDINARY], before[:, ORDINARY], atol=1e-5)
        logits = logits_after(name, copy, [5, *new_ids])
        assert logits.isfinite().all() and logits.shape[1] > max(new_ids)
        assert shape_errors(copy) == set()

    terms = ["zyzzyva", "quixotry", "kvetchful", "E11.9"]
    result = tokenloupe.expand(model, terms, out=tmp_path / "expanded", init="mean", budget=0)
    assert result.verification.passed
    check(tmp_path / "expanded", [token.id for token in result.tokens])

    assert tokenloupe.revert(tmp_path / "expanded", tmp_path / "reverted").identical
    assert torch.equal(logits_after(name, tmp_path / "reverted", OLD_IDS), before)

    added = add_tokens(model, *(f"word{letter}" for letter in "abcdefghij"))
    assert "ids-out-of-range" in tokenloupe.repair(model, tmp_path / "repaired", init="mean").fixed
    check(tmp_path / "repaired", added)


@pytest.mark.parametrize(
    "name", ["Gemma4ForCausalLM", "MobileBertForMaskedLM", "T5GemmaForConditionalGeneration"]
)
def test_the_model_that_is_asked_is_the_one_that_is_written(name, tmp_path):
    from tokenloupe.expansion.plan import make_plan
    from tokenloupe.expansion.recipe import Recipe, Term
    from tokenloupe.expansion.rows import initial_rows
    from tokenloupe.inference.network import load_network
    from tokenloupe.inference.new_rows import with_rows

    model = save_tiny(name, tmp_path / "model")
    [token] = tokenloupe.expand(model, ["zyzzyva"], out=tmp_path / "out", init="weighted", budget=0).tokens
    plan, network = make_plan(Recipe(str(model), (Term("zyzzyva"),), "weighted")), load_network(str(model))
    ids = torch.tensor([[5, token.id]])
    with torch.no_grad(), with_rows(network, list(plan.edit.places), initial_rows(plan)):
        asked = network(input_ids=ids, **({"decoder_input_ids": ids} if "T5" in name else {})).logits[0]
    assert torch.allclose(asked, logits_after(name, tmp_path / "out", [5, token.id]), atol=1e-5)


def test_a_table_that_missed_a_resize_is_found_and_grown(tmp_path):
    name = "Gemma4ForCausalLM"
    model = save_tiny(name, tmp_path / "model", FAMILIES[name] | {"vocab_size": SIZE + 1})
    added = add_tokens(model, "zyzzyva")
    with pytest.raises(IndexError):
        logits_after(name, model, added)
    assert shape_errors(model) == {"ids-out-of-range"}
    assert "ids-out-of-range" in tokenloupe.repair(model, tmp_path / "out").fixed
    assert logits_after(name, tmp_path / "out", added).isfinite().all()


def test_sizes_that_agree_with_each_other_but_not_with_the_architecture_are_an_error(tmp_path):
    name, key = "MllamaForConditionalGeneration", "language_model.model.embed_tokens.weight"
    model = save_tiny(name, tmp_path / "model")
    tensors = load_file(model / "model.safetensors")
    save_file(tensors | {key: tensors[key][:SIZE].clone()}, model / "model.safetensors")
    assert "config-size" in shape_errors(model)
    tokenloupe.repair(model, tmp_path / "out")
    assert logits_after(name, tmp_path / "out", OLD_IDS).shape[1] == SIZE


def test_tying_is_mended_where_transformers_reads_it(tmp_path):
    name = "Mistral3ForConditionalGeneration"
    model = save_tiny(name, tmp_path / "model")
    before = logits_after(name, model, OLD_IDS)
    edit_config(model, tie_word_embeddings=False)
    assert shape_errors(model) == {"tying-broken"}
    assert "tying-broken" in tokenloupe.repair(model, tmp_path / "out").fixed
    assert torch.equal(logits_after(name, tmp_path / "out", OLD_IDS)[:, ORDINARY], before[:, ORDINARY])


def test_a_last_marker_without_a_row_does_not_stop_an_expansion(tmp_path):
    name = "Gemma3ForCausalLM"
    model = save_tiny(name, tmp_path / "model")
    [marker] = add_tokens(model, "<image_soft_token>", special=True)
    result = tokenloupe.expand(model, ["zyzzyva"], out=tmp_path / "out", refine=TrainingSettings(3, 1))
    assert result.verification.passed and result.tokens[0].id > marker
    assert result.meanings[0].status != "untried"
    assert logits_after(name, tmp_path / "out", [marker, result.tokens[0].id]).isfinite().all()
    (tmp_path / "lines.txt").write_text("A zyzzyva is a weevil.\nWe saw a zyzzyva there.\n")
    assert tokenloupe.evaluate(model, tmp_path / "out", tmp_path / "lines.txt").expanded.bits_per_byte > 0
    assert tokenloupe.revert(tmp_path / "out", tmp_path / "back").identical


def test_ids_that_have_a_meaning_of_their_own_are_refused(tmp_path):
    whisper = save_tiny("WhisperForConditionalGeneration", tmp_path / "whisper", WHISPER)
    with pytest.raises(InputError, match="timestamp"):
        tokenloupe.expand(whisper, ["zyzzyva"], init="mean")
    add_tokens(whisper, "zyzzyva")
    assert "ids-out-of-range" in tokenloupe.repair(whisper, tmp_path / "out").remaining

    hearing = save_tiny("LlamaForCausalLM", tmp_path / "hearing")
    edit_config(hearing, audio_config={"vocab_offset": SIZE - 8})  # as in Gemma 3n, whose eyes need timm
    with pytest.raises(InputError, match="as audio"):
        tokenloupe.expand(hearing, ["zyzzyva"], init="mean")


def test_clip_is_expanded_only_once_it_no_longer_pools_at_the_highest_id(tmp_path):
    from transformers import CLIPTextModel

    clip = save_tiny("CLIPTextModel", tmp_path / "clip", TEXT | {"eos_token_id": 2})
    (clip / "tokenizer_config.json").write_text('{"eos_token": "<|endoftext|>"}')
    with pytest.raises(InputError, match="highest ID"):
        tokenloupe.expand(clip, ["zyzzyva"], init="mean")
    repaired = tokenloupe.repair(clip, tmp_path / "repaired").out
    [token] = tokenloupe.expand(repaired, ["zyzzyva"], out=tmp_path / "out", init="mean", budget=0).tokens
    pooled = CLIPTextModel.from_pretrained(tmp_path / "out")(
        torch.tensor([[token.id, 5, 0], [token.id, 6, 0]])
    )
    assert not torch.allclose(*pooled.pooler_output)


def test_markers_in_a_table_of_their_own_have_rows_and_stop_an_expansion(tmp_path):
    pictures = {
        "embed_dim": 16,
        "image_size": 16,
        "patch_size": 8,
        "num_hidden_layers": 1,
        "intermediate_size": 8,
    }
    settings = TEXT | {"additional_vocab_size": 1, "vision_config": pictures}
    model = save_tiny("IdeficsForVisionText2Text", tmp_path / "model", settings)
    add_tokens(model, "<image>", special=True)
    assert "ids-out-of-range" in tokenloupe.diagnose(model).passed
    with pytest.raises(InputError, match="second table"):
        tokenloupe.expand(model, ["zyzzyva"], init="mean")


def test_a_copy_that_would_not_load_never_gets_its_name(tmp_path):
    from tokenloupe.formats.writer import TensorEdit
    from tokenloupe.saving.write import write_model

    model = save_tiny("LlamaForCausalLM", tmp_path / "model")
    config = (model / "config.json").read_text().replace(str(SIZE), str(SIZE + 1))
    edits = {"model.embed_tokens.weight": TensorEdit(SIZE + 1)}
    with pytest.raises(InputError, match=r"would not load\. lm_head\.weight"):
        write_model(str(model), tmp_path / "out", edits, {"config.json": config})
    assert [entry.name for entry in tmp_path.iterdir()] == ["model"]


def test_an_adapters_stop_token_is_not_called_fixed(tmp_path):
    import peft
    from transformers import AutoModelForCausalLM

    base = save_tiny("LlamaForCausalLM", tmp_path / "base", TEXT | {"vocab_size": SIZE + 1})
    [end] = add_tokens(base, "<|end|>", special=True)
    (base / "chat_template.jinja").write_text("{% for m in messages %}{{ m.content }}<|end|>{% endfor %}")
    adapter, load = tmp_path / "adapter", AutoModelForCausalLM.from_pretrained
    peft.get_peft_model(load(base), peft.LoraConfig(task_type="CAUSAL_LM")).save_pretrained(adapter)
    (adapter / "generation_config.json").write_text(json.dumps({"eos_token_id": end}))
    result = tokenloupe.repair(adapter, tmp_path / "out")
    merged = peft.PeftModel.from_pretrained(load(base), tmp_path / "out").merge_and_unload()
    assert merged.generation_config.eos_token_id != end
    assert "stop-token-mismatch" in result.remaining and "stop-token-mismatch" not in result.fixed
