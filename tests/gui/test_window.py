import json
import os
import shutil
import subprocess
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QGuiApplication, QImage
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QComboBox, QHeaderView, QLabel, QLineEdit

from real import ROOT
from tokenloupe.compare.samples import BUILT_IN_SOURCES
from tokenloupe.core.errors import InputError
from tokenloupe.gui import system
from tokenloupe.gui.dialogs import AboutDialog
from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.theme import DARK, colours
from tokenloupe.gui.widgets.files import save_image
from tokenloupe.gui.window import MainWindow
from tokenloupe.workers.messages import Problem

EXAMPLE = ["-m", "example:model", "-b", "example:other-tokenizer"]


def choose(window, text):
    next(
        action for action in window.findChildren(QAction) if action.text().replace("&", "") == text
    ).trigger()


def tokenloupe(*arguments, cwd, **environment):
    bare = {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "QT_QPA_PLATFORM")}
    command = [sys.executable, "-m", "tokenloupe", *arguments]
    return subprocess.run(
        command, cwd=cwd, env=bare | environment, capture_output=True, text=True, timeout=300
    )


@pytest.fixture
def filled(window, settle):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.set_text("The doctors at the hospital <b>said</b>")
    window.show_page("compare")
    settle()
    return window


def test_every_page_names_its_controls_and_keeps_text_plain(filled, qtbot, settle):
    for name in PAGE_NAMES:
        qtbot.mouseClick(filled.sidebar.page_buttons[name], Qt.MouseButton.LeftButton)
        settle()
    for kind in (QLineEdit, QComboBox, QAbstractItemView, QAbstractButton):
        for control in filled.findChildren(kind):
            if control.isVisible() and not isinstance(control, QHeaderView) and not control.objectName():
                assert control.accessibleName() or control.text(), control
    assert {label.textFormat() for label in filled.findChildren(QLabel) if label.text()} == {
        Qt.TextFormat.PlainText
    }


def test_themes(filled):
    choose(filled, "Dark theme")
    assert colours() is DARK and filled.grab().toImage().pixelColor(3, 400).name() == DARK.sidebar
    choose(filled, "Light theme")


def test_about_and_unexpected_errors(window, qtbot):
    choose(window, "About tokenloupe")
    assert "transformers 5" in window.findChild(AboutDialog).details.toPlainText()
    with pytest.raises(ValueError, match="oops") as raised:
        int("oops".center(9, "<"))
    window.show_problem(Problem.of(raised.value))
    qtbot.mouseClick(window.error_dialog.copy_button, Qt.MouseButton.LeftButton)
    copied = QGuiApplication.clipboard().text()
    assert "<oops" in window.error_dialog.details.toPlainText()
    assert "ValueError" in copied and "<oops" not in copied


def test_views_save_as_images_and_tables_copy_as_text(filled, settle, tmp_path):
    page = filled.page("compare")
    for name in ("view.png", "view.svg"):
        save_image(page, tmp_path / name)
    assert QImage(tmp_path / "view.png").size() == page.size()
    assert b"<svg" in (tmp_path / "view.svg").read_bytes()
    filled.session.set_text("=")
    settle()
    page.table.copy(everything=True)
    assert QGuiApplication.clipboard().text().splitlines()[1].split("\t")[1] == "'="


def test_a_workspace_opens_after_its_folder_has_moved(filled, qtbot, settle, tmp_path):
    shutil.copytree(ROOT / "resources/tokenloupe_resources/example/model", tmp_path / "here" / "model")
    filled.session.open("model", str(tmp_path / "here" / "model"))
    filled.session.set_text("a\r\n\xa0🦜")
    filled.page("compare").text_card.special_tokens.setChecked(True)
    for name in PAGE_NAMES:
        filled.show_page(name)
    settle()
    filled.ask_save_workspace(tmp_path / "here" / "w.tokenloupe")
    settle()
    saved = filled.stack.capture()
    filled.close()
    (tmp_path / "here").rename(tmp_path / "there")

    colleague = MainWindow()
    colleague.session.background_extras = False
    qtbot.addWidget(colleague)
    colleague.open_workspace(tmp_path / "there" / "w.tokenloupe")
    settle()
    assert colleague.session.setup.model == str(tmp_path / "there" / "model")
    for name in PAGE_NAMES:
        colleague.page(name)
    assert (colleague.session.text, colleague.stack.page_name) == ("a\r\n\xa0🦜", "expand")
    restored, expected = (
        json.dumps(each.pages, sort_keys=True) for each in (colleague.stack.capture(), saved)
    )
    assert restored == expected.replace(
        *(json.dumps(str(tmp_path / name))[1:-1] for name in ("here", "there"))
    )


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"format": "tokenloupe workspace", "version": 99}, "Update tokenloupe"),
        ([], "not a tokenloupe workspace"),
    ],
)
def test_a_workspace_that_cannot_be_read_changes_nothing(filled, settle, tmp_path, stored, message):
    (tmp_path / "w.tokenloupe").write_text(json.dumps(stored))
    before = filled.stack.capture()
    filled.open_workspace(tmp_path / "w.tokenloupe")
    settle()
    assert message in filled.notice.label.text()
    assert filled.stack.capture() == before and filled.workspace_path is None


def test_a_screenshot_needs_no_display_and_stores_nothing(tmp_path):
    run = tokenloupe(
        *EXAMPLE, "--screenshot", "out.png", cwd=tmp_path, TOKENLOUPE_HOME=str(tmp_path / "home")
    )
    assert (run.returncode, run.stderr) == (0, "Saved out.png\n")
    assert QImage(tmp_path / "out.png").width() == 1440
    assert not (tmp_path / "home").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_network_or_cache_the_built_in_example_is_shown(tmp_path):
    empty = {
        "HF_HOME": str(tmp_path / "hub"),
        "TOKENLOUPE_HOME": str(tmp_path / "home"),
        "HF_HUB_OFFLINE": "1",
    }
    run = tokenloupe(cwd=tmp_path, HF_HUB_CACHE=str(tmp_path / "hub"), **empty)
    assert run.returncode == 0 and "no display" in run.stderr
    assert "example:other-tokenizer" in run.stdout and "wrong row" in run.stdout
    assert (tmp_path / "tokenloupe-screenshot.png").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs system libraries")
def test_a_missing_library_is_named_with_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(system.QT_LIBRARIES, "libabsent.so.1", "libabsent1")
    with pytest.raises(InputError, match="sudo apt-get install libabsent1"):
        system.check_libraries(offscreen=True)


def test_the_windows_process_never_imports_torch():
    script = (
        "import importlib, pkgutil, sys, tokenloupe.gui as gui\n"
        "for module in pkgutil.walk_packages(gui.__path__, 'tokenloupe.gui.'):\n"
        "    importlib.import_module(module.name)\n"
        "print({'torch', 'transformers', 'peft'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_shutting_down_leaves_no_worker(filled):
    workers = dispatcher().workers
    dispatcher().shut_down()
    assert workers and all(worker.process.poll() is not None for worker in workers)
