"""The Doctor page, on broken copies of the built-in example model."""

import json
import shutil
import time

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QLabel, QPushButton
from safetensors.numpy import load_file, save_file

from conversation_cases import write_rows
from doctor_workshop import Workshop, chats, edit_json
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.doctor.charts import FitChart
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe_resources import ROOT

EXAMPLE = ROOT / "example" / "model"
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "tuned")


@pytest.fixture
def examine(window, settle):
    def open_model(folder, **state):
        page = window.show_page("doctor")
        page.restore_state(state)
        window.session.open("model", str(folder))
        settle()
        return page

    return open_model


def press(qtbot, parent, text):
    (found,) = [each for each in parent.findChildren(QPushButton) if text in each.text() and each.isVisible()]
    qtbot.mouseClick(found, LEFT)


def click_at_x(qtbot, chart, x):
    view = chart.getViewBox()
    point = view.mapViewToScene(QPointF(x, view.viewRect().center().y()))
    qtbot.mouseClick(chart.viewport(), LEFT, pos=chart.mapFromScene(point) + QPoint(1, 0))


def listed(page):
    tree = page.findings.tree
    return [
        tree.topLevelItem(place).data(0, Qt.ItemDataRole.UserRole)
        for place in range(tree.topLevelItemCount())
    ]


def detail(page):
    return " ".join(label.text() for label in page.findings.detail.widget().findChildren(QLabel))


def edit_rows(folder, change):
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")


def test_from_a_symptom_to_a_repaired_copy(qtbot, window, settle, examine, copy, tmp_path):
    edit_json(copy / "generation_config.json", eos_token_id=500)
    page = examine(edit_json(copy / "config.json", vocab_size=6000))
    assert page.verdict.label.text().startswith("This model is broken")
    assert "config-size" in listed(page)
    qtbot.keyClicks(page.findings.symptom, "Never")
    assert "config-size" not in listed(page) and "stop-token-mismatch" in listed(page)
    qtbot.mouseClick(page.copy_button, LEFT)
    assert "(`config-size`)" in QGuiApplication.clipboard().text()

    qtbot.mouseClick(page.verdict.action_button, LEFT)
    settle()
    dialog = page.repair_dialog
    assert ("config.json: vocab_size", "6000", "6144") in [
        (each.place, each.before, each.after) for each in dialog.changes.items
    ]
    assert not (tmp_path / "tuned-repaired").exists()
    qtbot.mouseClick(dialog.write_button, LEFT)
    settle()
    assert "No error or warning remains" in dialog.verdict.label.text()
    qtbot.mouseClick(dialog.open_button, LEFT)
    settle()
    assert window.session.model.source == str(tmp_path / "tuned-repaired")
    assert page.verdict.label.text().startswith("No fault found")
    assert json.loads((copy / "config.json").read_text())["vocab_size"] == 6000


def test_a_repair_with_nothing_to_change_leads_to_the_next_step(qtbot, settle, examine, copy, tmp_path):
    data = write_rows(tmp_path / "chats.jsonl", chats())
    page = examine(copy, data={"path": str(data)}, max_length=8, tab="trainer")
    page.open_repair()
    settle()
    dialog = page.repair_dialog
    assert not dialog.changes.isVisible() and not dialog.write_button.isVisible()
    assert "cannot mend" in dialog.advice.text() and dialog.height() < 300
    press(qtbot, dialog, "Show what to do")
    assert page.repair_dialog.isHidden() and page.tabs.currentWidget() is page.findings
    assert page.findings.tree.currentItem().text(0) == page.diagnosis.findings[0].title


def test_a_model_too_broken_to_open_is_still_diagnosed(window, examine, copy):
    key = "model.embed_tokens.weight"
    edit_rows(copy, lambda tensors: tensors.update({key: tensors[key].ravel()[:999].copy()}))
    page = examine(copy)
    assert window.session.model.status == "failed"
    assert listed(page)[0] == "config-size" and "sharded" in detail(page)


def test_a_tokenizer_that_does_not_fit_is_offered_and_opens_on_compare(qtbot, window, settle, examine):
    other = str(ROOT / "example" / "other-tokenizer")
    window.session.open("b", other)
    page = examine(EXAMPLE)
    press(qtbot, page.verdict, "served with other-tokenizer")
    settle()
    assert listed(page)[0] == "wrong-tokenizer" and page.findings.tree.topLevelItem(0).childCount() > 1
    assert {bar.colour for bar in page.findings.detail.findChild(FitChart).bars} == {"bad"}
    flow = page.findings.detail.findChild(ChipFlow)
    qtbot.mouseClick(flow, LEFT, pos=flow.boxes[1].center())
    assert window.session.selection.row == flow.chips[1].id
    press(qtbot, page.findings, "Open on Compare")
    assert not page.isVisible() and "hospital" in window.session.text


def test_the_samples_behind_a_finding(qtbot, settle, examine, tmp_path):
    rows = chats([("Why?", "So it is." * (20 if place in (2, 5) else 1)) for place in range(7)])
    page = examine(EXAMPLE, max_length=60)
    assert page.accept_drop(Workshop(tmp_path).data(rows))
    settle()
    assert listed(page)[0] == "answer-truncated"
    press(qtbot, page.findings, "Show the 2 samples")
    settle()
    trainer = page.trainer
    assert trainer.sample.place == 2 and trainer.flow.chips[60].struck and not trainer.flow.chips[59].struck
    assert "2 are longer than 60" in trainer.summary.text()
    for expected in (5, 2):
        qtbot.mouseClick(trainer.next, LEFT)
        settle()
        assert trainer.sample.place == expected
    click_at_x(qtbot, trainer.histogram, 0)
    settle()
    assert trainer.sample.place == 0


def test_what_training_changed(qtbot, window, settle, examine, copy):
    def change(tensors):
        tensors["model.embed_tokens.weight"][900] = tensors["model.embed_tokens.weight"][2000]

    edit_rows(copy, change)
    page = examine(copy, tab="changes")
    assert "Choose the base" in page.changes.empty.label.text()
    qtbot.keyClicks(page.inputs.base.field, str(EXAMPLE))
    qtbot.keyClick(page.inputs.base.field, Qt.Key.Key_Return)
    settle()
    assert [token.id for token, _ in page.changes.moved.items] == [900]
    click_at_x(qtbot, page.changes.chart, 900)
    settle()
    assert window.session.selection.row == 900
    assert page.changes.near_after.items[0][0].id == 2000 != page.changes.near_before.items[0][0].id
    qtbot.keyClick(page.changes.near_after, Qt.Key.Key_Down)
    assert window.session.selection.row is not None
    state = json.loads(json.dumps(page.save_state()))
    page.restore_state({"max_length": "x", "data": 3, "tab": []})
    page.restore_state(state)
    assert page.save_state() == state


def test_a_base_that_cannot_be_opened_is_named(examine, tmp_path):
    page = examine(EXAMPLE, base=str(tmp_path / "gone"))
    assert "gone" in page.verdict.label.text() and page.verdict.action_button.text() == "Try again"


def test_the_trainers_rules_are_said_and_can_be_switched(qtbot, window, settle, examine, copy, tmp_path):
    (copy / "run.yaml").write_text("model_name_or_path: base\nmax_length: 70")
    pair = {"prompt": chats()[0]["messages"][:1], "chosen": chats()[0]["messages"][1:]}
    page = examine(copy, tab="trainer")
    page.inputs.data.open(Workshop(tmp_path).data(chats()))
    settle()
    trainer = page.trainer
    assert trainer.how.text().startswith("From run.yaml: the rules of TRL") and all(trainer.sample.loss)
    assert page.inputs.max_length.text() == "70 (from the run)"
    qtbot.keyClicks(trainer.rules.trainer_box, "Ax")
    settle()
    assert "Axolotl is approximated" in trainer.how.text() and not trainer.sample.loss[1]
    assert page.save_state()["trainer"] == "axolotl"

    page.inputs.data.open(
        write_rows(tmp_path / "pairs.jsonl", [pair | {"rejected": chats()[1]["messages"][1:]}])
    )
    settle()
    assert [chip.heading for chip in trainer.flow.chips if chip.heading] == [
        "The rejected answer, after the same prompt"
    ]
    qtbot.mouseClick(trainer.compare_button, LEFT)
    settle()
    assert json.loads(window.session.text)["messages"] == chats()[0]["messages"]


def test_the_first_sample_does_not_wait_for_the_slow_lane(qtbot, window, examine, copy, tmp_path):
    page = examine(copy, tab="trainer")
    blocker = Job(window, Lane.LONG)
    blocker.start(time.sleep, 600)
    page.inputs.data.open(Workshop(tmp_path).data(chats()))
    qtbot.waitUntil(lambda: page.trainer.sample is not None, timeout=60_000)
    assert page.diagnosis is None and page.trainer.flow.isVisible()
    blocker.cancel()
