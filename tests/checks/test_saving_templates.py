"""Saving an edited chat template through Repair, judged by what transformers loads from the copy."""

import json
import shutil

import pytest
import transformers

import real
from doctor_workshop import CHATML, edit_json
from served_cases import asking, write_chat
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.repair import plan_repair, repair
from tokenloupe.core.errors import InputError
from tokenloupe_resources import ROOT

EDITED = "{# é #}Be kind.\n" + CHATML
NAMED = [{"name": "default", "template": CHATML}, {"name": "tool_use", "template": "Tools. " + CHATML}]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "example" / "model", tmp_path / "model")


def saved(source, out):
    result = repair(DoctorRequest(str(source), chat_template=EDITED), out, cross_check=False)
    assert result.changes[0].place.startswith("the chat template") and "Be kind" in result.changes[0].after
    return transformers.AutoTokenizer.from_pretrained(out).chat_template


@pytest.mark.parametrize("other", ["chat_template.jinja", "chat_template.json", "processor_config.json"])
def test_every_file_that_holds_a_template_gets_the_edit(other, folder, tmp_path):
    (folder / other).write_text(CHATML if other.endswith("jinja") else json.dumps({"chat_template": CHATML}))
    out = tmp_path / "out"
    assert saved(folder, out) == EDITED
    assert transformers.ProcessorMixin.get_processor_dict(out)[0]["chat_template"] == EDITED
    assert json.loads((out / "tokenizer_config.json").read_text("utf-8"))["chat_template"] == EDITED
    for name in ("model.safetensors", "tokenizer.json"):
        assert (out / name).read_bytes() == (folder / name).read_bytes()


def test_named_templates_stay(folder, tmp_path):
    edit_json(folder / "tokenizer_config.json", chat_template=NAMED)
    assert saved(folder, tmp_path / "out") == {"default": EDITED, "tool_use": NAMED[1]["template"]}


def test_a_tokenizer_alone_and_a_gguf_are_saved_without_weights(tmp_path):
    sources = ROOT / "example" / "other-tokenizer", real.shared_data("gguf") / "ggml-vocab-llama-spm.gguf"
    for source in sources:
        assert saved(source, tmp_path / source.name) == EDITED
        assert not [*(tmp_path / source.name).glob("*.safetensors"), *(tmp_path / source.name).glob("*.gguf")]


@pytest.mark.parametrize(("template", "cause"), [("{% for %}", "cannot render"), (" ", "empty")])
def test_a_template_that_cannot_work_is_refused(template, cause, folder):
    with pytest.raises(InputError, match=cause):
        plan_repair(DoctorRequest(str(folder), base=str(folder), chat_template=template), False)


def test_a_cut_answer_is_not_mended_by_leaving_the_runs_settings_behind(folder, tmp_path):
    (folder / "run.yaml").write_text("stage: sft\nmodel_name_or_path: base\ntemplate: qwen\ncutoff_len: 12\n")
    data = write_chat(tmp_path / "data.jsonl", "Tell me all about the weather in Lima today.", "It is dry.")
    result = repair(asking(folder, data, chat_template=EDITED), tmp_path / "out", cross_check=False)
    assert not (tmp_path / "out" / "run.yaml").exists()
    assert "answer-truncated" in result.remaining and "answer-truncated" not in result.fixed
