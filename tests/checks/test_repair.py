"""Repairs, judged by what transformers then does with the copy."""

import pytest
import torch
import transformers

import real
from doctor_workshop import CHATML, base_folder, edit_json, model, one_layer, tokenizer, train, with_lora
from real import BERT, DISTILGPT2, PYTHIA, SMOL, SMOL_INSTRUCT
from tokenloupe.api.doctor import diagnose, plan_repair, repair
from tokenloupe.core.errors import InputError


def repaired(shop, folder, *codes, base=None, **options):
    before = {file.name: file.stat().st_mtime_ns for file in folder.iterdir()}
    result = repair(folder, shop.path(), base=base and base_folder(base), quick=True, **options)
    assert set(codes) <= set(result.fixed), result.after.findings
    assert not result.after.has_errors, result.after.findings
    assert before == {file.name: file.stat().st_mtime_ns for file in folder.iterdir()}
    return result.out


def load(folder, auto=transformers.AutoModelForCausalLM):
    network, report = auto.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return network, transformers.AutoTokenizer.from_pretrained(folder)


def test_a_real_fine_tune_never_stops_until_it_is_repaired(shop):
    """The base is taught ChatML, and saved with the stop token that it had before."""
    torch.manual_seed(0)
    words = tokenizer(SMOL, chat_template=CHATML)
    question = [{"role": "user", "content": "Capital of Peru?"}]
    turns = [*question, {"role": "assistant", "content": "Lima."}]
    network = with_lora(
        one_layer(SMOL).float(), r=8, target_modules="all-linear", trainable_token_indices=[1, 2]
    )
    train(network, words, [words.apply_chat_template(turns, tokenize=False)], 25, 1e-2)
    folder = shop.save(network.merge_and_unload(), words)

    def answer(source):
        network, words = load(source)
        prompt = words.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt")
        written = network.generate(**prompt, max_new_tokens=12, do_sample=False)
        return words.convert_ids_to_tokens(written[0, prompt["input_ids"].shape[1] :])

    symptom = answer(folder)
    assert len(symptom) == 12 and "<|im_end|>" in symptom[:-1]
    assert diagnose(folder, quick=True).findings[0].code == "stop-token-mismatch"
    cured = answer(repaired(shop, folder, "stop-token-mismatch"))
    assert words.convert_tokens_to_string(cured) == "Lima.<|im_end|>"


def test_missing_rows_are_added_to_embedding_and_bias(shop):
    words = tokenizer(BERT)
    words.add_tokens(["nephropathy", "<a|b>", "<b|a>"])
    out = repaired(shop, shop.save(model(BERT), words), "ids-out-of-range")
    network, words = load(out, transformers.AutoModelForMaskedLM)
    rows = network.get_input_embeddings().weight
    assert network(**words("nephropathy <a|b>", return_tensors="pt")).logits.shape[-1] == len(words) == 28999
    assert torch.equal(rows[:28996], model(BERT).get_input_embeddings().weight)
    assert torch.pdist(rows[28996:]).min() > 0.1 * rows.norm(dim=1).median()


def test_untrained_rows_get_distinct_starts_that_take_over_no_text(shop):
    network, words = one_layer(PYTHIA), tokenizer(PYTHIA)
    words.add_tokens([f"<tool_{n}>" for n in range(30)])
    network.resize_token_embeddings(len(words), mean_resizing=False)
    folder = shop.save(network, words)
    result = repair(folder, shop.path(), base=real.model_folder(PYTHIA), quick=True)
    assert "untrained-rows" in result.fixed and "train" in result.advice[0]
    network, words = load(result.out)
    logits = network.float()(**words("The hospital treated her for", return_tensors="pt")).logits
    assert logits.softmax(-1)[..., 50277:].sum(-1).max() < 0.01


def test_sizes_and_tying(shop):
    network = model(PYTHIA)
    network.resize_token_embeddings(50254)
    folder = edit_json(
        shop.save(network, repo=PYTHIA) / "config.json", vocab_size=50000, tie_word_embeddings=True
    )
    codes = ("matrix-shrunk", "ids-out-of-range", "config-size", "tying-broken")
    network, _ = load(repaired(shop, folder, *codes, base=PYTHIA))
    for name in ("get_input_embeddings", "get_output_embeddings"):
        assert torch.equal(getattr(network, name)().weight, getattr(model(PYTHIA), name)().weight)


def test_a_short_head_is_lengthened(shop):
    network = model(PYTHIA)
    head = network.get_output_embeddings()
    head.weight = torch.nn.Parameter(head.weight[:50277].clone())
    load(repaired(shop, shop.save(network, repo=PYTHIA), "head-size"))


def test_the_bases_tokenizer_is_restored_and_no_row_is_touched(shop):
    folder = shop.save(model(SMOL), tokenizer(DISTILGPT2))
    assert plan_repair(folder) == ()  # without the base, growing the matrix would only hide the fault
    assert {change.code for change in plan_repair(folder, base=base_folder(SMOL))} == {"wrong-tokenizer"}
    for broken, code in ((folder, "wrong-tokenizer"), (shop.save(model(SMOL)), "no-vocabulary")):
        _, words = load(repaired(shop, broken, code, base=SMOL))
        assert words.get_vocab() == tokenizer(SMOL).get_vocab()


def test_the_pipeline_and_stored_settings(shop):
    words = tokenizer(SMOL_INSTRUCT, add_prefix_space=True, add_eos_token=True)
    words("a text", truncation=True, max_length=4)
    words.chat_template = None
    folder = edit_json(shop.save(model(SMOL_INSTRUCT), words) / "config.json", pad_token_id=60000)
    codes = ("pipeline-changed", "eos-on-prompt", "baked-truncation", "template-changed", "stale-special-id")
    network, words = load(repaired(shop, folder, *codes, base=SMOL_INSTRUCT))
    original, text = tokenizer(SMOL_INSTRUCT), "The hospital treated her for a rare disease."
    assert words.backend_tokenizer.encode(text).ids == original(text).input_ids
    assert (words.chat_template, network.config.pad_token_id) == (original.chat_template, 2)


def test_bos_and_case(shop):
    base = shop.stock(SMOL, tokenizer(SMOL, add_bos_token=True))
    out = repair(shop.save(model(SMOL), tokenizer(SMOL)), shop.path(), base=base, quick=True).out
    assert transformers.AutoTokenizer.from_pretrained(out)("a").input_ids[0] == 0
    out = repaired(shop, shop.save(model(BERT), tokenizer(BERT, do_lower_case=True)), "lossy-text")
    assert transformers.AutoTokenizer.from_pretrained(out).tokenize("Été London") == tokenizer(BERT).tokenize(
        "Été London"
    )


def test_an_adapter_is_told_to_retrain(shop, cli):
    words = tokenizer(SMOL_INSTRUCT)
    words.add_tokens(["<|done|>"], special_tokens=True)
    words.chat_template = CHATML.replace("<|im_end|>", "<|done|>")
    folder = shop.save(with_lora(model(SMOL_INSTRUCT)), words)
    result = cli("repair", folder, "--out", shop.path(), "--json", "--quick")
    assert result.code == 0 and "stop-token-mismatch" in result.json["remaining"]
    assert "adapter-missing-rows" in result.json["remaining"]
    assert "only training again" in result.json["advice"][0]


def test_nothing_is_written_over(shop):
    folder = edit_json(shop.stock(SMOL) / "config.json", vocab_size=5)
    with pytest.raises(InputError, match="not empty"):
        repair(folder, folder)
