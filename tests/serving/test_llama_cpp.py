"""The real converter and llama-tokenize, wherever they are installed."""

import json

import pytest
import tokenizers
from gguf import GGUFReader

import real
import tokenloupe
from served_cases import model_copy
from serving_cases import ENGLISH, commonest_words, flores, llama_cpp_ids, make, sentences
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.serving.llama_cpp import LlamaCpp
from tokenloupe.serving.modelfile import make_modelfile, parse_modelfile


def expanded(model, out, terms, **options):
    return tokenloupe.expand(model, terms, out=out, init="mean", budget=0, **options)


def differing(gguf, folder, lines):
    text = "\n".join(lines)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    return llama_cpp_ids(gguf, text) != tokenizer.encode(text, add_special_tokens=False).ids


@pytest.mark.parametrize("family", ["llama", "phi-3", "gemma", "t5"])
def test_a_sentencepiece_model_converts_with_the_ids_of_training(family, tmp_path):
    checkout, out = real.llama_cpp_checkout(), tmp_path / "out"
    result = expanded(
        make(family, tmp_path / "model"), out, ENGLISH, special=["<|tool|>"], llama_cpp=checkout
    )
    converted = tokenloupe.convert_to_gguf(out, checkout, tmp_path / "model.gguf")
    if family != "gemma":  # its converter turns off the leading space that this stand-in vocabulary has
        assert not differing(converted.out, out, sentences(ENGLISH))
        assert converted.tone == "good" and not any(each.is_fault for each in result.runtimes)
        assert result.runtimes[-1].status == "same" or "<|tool|>" in result.runtimes[-1].text
    written = parse_modelfile((tmp_path / "model.Modelfile").read_text("utf-8"), "")
    assert written.origin == "./model.gguf" and "</s>" in written.stops
    assert result.tokens[0].id in llama_cpp_ids(converted.out, "The humerus")


@pytest.mark.parametrize(("language", "count"), [("rus_Cyrl", 300), ("hin_Deva", 500), ("zho_Hans", 0)])
def test_another_script_converts_under_the_bases_pre_tokenizer(language, count, tmp_path, cli):
    checkout, model, out = real.llama_cpp_checkout(), make("smollm", tmp_path / "model"), tmp_path / "out"
    terms = commonest_words(language, count) or ["我想", "工作", "可以", "他们"]
    result = expanded(model, out, terms, data=real.shared_data(f"flores/{language}.dev"))
    assert len(result.tokens) > 0.9 * len(terms)
    for trace in ("tokenloupe-manifest.json", "tokenloupe/undo-1.zip"):
        (out / trace).unlink()  # as after a fine-tune
    run = cli("gguf", out, "--llama-cpp", checkout, "--out", tmp_path / "m.gguf", "--json")
    assert (run.code, run.json["tone"], run.json["pre_tokenizer"]) == (0, "good", "smollm")
    assert not differing(tmp_path / "m.gguf", out, flores(language, "devtest")[:299])


def test_a_new_word_does_not_become_a_stop_token(tmp_path):
    checkout, model = real.llama_cpp_checkout(), make("llama", tmp_path / "model")
    terms = ["humerus", "pseudarthrosis", "nontraumatic", "osteolysis", "tonsillitis"]
    assert expanded(model, tmp_path / "out", terms, pad_to=16).growth.rows_after == 32016
    converted = tokenloupe.convert_to_gguf(tmp_path / "out", checkout, tmp_path / "m.gguf")
    assert GGUFReader(converted.out).fields["tokenizer.ggml.eot_token_id"].contents() == 2


def test_the_converter_runs_no_code_of_the_models(tmp_path):
    checkout, model = real.llama_cpp_checkout(), make("smollm", tmp_path / "model")
    (model / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name, settings in {
        "config.json": {"architectures": ["QWenLMHeadModel"], "seq_length": 64, "layer_norm_epsilon": 1e-6},
        "tokenizer_config.json": {
            "tokenizer_class": "Mine",
            "auto_map": {"AutoTokenizer": ["mine.Mine", None]},
        },
    }.items():
        (model / name).write_text(json.dumps(json.loads((model / name).read_text()) | settings))
    with pytest.raises(tokenloupe.InputError, match="never does"):
        LlamaCpp.at(checkout).convert(model, tmp_path / "m.gguf", "--vocab-only")
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["model"]


def test_a_template_that_a_modelfile_cannot_follow_is_said_so(tmp_path):
    numbered = "{% for m in messages %}{{ loop.index }}. {{ m.content }}<|im_end|>{% endfor %}"
    model = model_copy(tmp_path / "model", numbered)
    modelfile = make_modelfile("m.gguf", load_tokenizer(model), [], "")
    assert "several turns" in modelfile.notes[0] and 'PARAMETER stop "<|im_end|>"' in modelfile.text
