import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt

from proof_cases import DATA, MODEL, QUICK, expanded, recipe
from tokenloupe.expansion import watch
from tokenloupe.expansion.manifest import MANIFEST_NAME, Decision, batches_of
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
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


def test_judge_train_export_and_prove(window, qtbot, settle, click, tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "lists_path", lambda: tmp_path / "lists.json")
    page = open_page(window, settle, MODEL)
    page.open_wizard([*(term.text for term in recipe().terms[:3]), "lawmakers"])
    page.state.describe("lawmakers", "Congress")
    wizard = page.wizard
    wizard.step.picker.set_source(DATA)
    settle()
    click(wizard.next_button)

    check, judging = wizard.step, wizard.step.watch
    check.tabs.setCurrentWidget(judging)
    click(judging.edit_button)
    judging.words.setText("Congress")
    click(judging.apply_button)
    flagged = judging.table.items[0]
    assert flagged.term == "lawmakers" and flagged.concerns and "no safety verdict" in judging.sentence.text()
    assert "1 term may deserve a look" in check.verdict.label.text()
    qtbot.keyClicks(judging.note, "not this")
    click(judging.reject_button)
    assert check.verdict.label.text().startswith("3 terms")

    page.state.settings = QUICK
    click(wizard.next_button)
    preview = wizard.step
    preview.tabs.setCurrentWidget(preview.training)
    preview.preparing.partial.connect(preview.preparing.cancel)
    qtbot.mouseClick(preview.training.refines, Qt.MouseButton.LeftButton, pos=QPoint(8, 8))
    settle()
    assert page.state.refines and not page.state.prepared.training and wizard.next_button.isEnabled()
    preview.preparing.partial.disconnect(preview.preparing.cancel)
    click(preview.verdict.action_button)
    assert preview.training.plot.curves and len(page.state.prepared.rounds) == 3
    saved, previewed = page.save_state(), page.state.prepared.rows.embedding

    click(wizard.next_button)
    wizard.step.folder.setText(str(tmp_path / "out"))
    if wizard.step.accept_risk.isVisible():
        wizard.step.accept_risk.setChecked(True)
    click(wizard.step.export_button)
    (batch,) = batches_of(str(tmp_path / "out"))
    assert batch.decisions == {flagged.term: Decision("rejected", "not this")} and "training" in batch.extras
    assert wizard.step.figures["tokens"][0].text() == f"+{len(batch.tokens)}"
    assert flagged.term not in {token.term for token in batch.tokens}
    written = load_checkpoint(tmp_path / "out").embedding.rows([token.id for token in batch.tokens])
    assert written == pytest.approx(previewed, abs=1e-3)

    click(wizard.next_button)
    prove, panel = wizard.step, wizard.step.panel
    panel.prompts.setPlainText("<b>He has osteoarthritis")
    click(panel.evaluate_button)
    assert prove.verdict.label.text() == panel.result.verdict and len(panel.view.answers.items) == 3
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
    assert page.state.decisions == batch.decisions and page.state.earlier is None


def test_history_revert_and_replay(window, settle, click, tmp_path, monkeypatch):
    overview = open_page(window, settle, expanded("weighted")).overview
    history = overview.history
    assert "match their hashes" in overview.verdict.label.text() and overview.evaluation.base.source == MODEL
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
