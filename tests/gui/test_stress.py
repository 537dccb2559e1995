"""Seeded abuse of the real window."""

import gc
import json
import os
import random
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QTabBar, QWidget

from real import BERT, ROOT, model_folder
from tokenloupe.compare.samples import BUILT_IN_SOURCES, SAMPLES, sample_text
from tokenloupe.core.limits import MAX_COMPARE_BYTES
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.gui.jobs import Job, dispatcher
from tokenloupe.gui.pages import PAGE_NAMES

# Set these to go further than the suite has time for.
ACTIONS = int(os.environ.get("TOKENLOUPE_STRESS_ACTIONS", 2000))
SEED = int(os.environ.get("TOKENLOUPE_STRESS_SEED", 0))
EXAMPLE = ROOT / "resources" / "tokenloupe_resources" / "example" / "model"


def random_action(window, qtbot, dice, sources):
    session, compare, expand = window.session, window.page("compare"), window.page("expand")
    somewhere = QPoint(dice.randrange(600), dice.randrange(120))

    def change_tab():
        for tabs in window.stack.currentWidget().findChildren(QTabBar)[:1]:
            tabs.setCurrentIndex(dice.randrange(tabs.count()))

    def cancel():
        if running := [job for job in window.findChildren(Job) if job.running]:
            dice.choice(running).cancel()

    actions = [
        (6, lambda: session.open(dice.choice(["a", "b", "model"]), dice.choice(sources))),
        (1, session.swap),
        (2, lambda: dice.choice(list(window.sources.cards.values())).action_button.click()),
        (14, lambda: qtbot.keyClick(compare.editor, dice.choice("ab <>=1\r\b"))),
        (3, lambda: session.set_text(dice.choice(["", " ", "\u202e<b>", *map(sample_text, SAMPLES)]))),
        (5, lambda: window.show_page(dice.choice(PAGE_NAMES))),
        (3, lambda: window.show_page("compare")),
        (4, change_tab),
        (2, cancel),
        (6, lambda: qtbot.mouseClick(compare.lanes.viewport(), Qt.MouseButton.LeftButton, pos=somewhere)),
        (3, lambda: qtbot.mouseMove(compare.table.viewport(), somewhere)),
        (2, lambda: session.look_up(dice.choice(["the", "7", "99999999", "<s>", "no such"]))),
        (
            5,
            lambda: dice.choice(
                [
                    compare.lanes_card.next_button,
                    compare.lanes_card.flow_button,
                    compare.lanes_card.why_button,
                ]
            ).click(),
        ),
        (2, lambda: dice.choice([window.panel.back_button, compare.text_card.special_tokens]).click()),
        (2, lambda: session.make_tokens([dice.choice(["atherosclerosis", "E11.9", "<b>x</b>", "=1+1"])])),
        (4, lambda: dice.choice([expand.wizard.next_button, expand.wizard.back_button]).click()),
        (1, expand.wizard.close_button.click),
        (1, lambda: window.resize(dice.randrange(1100, 1500), dice.randrange(650, 900))),
    ]
    weights, effects = zip(*actions, strict=True)
    dice.choices(effects, weights)[0]()


def test_random_actions_leave_no_error_stale_result_or_growth(window, qtbot, settle):
    dice, others = random.Random(SEED), psutil.Process().children(recursive=True)
    sources = ["", "/no/such/folder", str(model_folder(BERT) / "tokenizer.json"), *BUILT_IN_SOURCES.values()]
    window.show_page("compare")
    compare, widgets, megabytes = window.page("compare"), [], []
    for _ in range(4):
        for _ in range(ACTIONS // 4):
            random_action(window, qtbot, dice, sources)
            qtbot.wait(dice.choice([0, 0, 1, 8]))
            if compare.shown and compare.isVisible():
                names = {side: lane.name for side, lane in compare.shown.columns.comparison.lanes.items()}
                assert names == {side: each.source for side, each in window.session.setup.tokenizers.items()}
        window.session.open_all(BUILT_IN_SOURCES)
        window.session.open_on_compare("The hospital")
        compare.text_card.special_tokens.setChecked(False)
        settle()
        expected = load_tokenizer(BUILT_IN_SOURCES["a"]).encode_ids(["The hospital"])[0]
        assert compare.shown.lanes["a"].encoding.ids.tolist() == expected
        gc.collect()
        widgets.append(len(QApplication.allWidgets()))
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    for dialog in window.findChildren(QDialog):
        dialog.close()
    assert widgets[-1] < widgets[1] + 150
    assert megabytes[-1] < megabytes[1] + 80
    started = {child for child in psutil.Process().children(recursive=True) if child not in others}
    dispatcher().shut_down()
    qtbot.waitUntil(lambda: not any(child.is_running() for child in started), timeout=30_000)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not let a mapped file be cut")
def test_cutting_an_open_checkpoint_is_told_on_its_card(window, qtbot, settle, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "model")
    window.session.open("model", str(folder))
    window.session.open_on_compare("The hospital")
    settle()
    page = window.page("compare")
    os.truncate(folder / "model.safetensors", 5000)
    qtbot.keyClicks(page.editor, "x")
    settle()
    assert "cut" in window.sources.cards["model"].message.text()
    assert page.shown.text == "xThe hospital"
    shutil.copyfile(EXAMPLE / "model.safetensors", folder / "model.safetensors")
    window.sources.cards["model"].open(str(folder))
    settle()
    assert window.panel.sections[0].table.items


def test_text_past_the_limit_is_refused_and_the_old_text_stays(window, settle, tmp_path):
    window.session.open_on_compare("mine")
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(1000 * MAX_COMPARE_BYTES)
    window.page("compare").accept_drop(tmp_path / "huge.txt")
    settle()
    assert "limit of 20.0 MB" in window.notice.label.text()
    assert window.session.text == "mine"


def test_a_killed_app_leaves_no_process_and_comes_back_with_its_work(tmp_path, monkeypatch):
    from tokenloupe.cli.commands.gui import _first_workspace
    from tokenloupe.cli.main import build_parser

    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path))
    command = [sys.executable, "-m", "tokenloupe", "-m", "example:model", "--text", "unsaved work"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as app:
        state, deadline = tmp_path / "config" / "last.tokenloupe", time.monotonic() + 120
        while not state.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        workers = app.children(recursive=True)
        app.kill()
    assert workers and json.loads(state.read_text())["version"] == 2

    def is_alive(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    while any(map(is_alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not any(map(is_alive, workers))
    restored = _first_workspace(build_parser("gui").parse_args(["gui"]), may_restore=True)
    assert (restored.text, restored.sources["model"].source) == ("unsaved work", "example:model")


def wizard_at(window, settle, title):
    choices = {"runs_network": False}  # or each new worker would import torch on the way to the step
    steps = {"terms": {"data": {"sample": "clinical.txt"}}}
    window.page("expand").restore_state({"choices": choices, "steps": steps})
    window.session.make_tokens(["hypertension"])
    settle()
    wizard = window.page("expand").wizard
    while wizard.step.title != title:
        wizard.next_button.click()
        settle()
    return wizard.step


JOBS = {
    "typing": lambda window, step: window.session.set_text("The hospital opens"),
    "neighbours": lambda window, step: window.session.select_row(300),
    "writing": lambda window, step: window.page("compare").next_card.run(),
    "doctor": lambda window, step: window.show_page("doctor"),
    "map": lambda window, step: window.show_page("embeddings"),
    "corpus": lambda window, step: window.show_page("corpus"),
    "Terms": lambda window, step: step.mine_button.click(),
    "Preview": lambda window, step: step.training.refines.click(),
    "Export": lambda window, step: step.export_button.click(),
}


@pytest.mark.parametrize("name", JOBS)
def test_a_worker_killed_during_any_job_is_told_and_replaced(window, settle, tmp_path, name):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare("The hospital")
    settle()
    step = wizard_at(window, settle, name) if name.istitle() else None
    if name == "Export":
        step.folder.setText(str(tmp_path / "out"))
    for worker in dispatcher().workers:
        psutil.Process(worker.process.pid).suspend()  # or a quick job would be over before the kill
    JOBS[name](window, step)
    for worker in dispatcher().workers:
        worker.kill()
    settle()
    shown = [label.text() for label in window.findChildren(QLabel) if label.isVisible()]
    assert any("worker process stopped" in text for text in shown)
    assert not (tmp_path / "out").exists()
    assert step is None or step.state.typed == "hypertension"
    window.session.open_on_compare("The doctors")
    settle()
    assert window.page("compare").shown.text == "The doctors"


def test_markup_and_direction_characters_in_names_and_tokens_stay_text(window, settle, tmp_path):
    name = "b\u202e&amp;" if sys.platform == "win32" else "<img src=x>\u202e&amp;\x1b"
    folder = shutil.copytree(EXAMPLE, tmp_path / name)
    window.session.open_all({"a": str(folder), "b": "example:other-tokenizer", "model": str(folder)})
    window.session.set_text("<img src=x> \u202e=1+1")
    for page in PAGE_NAMES:
        window.show_page(page)
        settle()
    for widget in window.findChildren(QWidget):
        assert "<img" not in widget.toolTip() and "\u202e" not in widget.toolTip()
        if isinstance(widget, QLabel) and widget.text():
            assert widget.textFormat() == Qt.TextFormat.PlainText
            assert "\u202e" not in widget.text() and "\x1b" not in widget.text()
