"""The real converter, llama-tokenize and Ollama, wherever they are installed."""

import json
import os
import socket
import subprocess
import time

import pytest
import requests
import tokenizers
import transformers
from gguf import GGUFReader

import real
import tokenloupe
from serving_cases import ENGLISH, commonest_words, flores, llama_cpp_ids, make, sentences
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.serving.llama_cpp import LlamaCpp
from tokenloupe.serving.modelfile import make_modelfile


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


@pytest.fixture
def ollama(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {"OLLAMA_HOST": address, "HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1"}
    program, env = real.program("ollama"), os.environ | settings
    with subprocess.Popen([program, "serve"], env=env, stderr=subprocess.DEVNULL) as server:
        for _ in range(100):
            if not subprocess.run([program, "list"], env=env, capture_output=True).returncode:
                break
            time.sleep(0.2)
        yield program, env, address
        server.terminate()


@pytest.mark.parametrize("family", ["smollm", "llama"])
def test_ollama_sends_what_the_chat_template_renders(family, ollama, tmp_path):
    (program, env, address), model = ollama, make(family, tmp_path / "model")
    if family == "llama":
        turn = '["""{{ m.role }}"""]{{ m.content }}</s>'  # quotes and braces mean something to Ollama
        template = "{{ bos_token }}{% for m in messages %}" + turn + "{% endfor %}{{ '{{' }}"
        (model / "chat_template.jinja").write_text(template)
    converted = tokenloupe.convert_to_gguf(model, real.llama_cpp_checkout(), tmp_path / "my model.gguf")
    subprocess.run(
        [program, "create", "tiny", "-f", converted.modelfile], env=env, check=True, capture_output=True
    )
    turns = [{"role": role, "content": f"Words of the {role}"} for role in ("user", "assistant", "user")]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    for messages in (turns[:1], turns, [{"role": "system", "content": "Be brief."}, *turns]):
        request = {"model": "tiny", "messages": messages, "stream": False, "_debug_render_only": True}
        answer = requests.post(f"http://{address}/api/chat", json=request, timeout=120).json()
        wanted = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        assert answer["_debug_info"]["rendered_template"] == wanted.removeprefix("<s>")


def test_a_template_that_a_modelfile_cannot_follow_is_said_so(tmp_path):
    model = make("llama", tmp_path / "model")
    numbered = "{% for m in messages %}{{ loop.index }}. {{ m.content }}</s>{% endfor %}"
    (model / "chat_template.jinja").write_text(numbered)
    modelfile = make_modelfile("m.gguf", load_tokenizer(model), [], "")
    assert "several turns" in modelfile.notes[0] and 'PARAMETER stop "</s>"' in modelfile.text
