"""Files as each released format version wrote them. Add samples to tests/stored; never rewrite one."""

import json
import shutil
from dataclasses import astuple

import pytest

import tokenloupe
from real import ROOT
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.gui import settings
from tokenloupe.gui.migrations import upgraded
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.workspace import load_workspace

STORED = ROOT / "tests" / "stored"


def holds(state, stored):
    """Later releases may add keys."""
    if isinstance(stored, dict):
        return all(key in state and holds(state[key], value) for key, value in stored.items())
    return state == stored


@pytest.mark.parametrize("path", sorted(STORED.glob("workspace-*")), ids=lambda path: path.name)
def test_a_stored_workspace_opens_whole(window, settle, path):
    stored = json.loads(path.read_text(encoding="utf-8"))
    window.open_workspace(path)
    settle()
    assert (window.session.text, window.stack.page_name) == (stored["text"], stored["page"])
    assert window.session.setup.b.source == stored["sources"]["b"]["source"]
    pages = upgraded(stored["pages"], stored["version"])
    for name in PAGE_NAMES:
        assert holds(json.loads(json.dumps(window.page(name).save_state())), pages.get(name, {})), name


def test_a_corpus_tab_that_was_stored_by_its_label_opens(window, tmp_path):
    stored = json.loads((STORED / "workspace-v1.tokenloupe").read_text(encoding="utf-8"))
    stored["pages"]["corpus"]["tab"] = "Documents"
    (path := tmp_path / "labelled.tokenloupe").write_text(json.dumps(stored))
    window.stack.restore(load_workspace(path))
    assert window.page("corpus").tab == "more"
    assert window.page("corpus").save_state()["tab"] == "documents"


def test_a_first_workspace_keeps_every_choice_of_the_wizard(window, settle, tmp_path):
    stored = json.loads((STORED / "workspace-v1.tokenloupe").read_text(encoding="utf-8"))
    steps = stored["pages"]["expand"]["steps"]
    steps["Train"] = {"Passages": 5.0, "Epochs": 3.0, "Learning rate": 0.5, "donor": "mine", "script": True}
    steps["Approve"] = {"E11.9": {"verdict": "rejected", "note": "rare"}}
    steps["Prove"] |= {"Documents": 40.0, "Price": 2.0, "prompts": "Hello"}
    (path := tmp_path / "first.tokenloupe").write_text(json.dumps(stored))
    window.open_workspace(path)
    settle()
    state, panel = window.page("expand").state, window.page("expand").wizard.steps[-1].panel
    assert (state.typed, state.start.method) == ("hypertension\nE11.9", "weighted")
    assert state.data.path.endswith("clinical.txt") and state.decisions["E11.9"].note == "rare"
    assert (astuple(state.settings), state.donor, state.with_script) == ((5, 3, 0.5), "mine", True)
    assert (panel.limit.value(), panel.price.value(), panel.prompts.toPlainText()) == (40, 2, "Hello")

    stored["pages"]["expand"]["choices"]["typed"] = ""
    path.write_text(json.dumps(stored))
    window.open_workspace(path)
    settle()
    assert state.start.method == "reading"


@pytest.mark.parametrize("path", sorted(STORED.glob("settings-*")), ids=lambda path: path.name)
def test_stored_settings_open_whole_and_survive_a_change(path, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path))
    (tmp_path / "config").mkdir()
    shutil.copyfile(path, tmp_path / "config" / "settings.json")
    settings.remember_source("new")
    assert settings.settings().theme == "dark"
    assert settings.settings().recent_sources == ["new", "example:model", "openai-community/gpt2"]


@pytest.mark.parametrize("name", ["expansion-v1/tokenloupe-manifest.json", "centroid-manifest-v1.json"])
def test_a_first_manifest_replays_to_the_same_rows(name, tmp_path):
    tokenloupe.replay(STORED / name, "example:model", tmp_path)
    paths = STORED / name, tmp_path / "tokenloupe-manifest.json"
    stored, written = (json.loads(path.read_bytes())["batches"][0] for path in paths)
    assert all(
        now.items() >= then.items() for now, then in zip(written["tokens"], stored["tokens"], strict=True)
    )
    for tensor, hashes in stored["grown_tensors"].items():
        assert written["grown_tensors"][tensor]["old_rows"] == hashes["old_rows"]
        # Eighths are exact. Other weights round to a last bit that depends on the processor.
        assert (
            stored["method"] != "centroid"
            or written["grown_tensors"][tensor]["new_rows"] == hashes["new_rows"]
        )


def test_a_stored_chain_of_reshapings_replays_and_reverts(tmp_path):
    stored, model = STORED / "reshaping-v4", tmp_path / "reshaped"
    tokenloupe.replay(stored / "tokenloupe-manifest.json", "example:model", model)
    written, batches = (
        json.loads((each / "tokenloupe-manifest.json").read_bytes())["batches"] for each in (model, stored)
    )
    for key in ("renumbering", "language", "tokens"):
        assert [batch[key] for batch in written] == [batch[key] for batch in batches]
    shutil.copytree(stored, model, dirs_exist_ok=True)
    assert [entry.way for entry in tokenloupe.expansion_history(model).entries] == ["prune", "language"]
    tokenloupe.revert(model, tmp_path / "pruned")
    assert tokenloupe.revert(tmp_path / "pruned", tmp_path / "original").identical


@pytest.mark.parametrize("folder", sorted(STORED.glob("expansion-*")), ids=lambda path: path.name)
def test_a_stored_manifest_replays_and_reverts(folder, tmp_path):
    manifest, expanded = folder / "tokenloupe-manifest.json", tmp_path / "expanded"
    tokenloupe.replay(manifest, "example:model", expanded)
    (batch,) = json.loads(manifest.read_text(encoding="utf-8"))["batches"]
    assert [load_tokenizer(expanded).piece(token["id"]) for token in batch["tokens"]] == [
        token["piece"] for token in batch["tokens"]
    ]
    shutil.copytree(folder, expanded, dirs_exist_ok=True)
    tokenloupe.revert(expanded, tmp_path / "reverted")
    for source in (tmp_path / "reverted", "example:model"):
        assert load_tokenizer(source).size == len(load_checkpoint(source).embedding) == batch["rows_before"]
