import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

from proof_cases import DATA, MODEL, expanded, recipe
from tokenloupe.expansion.manifest import MANIFEST_NAME, Decision, batches_of
from tokenloupe.expansion.proof import watch
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.gui.widgets import files


@pytest.fixture
def click(qtbot, settle):
    def press(widget):
        assert widget.isVisible() and widget.isEnabled()
        qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)
        settle()

    return press


def open_page(window, settle, model):
    window.session.open("model", str(model))
    page = window.show_page("expand")
    settle()
    return page


def test_train_approve_export_and_prove(window, qtbot, settle, click, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "lists_path", lambda: tmp_path / "lists.json")
    page = open_page(window, settle, MODEL)
    page.open_wizard([term.text for term in recipe().terms[:4]])
    wizard = page.wizard
    wizard.step.picker.set_source(DATA)
    settle()
    click(wizard.next_button)
    click(next(link for link in wizard.step_buttons if link.toolTip().count("Optional")))

    train = wizard.step
    assert "Runs on" in train.memory.text()
    click(train.advanced_button)
    train.epochs.setValue(1)
    train.training.partial.connect(train.training.cancel)
    click(train.train_button)
    assert page.state.rows is None and wizard.next_button.isEnabled()
    train.training.partial.disconnect(train.training.cancel)
    click(train.train_button)
    assert len(train.plot.curves) == 2 and "Trained" in train.verdict.label.text()
    assert len(train.table.items) == 4 and any(shift.before != shift.after for shift in train.table.items)

    click(wizard.next_button)
    approve = wizard.step
    watched = approve.table.items[-1]
    approve.words.setText(load_tokenizer(MODEL).text(watched.neighbours[0][0]))
    click(approve.apply_button)
    flagged = approve.table.items[0]
    assert flagged.concerns and "no safety verdict" in approve.verdict.label.text()
    qtbot.keyClicks(approve.note, "not this")
    click(approve.reject_button)
    saved = page.save_state()

    click(wizard.next_button)
    wizard.step.folder.setText(str(tmp_path / "out"))
    click(wizard.step.export_button)
    (batch,) = batches_of(str(tmp_path / "out"))
    assert batch.decisions == {flagged.term: Decision("rejected", "not this")} and "training" in batch.extras
    assert wizard.step.figures["tokens"][0].text() == f"+{len(batch.tokens)}"
    assert flagged.term not in {token.term for token in batch.tokens}

    click(wizard.next_button)
    prove, panel = wizard.step, wizard.step.panel
    panel.prompts.setPlainText("<b>He has osteoarthritis")
    click(panel.evaluate_button)
    assert panel.result.control and prove.verdict.label.text() == panel.result.verdict
    assert [item.prompt for item in panel.view.prompts.items] == ["<b>He has osteoarthritis"]
    panel.price.setValue(3)
    assert panel.view.tiles[1][1].text() == "saved a month"
    monkeypatch.setattr(files, "ask_save_file", lambda *_: tmp_path / "report.html")
    click(panel.report.button)
    assert "saved a month" in (tmp_path / "report.html").read_text(encoding="utf-8")

    click(panel.advanced_button)
    click(prove.adapter_button)
    assert panel.result.expanded.source.endswith("out-lora") and len(panel.result.trainings) == 2

    page.restore_state(saved)
    assert page.state.decisions == batch.decisions and page.state.rows is None


def test_history_revert_and_replay(window, settle, click, tmp_path, monkeypatch):
    overview = open_page(window, settle, expanded("weighted")).overview
    history = overview.history
    assert "match their hashes" in overview.verdict.label.text() and overview.evaluation.base.text() == MODEL
    history.tokens.item_chosen.emit(history.tokens.items[0])
    assert window.session.selection.row == history.tokens.items[0].id

    monkeypatch.setattr(files, "ask_folder", lambda *_: tmp_path)
    click(history.revert_button)
    assert "identical to before" in overview.verdict.label.text()
    click(overview.verdict.action_button)
    assert window.session.setup.model == str(tmp_path) and not history.batches.items

    (newer := tmp_path / "newer").mkdir()
    monkeypatch.setattr(files, "ask_folder", lambda *_: newer)
    monkeypatch.setattr(files, "ask_open_file", lambda *_: Path(expanded("weighted"), MANIFEST_NAME))
    click(history.replay_button)
    assert load_tokenizer(newer).all_bytes == load_tokenizer(expanded("weighted")).all_bytes


def test_a_newer_manifest_is_explained(window, settle, tmp_path):
    folder = shutil.copytree(expanded("weighted"), tmp_path / "model")
    (folder / MANIFEST_NAME).write_text('{"version": 99}')
    overview = open_page(window, settle, folder).overview
    assert "Update tokenloupe" in overview.history.reading.problem.text()
    assert "cannot be read" in overview.verdict.label.text()
