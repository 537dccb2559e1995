"""Typing and opening a long text on Compare, against a plain editor and bare encoding."""

from statistics import median

from driving import pause, real_window, time_until
from harness import SHARED_DATA, Line, best_time
from PySide6.QtGui import QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPlainTextEdit

from tokenloupe.gui.window import MainWindow


def _text(size: int) -> str:
    names = ("flores/eng_Latn.dev", "flores/eng_Latn.devtest", "icd10cm/descriptions.txt")
    text = "".join((SHARED_DATA / name).read_text(encoding="utf-8") for name in names)
    return (text * (1 + size // len(text)))[:size]


def _keystroke(editor: QPlainTextEdit, done) -> float:
    times = []
    editor.moveCursor(QTextCursor.MoveOperation.End)
    for key in "the quick brown fox jumps over the lazy dog":
        times.append(time_until(lambda key=key: QTest.keyClick(editor, key), done))
        pause(0.06)
    return median(times)


def _open(window: MainWindow, text: str) -> tuple[float, float]:
    page = window.page("compare")
    window.session.set_text("")
    pause(0.3)
    first = time_until(lambda: window.session.set_text(text), lambda: page.shown is not None)
    return first, first + time_until(lambda: None, lambda: page.shown.columns.complete)


def measure() -> list[Line]:
    with real_window() as window:
        page = window.page("compare")
        plain = QPlainTextEdit(_text(2000))
        plain.resize(page.size())
        plain.show()
        window.session.set_text(_text(2000))
        pause(1)
        ours = _keystroke(page.editor, lambda: page.shown.text is window.session.text)
        theirs = _keystroke(plain, lambda: True)

        text = _text(10**6)
        backends = [source.open().backend for source in window.session.setup.tokenizers.values()]
        bare = best_time(lambda: [backend.encode(text) for backend in backends])
        first, whole = map(median, zip(*(_open(window, text) for _ in range(3)), strict=True))
    return [
        Line("A keystroke in 2 kB, until its tokens are on screen", ours, "a plain editor", theirs),
        Line("First screen of a 1 MB text", first, "bare encoding", bare, 0.25),
        Line("All of it aligned", whole, "bare encoding", bare, 1.5),
    ]
