"""Typing, opening and scrolling on Compare, against a plain editor and bare encoding."""

from statistics import median

import psutil
from driving import pause, real_window, time_until
from harness import SHARED_DATA, Line, best_time
from PySide6.QtGui import QTextCursor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractScrollArea, QPlainTextEdit

from tokenloupe.gui.jobs import dispatcher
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


def _frame(view: QAbstractScrollArea) -> float:
    bar = view.verticalScrollBar()
    bar.setValue(bar.maximum() // 2)
    notch = 3 * bar.singleStep()
    return sum(time_until(lambda: bar.setValue(bar.value() + notch), lambda: True) for _ in range(200)) / 200


def _open(window: MainWindow, text: str) -> tuple[float, float]:
    page = window.page("compare")
    window.session.set_text("")
    pause(0.3)
    first = time_until(lambda: window.session.set_text(text), lambda: page.shown is not None)
    return first, first + time_until(lambda: None, lambda: page.shown.columns.complete)


def _memory() -> float:
    family = [psutil.Process(), *(psutil.Process(worker.process.pid) for worker in dispatcher().workers)]
    return sum(each.memory_info().rss - each.memory_info().shared for each in family) / 1e6


def measure() -> list[Line]:
    lines = []
    with real_window() as window:
        page, plain = window.page("compare"), QPlainTextEdit()
        plain.resize(page.size())
        plain.show()
        plain.setPlainText(_text(2000))
        window.session.set_text(_text(2000))
        pause(1)
        for name, done in (
            ("its character is", lambda: True),
            ("its tokens are", lambda: page.shown.text is window.session.text),
        ):
            ours, theirs = _keystroke(page.editor, done), _keystroke(plain, lambda: True)
            lines.append(
                Line(f"A keystroke in 2 kB, until {name} on screen", ours, "a plain editor", theirs, 10)
            )

        backends = [source.open().backend for source in window.session.setup.tokenizers.values()]
        for name, text in (("1 MB", _text(10**6)), ("1 MB in one line", _text(10**6).replace("\n", " "))):
            bare = best_time(lambda text=text: [backend.encode(text) for backend in backends])
            first, whole = map(median, zip(*(_open(window, text) for _ in range(3)), strict=True))
            lines.append(Line(f"First screen of {name}", first, "bare encoding", bare, 0.25))
            lines.append(Line(f"All of {name} aligned", whole, "bare encoding", bare, 1.5))
        plain.setPlainText(_text(10**6))
        lines.append(
            Line("Scrolling 1 MB, per frame", _frame(page.lanes), "a plain editor", _frame(plain), 5)
        )

        at_one, (_, ten) = _memory(), _open(window, _text(10**7))
        lines.append(Line("All of 10 MB aligned", ten, "1 MB", whole, 12))
        lines.append(Line("Memory with 10 MB open", _memory(), "1 MB", at_one, 10, "MB"))
    return lines
