"""Nothing made for sharing gives a canary in the data away, as text, tokens or IDs, unless that is asked."""

import html
import json
import re
import shutil
import stat
import subprocess
import sys
from dataclasses import replace

import pytest
from pypdf import PdfReader
from safetensors.numpy import load_file, save_file

from doctor_workshop import Workshop, chats, edit_json
from proof_cases import DATA, MODEL, evaluation, expanded
from tokenloupe.api.doctor import diagnose
from tokenloupe.api.proof import evaluate
from tokenloupe.api.reports import write_report
from tokenloupe.checks.markdown import as_markdown
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import read_documents
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.report.expansion import expansion_report
from tokenloupe_resources import ROOT

WORD, RARE = "children", "\u16a0"  # a word that is one token, and a rune that no probe has
SECRET = f" {WORD} {WORD} {WORD}"
ID, END = load_tokenizer(MODEL).find(f" {WORD}"), "<|endoftext|>"


def leaks(text):
    text = re.sub(r"pytest-\s*\d+", "", text)  # the number of this run, in a path, can be the ID
    return bool(re.search(rf"{WORD}|{RARE}|runic|(?<!to )\b{ID}\b", text.replace(",", ""), re.IGNORECASE))


def written(result, path, **options):
    write_report(result, path, **options)
    if path.suffix == ".pdf":
        return " ".join(page.extract_text() for page in PdfReader(path).pages)
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", path.read_text("utf-8"), flags=re.DOTALL))


def add_bos(spec):
    single = [{"SpecialToken": {"id": END, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokens = {END: {"id": END, "ids": [0], "tokens": [END]}}
    spec["post_processor"] = {"type": "TemplateProcessing", "single": single, "pair": single}
    spec["post_processor"]["special_tokens"] = tokens


def add_token(content, special=False):
    token = {"id": 6144, "content": content, "special": special}
    return lambda spec: spec["added_tokens"].append(spec["added_tokens"][0] | token)


def replace_word(spec):
    spec["normalizer"] = {"type": "Replace", "pattern": {"String": WORD}, "content": "x"}


CASES = {
    "answer-truncated": (None, chats([(SECRET, SECRET * 9)])),
    "bos-missing": (add_bos, [{"input_ids": [ID, ID, ID]}]),
    "double-bos": (add_bos, [{"text": END + SECRET}]),
    "eos-missing": (None, [{"text": SECRET}]),
    "response-boundary": (None, [{"prompt": f"{SECRET} ", "completion": WORD}]),
    "response-boundary/heading": (None, [{"text": f"{SECRET} Assistant:{SECRET}"}]),
    "special-in-answer": (add_token("<think>", True), chats([(SECRET, f"<think>{SECRET}")])),
    "marker-splits": (None, [{"text": f"{SECRET}<|{WORD}|><|eot_id|>"}]),
    "added-token-captures": (add_token("qz"), [{"text": f"{SECRET} {WORD}qz"}]),
    "pipeline-changed": (replace_word, [{"text": SECRET}]),
    "lossy-text": (None, [{"text": SECRET + RARE}]),
    "loaders-disagree": (replace_word, [{"text": SECRET}]),
}
QUOTE_NOTHING = ("answer-truncated", "special-in-answer")


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(ROOT / "example" / "model", tmp_path / "model")


@pytest.mark.parametrize("case", CASES)
def test_doctor_quotes_no_data(case, model, tmp_path):
    (change, rows), code = CASES[case], case.partition("/")[0]
    edit_json(model / "tokenizer.json", change)
    options = {"quick": code != "loaders-disagree", "max_length": 20}
    if code == "pipeline-changed":
        options["base"] = MODEL
    elif code == "lossy-text":
        options["tokenizer"] = "example:other-tokenizer"
    elif code == "loaders-disagree":
        edit_json(model / "tokenizer_config.json", tokenizer_class="GPT2Tokenizer")
    found = diagnose(model, data=Workshop(tmp_path).data(rows * 3), **options)
    (finding,) = (each for each in found.findings if each.code == code)
    if code == "pipeline-changed":  # the normaliser itself names the word, and it is the model's
        finding = replace(finding, evidence=finding.evidence[:1])
        found = replace(found, findings=(finding,))
    shared = as_markdown(found)
    assert not leaks(shared) and not leaks(written(found, tmp_path / "r.html"))
    assert code in shared and ("In samples 1, 2 and 3." in shared or not finding.samples)
    if code not in QUOTE_NOTHING:
        alone = replace(found, findings=(finding,))
        assert "--quote-data" in as_markdown(alone) and "--quote-data" not in as_markdown(alone, True)
        assert leaks(as_markdown(alone, True)) or case == "response-boundary/heading"


def test_rows_and_ids_name_nothing_of_the_data(model, tmp_path):
    tensors = load_file(model / "model.safetensors")
    tensors["model.embed_tokens.weight"][ID] = 0
    save_file(tensors, model / "model.safetensors")
    data = Workshop(tmp_path).data([{"input_ids": [ID, 98_765]}]).rename(tmp_path / "train.pdf")
    found = diagnose(model, data=data, quick=True)
    shared, whole = (as_markdown(found, asked).replace(",", "") for asked in (False, True))
    assert "Error: Some token IDs" in shared and "never learnt" in shared
    assert WORD in whole and "98765" in whole and not leaks(shared) and "98765" not in shared
    with pytest.raises(InputError, match="would replace it"):
        write_report(found, data)


def test_a_template_that_fails_on_the_data_does_not_quote_it(model, tmp_path):
    template = json.loads((model / "tokenizer_config.json").read_text())["chat_template"]
    check = "{% if messages[0].content|length > 99 %}{{ raise_exception(messages[0].content) }}{% endif %}"
    edit_json(model / "tokenizer_config.json", chat_template=check + template)
    found = diagnose(model, data=Workshop(tmp_path).data(chats([(SECRET * 9, SECRET)])), quick=True)
    assert leaks(as_markdown(found, True)) and not leaks(as_markdown(found))


@pytest.mark.parametrize("command", ["doctor --quick --markdown", "corpus example:other-tokenizer"])
@pytest.mark.parametrize("flag", [(), ("--quote-data",)])
def test_the_flag_decides(cli, tmp_path, command, flag):
    data, pdf = Workshop(tmp_path).data([{"text": f"{SECRET} {WORD}xq'd"}] * 9), tmp_path / "r.pdf"
    out = cli(*command.split(), MODEL, "--data", data, "--report", pdf, *flag).out
    assert leaks(" ".join(page.extract_text() for page in PdfReader(pdf).pages)) == bool(flag)
    assert leaks(out) == (bool(flag) and "doctor" in command)


def test_the_evaluation_keeps_the_terms_and_drops_the_documents(tmp_path):
    canary, data = "zqzqzq", tmp_path / "notes.txt"
    lines = list(read_documents(DATA))[:12]
    data.write_text("".join(f"{canary} " + line.replace(" ", f" {canary} ") + "\n" for line in lines))
    found = evaluate(MODEL, expanded("mean"), data, general=data)
    passage = replace(found.meanings[0], question=f"We saw {canary} and {found.meanings[0].term}")
    found = replace(found, meanings=(passage, *found.meanings[1:]))
    shared, whole = (
        "".join(written(found, tmp_path / "r.html", quote_data=asked).split()) for asked in (False, True)
    )
    assert canary in whole and "zq" not in shared and "--quote-data" in shared
    assert found.tokens[0].label in shared and "".join(found.meanings[1].question.split()) in shared


def test_the_evaluation_keeps_what_is_about_our_own_prose():
    found = evaluation("mean")
    assert repr(found.harm.samples[0].prompt) in repr(expansion_report(found))


def test_the_log_is_private_and_holds_no_message(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path))
    script = """
import sys, tokenloupe.cli.main, tokenloupe.__main__
def fail(argv):
    try:
        {}[argv[0]]
    except KeyError as error:
        raise ValueError("two\\n  " + argv[0]) from error
tokenloupe.cli.main.main = fail
sys.exit(tokenloupe.__main__.main())"""
    assert subprocess.run([sys.executable, "-c", script, SECRET], capture_output=True).returncode == 2
    logged = (log := tmp_path / "log" / "tokenloupe.log").read_text()
    assert WORD not in logged and all(part in logged for part in ("KeyError", "ValueError", "in fail"))
    assert sys.platform == "win32" or stat.S_IMODE(log.stat().st_mode) == 0o600
