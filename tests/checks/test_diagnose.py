"""Whole examinations: stock models, causes and consequences, damaged files, and the commands."""

import pytest

import real
from doctor_workshop import (
    CHATML,
    base_folder,
    chats,
    edit_json,
    grow,
    model,
    request,
    tokenizer,
    with_lora,
)
from real import DISTILGPT2, PYTHIA, SMOL, SMOL_INSTRUCT
from tokenloupe.api.doctor import diagnose
from tokenloupe.checks import diagnose as engine
from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.markdown import as_markdown
from tokenloupe.core import progress


@pytest.mark.parametrize("repo", real.MODELS)
def test_stock_models_have_no_error(repo):
    diagnosis = diagnose(real.model_folder(repo))
    assert not diagnosis.has_errors, diagnosis.findings
    assert diagnosis.count("warning") <= 2
    assert {"wrong-tokenizer", "untrained-rows"} <= set(diagnosis.passed)
    if repo in (real.XLMR, real.T5):
        assert "loaders-disagree" in diagnosis.passed


def test_a_stock_fine_tune_has_no_error_against_its_base_and_data(shop):
    found = engine.diagnose(request(SMOL_INSTRUCT, SMOL, data=shop.data(chats()), max_length=512), False)
    assert [(finding.code, finding.severity) for finding in found.findings] == [("pad-is-eos", "info")]
    not_run = {item.code for item in found.skipped if "--run" not in item.reason}
    assert not_run == {"served-differently", "loaders-disagree"}


def test_consequences_are_grouped_under_their_cause(shop):
    findings = diagnose(shop.stock(SMOL, tokenizer(DISTILGPT2)), base=base_folder(SMOL), quick=True).findings
    assert findings[0].code == "wrong-tokenizer"
    following = {finding.code for finding in findings if finding.caused_by == "wrong-tokenizer"}
    assert {"ids-moved", "ids-out-of-range", "stale-special-id"} <= following


def test_quick_findings_are_published_before_rows_are_read(shop):
    early, steps = [], []
    with progress.listen(steps.append, early.append):
        final = diagnose(edit_json(shop.stock(SMOL) / "config.json", eos_token_id=60000), quick=True)
    assert early[0].findings[0].code == "stale-special-id"
    assert "non-finite-rows" in early[0].pending and not final.pending
    assert "still looking" in early[0].verdict and not early[0].findings[0].repairable
    assert final.findings[0].repairable
    bar = [step.overall for step in steps]
    assert bar == sorted(bar) and bar[0] < 0.1 and bar[-1] > 0.7 and len(set(bar)) > 20


def test_an_adapter_finds_its_base_and_survives_without_it(shop):
    network, words = model(SMOL), tokenizer(SMOL)
    grow(network, words, ["nephropathy"])
    folder = shop.save(with_lora(network), words)
    found = diagnose(folder, quick=True)
    assert found.base == str(base_folder(SMOL))
    assert [(each.code, each.caused_by) for each in found.findings[:2]] == [
        ("adapter-missing-rows", None),
        ("untrained-rows", "adapter-missing-rows"),
    ]
    edit_json(folder / "adapter_config.json", base_model_name_or_path=str(shop.path()))
    lost = diagnose(folder, quick=True)
    assert "--base" in {item.code: item.reason for item in lost.skipped}["adapter-missing-rows"]
    assert "non-finite-rows" in lost.passed and not lost.unreadable


def test_an_expansion_names_its_base_and_is_healthy(shop, cli):
    terms, out = shop.path(".txt"), shop.path()
    terms.write_text("nephropathy\nneuropathy\nMénière\nheart failure\nrenal\n", encoding="utf-8")
    source = shop.save(model(PYTHIA), repo=PYTHIA)
    assert cli("expand", source, "--terms", terms, "--out", out, "--budget", 0).code == 0
    found = diagnose(out, quick=True)
    assert found.base == str(source)
    assert not [finding for finding in found.findings if finding.severity != "info"]


def test_cut_weights_are_named_and_the_rest_is_still_checked(shop, cli):
    folder = shop.stock(DISTILGPT2, chat_template=CHATML)
    with (folder / "model.safetensors").open("rb") as file:
        start = file.read(100_000)
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").write_bytes(start)
    result = cli("doctor", folder, "--quick")
    assert result.code == 2 and "model.safetensors" in result.err and "marker-splits" in result.out


def test_a_tokenizer_alone_is_checked_and_says_what_it_lacks(shop):
    folder = shop.path()
    tokenizer(SMOL_INSTRUCT).save_pretrained(folder)
    found = diagnose(folder, quick=True)
    assert not found.has_errors
    assert "weights" in {item.code: item.reason for item in found.skipped}["untrained-rows"]


def test_the_command_keeps_its_contract(shop, cli):
    broken = edit_json(shop.stock(SMOL_INSTRUCT) / "generation_config.json", eos_token_id=0)
    result = cli("doctor", broken, "--json", "--quick")
    assert result.code == 1 and result.json["schema"] == 1
    assert all({"code", "severity", "message", "fix", "ids"} <= set(each) for each in result.json["findings"])
    assert all(set(each) == {"code", "reason"} for each in result.json["skipped"])
    assert cli("doctor", base_folder(SMOL_INSTRUCT), "--quick").code == 0
    empty = shop.path()
    empty.mkdir()
    for arguments in ([empty], [broken, "--base", shop.path()], [broken, "--data", shop.path(".jsonl")]):
        result = cli("doctor", *arguments, "--json")
        assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)


def test_markdown_keeps_tokens_as_text(shop):
    report = as_markdown(diagnose(shop.stock(SMOL, pad_token="<img src=x>|[a](b)"), quick=True))
    assert r"\<img·src=x\>\|\[a\](b)" in report and "(`ids-out-of-range`)" in report
    assert "<img" not in report.replace(r"\<img", "")


def test_every_check_is_described_and_the_docs_are_current():
    import runpy

    assert len(all_checks()) == 47
    assert all(check.symptoms for check in all_checks().values())
    page = runpy.run_path(str(real.ROOT / "docs" / "make_checks.py"))["page"]()
    assert (real.ROOT / "docs" / "checks.md").read_text(encoding="utf-8") == page, "run docs/make_checks.py"
