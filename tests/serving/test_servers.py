"""Real Ollama and llama-server on loopback. vLLM is only a mock of its documented API."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.request import ProxyHandler, build_opener

import pytest
import transformers

import real
from doctor_workshop import CHATML
from served_cases import (
    EXAMPLE,
    GO_LLAMA,
    asking,
    checked,
    like_vllm,
    mock_server,
    model_copy,
    write_chat,
    write_gguf,
    write_modelfile,
)
from tokenloupe.checks.repair import repair
from tokenloupe.checks.served_view import served_view
from tokenloupe.core.errors import InputError
from tokenloupe.serving.connection import Connection

TURNS = [{"role": role, "content": f"Words of the {role}"} for role in ("user", "assistant", "user")]
ANSWER = {"role": "assistant", "content": "Done"}


def trained_ids(model, messages):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]


def request(address, path, body=None):
    with build_opener(ProxyHandler({})).open(
        f"http://{address}{path}", body and json.dumps(body).encode()
    ) as answer:
        return json.load(answer)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def running(command, address, path, env=None):
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    request(address, path)
                    break
                except OSError:
                    time.sleep(0.1)
            assert server.poll() is None
            yield
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The address, and a function that runs `ollama create`."""
    program, home = real.program("ollama"), tmp_path_factory.mktemp("ollama")
    address = f"127.0.0.1:{free_port()}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OLLAMA_MODELS", str(home / "models"))
        env = os.environ | {"OLLAMA_HOST": address, "HOME": str(home), "OLLAMA_NO_CLOUD": "1"}

        def create(name, modelfile):
            subprocess.run(
                [program, "create", name, "-f", modelfile], env=env, check=True, capture_output=True
            )

        with running([program, "serve"], address, "/api/version", env):
            yield address, create


# Quotes and braces mean something to Ollama, and it adds the BOS itself.
ODD = '{{ bos_token }}{{ "{{" }}'
ODD += '{% for m in messages %}["""{{ m.role }}"""]{{ m.content }}<|im_end|>{% endfor %}'
ODD += '{% if add_generation_prompt %}["""assistant"""]{% endif %}'


@pytest.mark.parametrize("template", [CHATML, ODD], ids=["chatml", "odd"])
def test_ollama_sends_other_tokens_until_the_modelfile_is_repaired(template, ollama, tmp_path):
    (address, create), model = ollama, model_copy(tmp_path / "model", template)
    write_gguf(model / "my model.gguf", template, adds_bos=template != CHATML)
    write_modelfile(
        model / "Modelfile", '"./my model.gguf"', GO_LLAMA, "<|eot_id|>", "PARAMETER num_thread 1"
    )
    data = write_chat(tmp_path / "data.jsonl", *TURNS, ANSWER)

    def count(name, messages):
        body = {"model": name, "messages": messages, "stream": False, "options": {"num_predict": 1}}
        return request(address, "/api/chat", body)["prompt_eval_count"]

    create("Org/Wrong", model / "Modelfile")
    assert "never writes" in checked(model, served="org/wrong").message  # from the store on disk
    worst = served_view(asking(model, data, server=address)).comparisons[0]
    assert worst.tone == "bad" and worst.lanes.is_rendered
    assert list(worst.lanes.trained.ids) == trained_ids(model, TURNS[:1])
    assert len(worst.lanes.served.ids) == count("org/wrong", TURNS[:1])

    out = repair(asking(model, data), tmp_path / "out", False).out
    assert "ollama create" in served_view(asking(model, served=out / "Modelfile", server=address)).failure.fix
    create("right", out / "Modelfile")
    (right,) = served_view(asking(model, data, served="right", server=address)).comparisons
    assert right.tone == "good" and list(right.lanes.served.ids) == trained_ids(model, TURNS)
    with_system = [{"role": "system", "content": "Be brief."}, *TURNS]
    assert count("right", with_system) == len(trained_ids(model, with_system))


def test_ollamas_context_is_held_against_the_longest_sample(ollama, tmp_path):
    (address, create), weights = ollama, write_gguf(tmp_path / "tiny.gguf")
    create("short", write_modelfile(tmp_path / "Modelfile", weights, more="PARAMETER num_ctx 64"))
    data = write_chat(tmp_path / "data.jsonl", "So long " * 40, "Yes", "More?", "No")
    problem = checked(EXAMPLE, served="short", server=address, data=data)
    assert problem.severity == "warning" and "context of 64 tokens" in problem.message


def test_llama_server_agrees_with_our_reading_of_a_gguf(tmp_path):
    calls = "{% for c in m.tool_calls or [] %}{{ c.function.name }}"
    calls += "{{ c.function.arguments | tojson }}{% endfor %}"
    template = "{{ bos_token }}{{ 'Brief. ' if brief }}" + CHATML.replace("<|im_end|>", calls + "<|im_end|>")
    model = model_copy(tmp_path / "model", template)
    weights, port = write_gguf(tmp_path / "tiny.gguf", template, eos=0, adds_bos=True), free_port()
    call = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1}}}],
    }
    turns = ["Sum?", call, {"role": "tool", "content": "1"}, "One"]
    data = write_chat(tmp_path / "data.jsonl", *turns, chat_template_kwargs={"brief": True})
    address = f"127.0.0.1:{port}"
    command = [
        real.program("llama-server"),
        "-m",
        weights,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-t",
        "1",
    ]
    with running(command, address, "/health"):
        (asked,) = served_view(asking(model, data, served=weights, server=f"http://{address}/v1")).comparisons
        other = checked(EXAMPLE, server=address)
    (read,) = served_view(asking(model, data, served=weights)).comparisons
    assert (asked.tone, read.tone) == ("good", "") and asked.lanes == read.lanes, asked.verdict
    assert {stop.id for stop in asked.served_stops} == {stop.id for stop in read.served_stops} == {0, 2}
    assert "puts <|endoftext|> before the prompt" in other.message


def test_vllm_is_asked_for_tokens_and_its_stops_stay_unchecked():
    tokenizer = transformers.AutoTokenizer.from_pretrained(EXAMPLE)

    def prompt(messages, opens=True):
        return tokenizer.apply_chat_template(messages, add_generation_prompt=opens)["input_ids"]

    with mock_server(like_vllm(prompt)) as (address, _):
        assert "stops were not checked" in checked(EXAMPLE, server=address).reason
    with mock_server(like_vllm(lambda messages: prompt(messages, False))) as (address, _):
        assert checked(EXAMPLE, server=address).severity == "error"


def test_no_proxy_is_used_and_no_redirect_is_followed(monkeypatch):
    with (
        mock_server(lambda *_: (200, {})) as (other, reached),
        mock_server(lambda *_: (302, f"http://{other}/")) as (address, asked),
    ):
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", f"http://{other}")
        assert "redirects" in checked(EXAMPLE, server=address).reason
    assert asked and not reached


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda *_: (200, "<html>"), "is not Ollama, llama-server or vLLM"),
        (lambda *_: (401, {}), "API key"),
        (lambda *_: (200, {"version": "1"}), "does not answer as its API says"),
        (lambda *_: (503, {"error": {"message": "Loading model"}}), "Loading model"),
    ],
)
def test_a_server_that_is_something_else_is_named_so(answer, cause):
    with mock_server(answer) as (address, _):
        assert cause in checked(EXAMPLE, server=address).reason


def test_a_server_that_is_down_and_bad_addresses():
    with socket.socket() as own:  # bound, so that nothing else is there, but not listening
        own.bind(("127.0.0.1", 0))
        assert "No server answers" in checked(EXAMPLE, server=f"127.0.0.1:{own.getsockname()[1]}").reason
    for address in ("ftp://host", "host:port", "http://", "me:secret@host"):
        with pytest.raises(InputError) as refusal:
            Connection(address)
        assert "secret" not in str(refusal.value)


def test_a_cloud_model_is_never_asked():
    listed = {"models": [{"name": "big:cloud", "remote_host": "somewhere"}]}
    known = {"/api/version": {"version": "0.24.0"}, "/api/tags": listed}
    with mock_server(lambda path, _: (200, known.get(path, {}))) as (address, asked):
        assert "no model of its own" in checked(EXAMPLE, served="big:cloud", server=address).reason
    assert "/api/chat" not in asked
