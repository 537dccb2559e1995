"""Files as each released format version wrote them. Add samples to tests/stored; never rewrite one."""

import json
import shutil

import pytest

import tokenloupe
from real import ROOT
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.gui import settings
from tokenloupe.gui.pages import PAGE_NAMES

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
    assert (window.session.text, window.page_name) == (stored["text"], stored["page"])
    assert window.session.setup.b.source == stored["sources"]["b"]["source"]
    for name in PAGE_NAMES:
        assert holds(json.loads(json.dumps(window.page(name).save_state())), stored["pages"][name]), name


@pytest.mark.parametrize("path", sorted(STORED.glob("settings-*")), ids=lambda path: path.name)
def test_stored_settings_open_whole_and_survive_a_change(path, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path))
    (tmp_path / "config").mkdir()
    shutil.copyfile(path, tmp_path / "config" / "settings.json")
    settings.remember_source("new")
    assert settings.setting("theme", "") == "dark"
    assert settings.recent_sources() == ["new", "example:model", "openai-community/gpt2"]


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
