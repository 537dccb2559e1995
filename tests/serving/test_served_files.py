"""Trained against served, from files alone."""

import json

import pytest

from doctor_workshop import CHATML, edit_json
from real import shared_data
from served_cases import (
    EXAMPLE,
    GO_CHATML,
    GO_LLAMA,
    asking,
    checked,
    mock_server,
    model_copy,
    write_chat,
    write_gguf,
    write_modelfile,
)
from tokenloupe.api.reports import write_report
from tokenloupe.checks.diagnose import diagnose
from tokenloupe.checks.findings import Skipped
from tokenloupe.checks.repair import plan_repair, repair
from tokenloupe.checks.served_view import served_view
from tokenloupe.checks.vocabularies import rebuilt
from tokenloupe.core.errors import InputError
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.serving.comparison import compare_files
from tokenloupe.serving.modelfile import Modelfile, parse_modelfile
from tokenloupe.serving.results import Trained
from tokenloupe.serving.served import Served, open_served, sort_sources

OTHER_ROLES = CHATML.replace("{{ m.role }}", "{{ m.role | upper }}")
DEFAULT_SYSTEM = (
    "{% if messages[0].role != 'system' %}<|im_start|>system\nBe kind.<|im_end|>\n{% endif %}" + CHATML
)


@pytest.fixture(autouse=True)
def no_ollama_store(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("gguf") / "tiny.gguf")


def renamed(place, text):
    return lambda tokens: tokens.__setitem__(place, text)


def test_healthy_pairs_and_other_text_with_the_same_ids_are_quiet(weights, tmp_path):
    (other := tmp_path / "other.jinja").write_text("{# reworded #}" + CHATML.replace("m.role", "m['role']"))
    for options in ({"served": weights}, {"tokenizer": weights}, {"served": other}):
        assert checked(EXAMPLE, **options) is None
    assert "--served" in checked(EXAMPLE).reason


@pytest.mark.parametrize(
    ("options", "severity", "words"),
    [
        ({"template": OTHER_ROLES}, "error", "other tokens than were trained"),
        ({"template": CHATML.partition("{% if add")[0]}, "error", "other tokens"),  # no generation prompt
        ({"template": "{{ raise_exception('no') }}"}, "error", "cannot make a prompt"),
        ({"template": DEFAULT_SYSTEM}, "warning", "another system prompt"),
        ({"adds_bos": True}, "warning", "puts <|endoftext|> before the prompt"),
        ({"change": renamed(6000, "zzzz")}, "error", "lacks 1 trained token"),
        ({"eos": 0, "change": renamed(2, "<|done|>")}, "error", "stops only on <|endoftext|>"),
    ],
)
def test_a_gguf_in_the_folder_that_differs(options, severity, words, tmp_path):
    write_gguf((model := model_copy(tmp_path / "model")) / "tiny.gguf", **options)
    problem = checked(model)
    assert (problem.severity, words in problem.message) == (severity, True), problem.message


@pytest.mark.parametrize(
    ("template", "severity", "words"),
    [
        (GO_LLAMA, "error", "never writes <|im_start|> or <|im_end|>, and writes <|start_header_id|>"),
        ("{{ .Prompt }}", "error", "never writes <|im_start|>"),
        ("{{/* <|im_start|> <|im_end|> */}}[INST] {{ .Prompt }} [/INST]", "error", "never writes"),
        (CHATML, "error", "is Jinja"),
        (GO_CHATML.replace("\n", "\r\n"), "warning", "line ends"),
        (None, "warning", "no TEMPLATE"),
    ],
)
def test_a_modelfile_with_another_template(template, severity, words, weights, tmp_path):
    problem = checked(EXAMPLE, served=write_modelfile(tmp_path / "Modelfile", weights, template))
    assert (problem.severity, words in problem.message) == (severity, True), problem.message


def test_a_modelfile_whose_text_is_right_is_never_passed_or_green(weights, tmp_path):
    for stop in ("<|im_end|>", None):  # the GGUF's own EOS stops it
        path = write_modelfile(tmp_path / "Modelfile", weights, stop=stop)
        outcome = checked(EXAMPLE, served=path)
        assert isinstance(outcome, Skipped) and "--server" in outcome.reason
        assert served_view(asking(EXAMPLE, served=path)).comparisons[0].tone == ""


def test_stops_that_are_missing_or_cut_an_answer(tmp_path):
    path = write_modelfile(tmp_path / "Modelfile", "./elsewhere.gguf", stop="</s>")
    assert checked(EXAMPLE, served=path).severity == "error"
    write_gguf(tmp_path / "elsewhere.gguf", eos=0)
    assert "Ollama's own does not" in checked(EXAMPLE, served=path).message
    write_modelfile(path, "./elsewhere.gguf", more='PARAMETER stop "###"')
    data = write_chat(tmp_path / "data.jsonl", "A title?", "### Title")
    assert "stops on ###" in checked(EXAMPLE, served=path, data=data).message


def test_a_default_system_prompt_matters_only_if_the_data_relied_on_it(weights, tmp_path):
    model = model_copy(tmp_path / "model", DEFAULT_SYSTEM)
    write_modelfile(model / "Modelfile", weights)
    assert checked(model).severity == "info"
    assert checked(model, data=write_chat(tmp_path / "a.jsonl", "Hi", "Hello")).severity == "warning"
    own = [{"role": role, "content": "Hi"} for role in ("system", "user", "assistant")]
    assert isinstance(checked(model, data=write_chat(tmp_path / "b.jsonl", *own)), Skipped)


def test_each_turn_is_checked_and_dropped_reasoning_is_only_info(tmp_path):
    thinking = "{% if loop.last and m.thinking %}<think>{{ m.thinking }}</think>{% endif %}{{ m.content }}"
    answer = {"role": "assistant", "content": "Yes", "thinking": "Hmm"}
    data = write_chat(tmp_path / "data.jsonl", "One", answer, "Two", answer, "Three", answer)
    late = CHATML.replace("{{ m.content }}", "{{ m.content }}{{ '!' * (loop.index == 5) }}")
    (served := tmp_path / "served.jinja").write_text(late)
    assert "answer 3 of the data's first" in checked(EXAMPLE, served=served, data=data).message

    opens = CHATML.replace("assistant\n{% endif", "assistant\n<think>{% endif").replace(
        "{{ m.content }}", thinking
    )
    misnamed = CHATML.replace("<|im_start|>assistant", "<|im_start|>bot")
    for name, template, severity in (("a", opens, "info"), ("b", misnamed, "warning")):
        served.write_text(template)
        problem = checked(model_copy(tmp_path / name, template), served=served, data=data)
        assert problem.severity == severity and "trained text begins" in problem.message
    assert checked(tmp_path / "a", served=tmp_path / "a" / "tokenizer_config.json") is None


def test_a_second_template_in_the_folder_is_found_and_repaired(tmp_path):
    model = model_copy(tmp_path / "model", OTHER_ROLES)
    (model / "chat_template.jinja").write_text(CHATML)
    (model / "chat_template.json").write_text(json.dumps({"chat_template": "{# same #}" + CHATML}))
    problem = checked(model)
    assert problem.severity == "warning" and "tokenizer_config.json" in problem.message
    assert "chat_template.json" not in problem.message
    assert repair(asking(model), tmp_path / "out", False).fixed == ("served-differently",)
    assert json.loads((tmp_path / "out" / "tokenizer_config.json").read_text())["chat_template"] == CHATML


def test_repair_changes_only_what_is_wrong_in_a_modelfile(tmp_path):
    weights = write_gguf(tmp_path / "tiny.gguf", eos=0)
    more = 'PARAMETER temperature 0.3\nSYSTEM """Say "hi"\ntwice."""'
    path = write_modelfile(tmp_path / "Modelfile", "tiny.gguf", stop=None, more=more)
    for model in (model_copy(tmp_path / "model"), weights):
        result = repair(asking(model, served=path), tmp_path / f"{model.stem}-out", False)
        new = parse_modelfile((result.out / "Modelfile").read_text(), "")
        assert "served-differently" in result.fixed and "<|im_end|>" in new.stops
        assert (new.origin, new.template, new.system) == (str(weights), GO_CHATML, 'Say "hi"\ntwice.')
        assert new.others == (("PARAMETER temperature", "0.3"),)
    assert [file.name for file in result.out.iterdir()] == ["Modelfile"]


def test_a_gguf_that_stays_behind_is_not_called_fixed(tmp_path):
    model = edit_json(model_copy(tmp_path / "model") / "generation_config.json", eos_token_id=0)
    write_gguf(model / "tiny.gguf", OTHER_ROLES)
    assert repair(asking(model), tmp_path / "out", False).fixed == ("stop-token-mismatch",)


def test_beside_a_gguf_only_the_modelfiles_that_name_it_count(tmp_path):
    weights = write_gguf(tmp_path / "tiny.gguf")
    write_modelfile(tmp_path / "other.Modelfile", "other.gguf", GO_LLAMA)
    assert isinstance(checked(weights), Skipped)
    write_modelfile(tmp_path / "Modelfile", "/content/tiny.gguf", GO_LLAMA)
    assert checked(weights).message.startswith("Modelfile has another template")


def test_a_modelfile_given_as_the_model_or_the_tokenizer(weights, tmp_path):
    path = str(write_modelfile(tmp_path / "mine.txt", weights))
    assert sort_sources(path, None, None) == (str(weights), None, path)
    assert sort_sources("model", path, None) == ("model", None, path)
    assert sort_sources(str(weights), str(EXAMPLE), None) == (str(weights), str(EXAMPLE), None)
    with pytest.raises(InputError, match="FROM line is not here"):
        sort_sources(str(write_modelfile(tmp_path / "Modelfile", "org/model")), None, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('FROM a\nTEMPLATE """open', "never closed"),
        ("FROM a\nSTOP b", "Line 2"),
        ("Words.", "no chat template"),
    ],
)
def test_a_file_that_cannot_be_served_is_refused(text, cause, tmp_path):
    (path := tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_served(str(path))


def test_the_report_shows_lanes_and_stops_and_quotes_data_only_on_request(tmp_path):
    served = write_gguf(tmp_path / "tiny.gguf", OTHER_ROLES)
    data = write_chat(tmp_path / "data.jsonl", "the patient", "Yes")
    found = diagnose(asking(EXAMPLE, served=served, data=data), cross_check=False)
    for quote in (True, False):
        write_report(found, tmp_path / f"{quote}.html", quote_data=quote)
        page = (tmp_path / f"{quote}.html").read_text("utf-8")
        assert "Where each stops" in page and "as served" in page
        assert ("patient" in page) == quote


TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {}}}]


def test_a_later_row_of_another_shape_and_the_longest_are_compared(weights, tmp_path):
    model = model_copy(tmp_path / "model", "{{ tools | tojson if tools }}" + CHATML)
    rows = [("Hi", {}), ("Hello", {}), ("Sum", {"tools": TOOLS}), ("So long " * 30, {})]
    lines = [write_chat(tmp_path / "row", text, "Yes", **more).read_text() for text, more in rows]
    (data := tmp_path / "data.jsonl").write_text("".join(lines))
    assert "sample 3 of the data" in checked(model, served=weights, data=data).message
    path = write_modelfile(tmp_path / "Modelfile", weights, more="PARAMETER num_ctx 32")
    message = checked(model, served=path, data=data).message
    assert "never writes them" in message and "context of 32 tokens, and sample 4" in message


def test_repair_keeps_a_template_with_tools_and_leaves_no_stray_system_prompt(weights, tmp_path):
    model, data = model_copy(tmp_path / "model", DEFAULT_SYSTEM), write_chat(tmp_path / "a.jsonl", "Hi", "Yo")

    def repaired(name, template, more=""):
        path = write_modelfile(tmp_path / "Modelfile", weights, template, "</s>", more)
        result = repair(asking(model, data, served=path), tmp_path / name, False)
        return result, parse_modelfile((result.out / "Modelfile").read_text(), "")

    result, new = repaired("a", "{{ .Tools }}" + GO_CHATML)
    assert (new.template, new.system) == ("{{ .Tools }}" + GO_CHATML, "Be kind.")
    result, new = repaired("b", GO_LLAMA, "SYSTEM You are Bob")
    assert "served-differently" in result.fixed and not new.system
    path = write_modelfile(tmp_path / "Modelfile", weights, "{{ .Tools }}" + GO_LLAMA)
    result = repair(asking(model, data, served=path), tmp_path / "c", False)
    assert "served-differently" in result.remaining and "by hand" in " ".join(result.advice)


@pytest.mark.parametrize("ending", [" \n", "\n ", "\n\n"])
def test_a_stray_blank_in_the_generation_prompt_is_no_design(ending, tmp_path):
    model = model_copy(
        tmp_path / "model", CHATML.replace("assistant\n{%", "assistant" + ending + "{{ '' }}{%")
    )
    data = write_chat(tmp_path / "data.jsonl", "Hi", "Hello")
    assert checked(model, served=model / "tokenizer_config.json", data=data).severity == "warning"


def test_what_was_named_and_cannot_be_checked_fails_the_command(cli):
    with mock_server(lambda *_: (401, {})) as (address, _):
        for options in (("--server", address), ("--served", "mistyped")):
            assert cli("doctor", EXAMPLE, "--quick", *options).code == 2


def test_sentencepieces_runs_of_blanks_are_only_a_note():
    own = load_tokenizer(shared_data("gguf/ggml-vocab-llama-spm.gguf"))
    spec = json.loads(own.backend.to_str())
    merges = sorted(spec["model"]["merges"], key=lambda pair: bool("".join(pair).strip("▁ ")))
    other = rebuilt(own, {"model": spec["model"] | {"merges": merges}})  # blanks join first
    trained = Trained(other, (2,), "the tokenizer")
    for served in (Served("a", "", own.name), Served("b", "", own.name, modelfile=Modelfile(own.name))):
        (fault,) = compare_files(trained, served).faults
        assert fault.severity == "info" and "had “·· Z" in fault.sentence


def test_the_preview_of_an_edited_template_shows_each_changed_place(tmp_path):
    old = "{# " + "long " * 50 + "one #}\n" + CHATML + "\n{# two #}"
    new = old.replace("one #", "uno #").replace("two", "dos")
    first, second = plan_repair(asking(model_copy(tmp_path / "model", old), chat_template=new), False).changes
    assert "one #" in first.before and "uno #" in first.after and "dos" in second.after
