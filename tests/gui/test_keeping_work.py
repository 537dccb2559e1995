"""The window loses no work, replaces no input, and shares no data unasked."""

import shutil
import stat
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog, QMenu

from tokenloupe.cli.commands.gui import _first_workspace
from tokenloupe.cli.main import build_parser
from tokenloupe.gui.autosave import Autosave
from tokenloupe.gui.recovery import LastState, earlier_work
from tokenloupe.gui.workspace import Workspace, load_last_state, load_workspace, save_workspace

LEFT = Qt.MouseButton.LeftButton
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path / "home"))
    (folder := tmp_path / "home" / "config").mkdir(0o755, parents=True)
    return folder


def kept_texts():
    return {load_workspace(path).text for path in earlier_work()}


def choose_earlier(qtbot, window, text):
    (menu,) = (each for each in window.findChildren(QMenu) if each.title() == "&Earlier work")
    menu.popup(window.pos())
    (action,) = (each for each in menu.actions() if text in each.text())
    qtbot.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())


def test_two_windows_keep_their_own_work():
    first, second = LastState(Workspace()), LastState(Workspace())
    for number in range(2):
        assert not first.save(Workspace(text=f"first {number}"))
        assert not second.save(Workspace(text=f"second {number}"))
    second.close(Workspace(text="second"))
    assert "second" in kept_texts()
    first.close(Workspace(text="first"))
    third = LastState(restored := load_last_state())
    third.close(restored)
    assert restored.text == "first" and kept_texts() == {"first", "second"} and len(earlier_work()) == 2


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_last_state_comes_back_and_becomes_private(config, version):
    last = shutil.copyfile(STORED / f"workspace-v{version}.tokenloupe", config / "last.tokenloupe")
    settings = shutil.copyfile(STORED / "settings-v1.json", config / "settings.json")
    restored = load_last_state()
    assert restored == load_workspace(last)
    LastState(restored).close(restored)
    assert not earlier_work()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (config, last, settings)]
    assert sys.platform == "win32" or modes == [0o700, 0o600, 0o600]


def test_a_last_state_that_cannot_be_read_is_kept(config):
    (config / "last.tokenloupe").write_text("{half of it")
    assert load_last_state() is None
    LastState(Workspace()).close(Workspace(text="new"))
    assert [path.read_text() for path in earlier_work()] == ["{half of it"]


@pytest.mark.parametrize("flag", ["--text", "--workspace"])
def test_work_displaced_by_the_command_line_is_in_the_menu(window, qtbot, settle, config, tmp_path, flag):
    save_workspace(Workspace(text="typed & <b>unsaved"), config / "last.tokenloupe")
    save_workspace(Workspace(text="other"), other := tmp_path / "other.tokenloupe")
    opened = _first_workspace(build_parser("gui").parse_args(["gui", flag, str(other)]), True)
    window.stack.restore(opened)
    autosave = Autosave(window, window.stack.capture, opened)
    autosave.displaced.connect(window.tell_of_earlier_work)
    qtbot.waitUntil(lambda: "Earlier work" in window.notice.label.text(), timeout=30_000)
    choose_earlier(qtbot, window, "typed && <b>unsaved")
    settle()
    autosave.finish()
    assert window.session.text == load_last_state().text == "typed & <b>unsaved"
    assert window.workspace_path is None


def test_opening_a_workspace_keeps_what_was_typed(window, qtbot, settle, tmp_path):
    save_workspace(Workspace(text="other"), tmp_path / "other.tokenloupe")
    qtbot.keyClicks(window.show_page("compare").text_card.editor, "my words")
    window.open_workspace(tmp_path / "other.tokenloupe")
    settle()
    assert window.session.text == "other" and kept_texts() == {"my words"}
    qtbot.mouseClick(window.notice.action_button, LEFT)
    assert window.session.text == "my words" and window.workspace_path is None


@pytest.fixture
def doctor(window, settle, tmp_path):
    (tmp_path / "train.html").write_text("Our children went home\n" * 3)
    page = window.show_page("doctor")
    page.restore_state({"data": {"path": str(tmp_path / "train.html")}})
    window.session.open("model", "example:model")
    settle()
    return page


def test_one_box_lets_doctor_quote(window, doctor, qtbot, settle, tmp_path, monkeypatch):
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "r.html"), ""))
    for is_asked in (False, True):
        qtbot.mouseClick(doctor.copy_button, LEFT)
        qtbot.mouseClick(doctor.report_button.button, LEFT)
        settle()
        assert ("children" in QGuiApplication.clipboard().text()) == is_asked
        assert ("children" in (tmp_path / "r.html").read_text()) == is_asked
        assert window.page("corpus").report.quote_box.isChecked() == is_asked
        qtbot.keyClick(doctor.report_button.quote_box, Qt.Key.Key_Space)


def test_no_dialog_saves_over_an_input(window, doctor, qtbot, settle, tmp_path, monkeypatch):
    (text := tmp_path / "text.txt").write_text("Our children")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(text), ""))
    window.page("compare").text_card.ask_for_file()
    (image,) = (action for action in window.actions() if "as &image" in action.text())
    for path in (tmp_path / "train.html", text):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, path=path: (str(path), ""))
        for save in (doctor.report_button.button.click, window.ask_save_workspace, image.trigger):
            window.notify("")
            save()
            settle()
            assert "would replace it" in window.notice.label.text()
            assert path.read_text().startswith("Our children")
