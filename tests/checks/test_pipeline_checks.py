"""Checks on added tokens, pipelines, loaders and GGUF files."""

import shutil

import pytest
import transformers
from tokenizers import AddedToken

import real
from doctor_workshop import edit_json, found, quiet, tokenizer
from real import BERT, BERT_UNCASED, DISTILGPT2, MINILM, PYTHIA, SMOL, SMOL_INSTRUCT, T5


def with_added(shop, repo, *tokens):
    words = tokenizer(repo)
    words.add_tokens(list(tokens))
    return shop.stock(repo, words)


def test_added_token_flags(shop):
    tokens = [
        AddedToken("<|tool|>", single_word=True),
        AddedToken("<|call|>", rstrip=True),
        AddedToken("<|done|>", lstrip=True, special=True),
        AddedToken("<|fine|>"),
        AddedToken("renal", single_word=True),
    ]
    problem = found("added-token-flags", "warning", with_added(shop, DISTILGPT2, *tokens))
    assert problem.ids == (50257, 50258, 50259) and "after a letter" in problem.message


def test_a_normalised_marker_is_missed_under_a_legacy_prefix_space(shop):
    def prepend(spec):
        spec["normalizer"] = {"type": "Prepend", "prepend": " "}
        spec["added_tokens"][2]["normalized"] = True

    assert found(
        "added-token-flags", "error", edit_json(shop.stock(SMOL_INSTRUCT) / "tokenizer.json", prepend)
    ).ids == (2,)


def test_added_token_captures(shop):
    folder = with_added(
        shop, DISTILGPT2, "renal", "<|tool|>", "肾脏", "femur", AddedToken("cardio", single_word=True)
    )
    problem = found("added-token-captures", "warning", folder)
    assert problem.ids == (50257,) and "adrenaline" in problem.message
    assert (
        "false"
        in found(
            "added-token-captures",
            "warning",
            with_added(shop, BERT_UNCASED, "ALS"),
            data=shop.data([{"text": "false"}]),
        ).message
    )
    quiet(
        "added-token-captures",
        with_added(shop, BERT, "nephropathy"),
        data=shop.data([{"text": "nephropathy, nephropathys"}]),
    )


def test_added_token_decodes_wrong(shop):
    folder = with_added(shop, DISTILGPT2, "Ménière", "肾脏", "heart failure")
    assert transformers.AutoTokenizer.from_pretrained(folder).decode([50257]) != "Ménière"
    assert found("added-token-decodes-wrong", "error", folder).ids == (50257,)
    found("added-token-decodes-wrong", "error", with_added(shop, SMOL, "µg"))
    for repo in (BERT_UNCASED, T5):
        quiet("added-token-decodes-wrong", with_added(shop, repo, "Ménière"))


def test_pipeline_changed(shop):
    found(
        "pipeline-changed",
        "error",
        shop.stock(DISTILGPT2, tokenizer(DISTILGPT2, add_prefix_space=True)),
        base=DISTILGPT2,
    )
    saved = shop.stock(SMOL, tokenizer(SMOL))
    assert "every save" in found("pipeline-changed", "info", saved, base=SMOL).message
    found(
        "pipeline-changed", "error", edit_json(shop.stock(SMOL) / "tokenizer.json", decoder=None), base=SMOL
    )
    for repo in (DISTILGPT2, PYTHIA, BERT):
        quiet("pipeline-changed", with_added(shop, repo, "hospital treated", "orld"), base=repo)


def test_data_can_disprove_a_changed_pipeline(shop):
    folder = edit_json(shop.stock(SMOL) / "tokenizer.json", normalizer={"type": "NFKD"})
    found("pipeline-changed", "warning", folder, base=SMOL)
    rows = [{"text": f"Plain text {number}."} for number in range(500)]
    assert "500 rows" in found("pipeline-changed", "info", folder, base=SMOL, data=shop.data(rows)).message
    found("loaders-disagree", "info", folder, data=shop.data(rows))
    rows[1] = {"text": "A café."}  # not among the first probes of the data
    for code in ("pipeline-changed", "loaders-disagree"):
        found(code, "warning", folder, base=SMOL, data=shop.data(rows))


def test_a_case_setting_that_the_data_disproves(shop):
    folder = shop.stock(BERT, do_lower_case=True)
    found("lossy-text", "info", folder, data=shop.data([{"text": "no capitals"}]))
    found("lossy-text", "error", folder, data=shop.data([{"text": "In London"}]))


def test_add_eos_token_that_only_transformers_4_obeys(shop):
    folder = shop.stock(PYTHIA, add_eos_token=True)
    assert transformers.AutoTokenizer.from_pretrained(folder)("a").input_ids == [66]
    assert "transformers 4 obeys" in found("eos-on-prompt", "warning", folder).message
    assert "version 4 adds" in found("loaders-disagree", "warning", folder).message
    assert "GGUF" in found("eos-on-prompt", "warning", shop.stock(DISTILGPT2, add_eos_token=True)).message


def test_loaders_disagree(shop):
    assert "AutoTokenizer" in found("loaders-disagree", "info", SMOL).message
    found("loaders-disagree", "info", SMOL, data=shop.data([{"text": "A list:\n\n1. one\n  2. two"}]))
    folder = shop.stock(T5)
    shutil.copyfile(real.model_folder(real.XLMR) / "sentencepiece.bpe.model", folder / "spiece.model")
    assert "spiece.model" in found("loaders-disagree", "warning", folder).message


def test_baked_truncation(shop):
    words = tokenizer(DISTILGPT2)
    words("a text", truncation=True, max_length=64)
    folder = shop.stock(DISTILGPT2, words)
    assert "64" in found("baked-truncation", "warning", folder, base=DISTILGPT2).message
    found("baked-truncation", "info", folder)
    found("baked-truncation", "info", MINILM, base=MINILM)
    quiet("baked-truncation", DISTILGPT2)


def test_needs_transformers_5(shop):
    words = transformers.TokenizersBackend(tokenizer_file=str(real.model_folder(SMOL) / "tokenizer.json"))
    found("needs-transformers-5", "info", shop.stock(SMOL, words))
    found("needs-transformers-5", "info", shop.stock(SMOL, tokenizer(SMOL)))
    quiet("needs-transformers-5", shop.stock(SMOL, extra_special_tokens={}))


@pytest.mark.parametrize(("token_type", "is_broken"), [(1, True), (4, False)])
def test_gguf_token_type(shop, token_type, is_broken):
    path = shop.gguf(SMOL_INSTRUCT, lambda parts: parts["types"].__setitem__(1, token_type))
    if is_broken:
        assert found("gguf-token-type", "error", path).ids == (1,)
    else:
        quiet("gguf-token-type", path)
        quiet("gguf-pre-tokenizer", path, base=SMOL_INSTRUCT)


@pytest.mark.parametrize("change", [{"pre": None}, {"pre": "default"}, {"pre": "llama-bpe"}, {"merges": []}])
def test_gguf_pre_tokenizer(shop, change):
    path = shop.gguf(SMOL_INSTRUCT, lambda parts: parts.update(change))
    found("gguf-pre-tokenizer", "error", path, base=SMOL_INSTRUCT)


def test_a_sentencepiece_gguf_needs_no_pre_tokenizer():
    quiet("gguf-pre-tokenizer", real.shared_data("gguf") / "ggml-vocab-llama-spm.gguf")
