"""What the first screen does without, caught up on while the user reads it."""

import gc
import threading
from importlib import import_module

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QFontMetrics

from tokenloupe.gui.jobs import Job, dispatcher
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.theme import font
from tokenloupe.gui.turns import PAUSE, REPAINT, Steps, Turns
from tokenloupe.gui.window import MainWindow
from tokenloupe.workers.warm_up import use_all_cores

_QUIET_MS = 250
# Qt looks for a font, which takes milliseconds, when it first meets a script.
_SCRIPTS = "✓✕ℹ⊘жαաაאبहবதతಕമසไລမកሀ中あ한🦜"


class Afterwards(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._loading, self._turns = Job(self), Turns(self)
        self._loading.failed.connect(window.session.blame_source)
        self._quiet = QTimer(self, interval=_QUIET_MS)
        self._quiet.timeout.connect(self._begin)
        window.session.selection_changed.connect(self._wait_longer)
        self._quiet.start()

    @property
    def finished(self) -> bool:
        return not (self._quiet.isActive() or self._loading.running or self._turns.running)

    def _wait_longer(self) -> None:
        if self._quiet.isActive():
            self._quiet.start()

    def _begin(self) -> None:
        if dispatcher().quick_lane_is_free:
            self._quiet.stop()
            self._loading.start(use_all_cores)
            self._turns.start(self._prepare())

    def _prepare(self) -> Steps:
        (importing := threading.Thread(target=_import_pages)).start()
        while importing.is_alive():
            yield REPAINT
        for face in (font(mono=True), font(11, mono=True), font(), font(bold=True)):
            for letter in _SCRIPTS:
                QFontMetrics(face).horizontalAdvance(letter)
                yield PAUSE
        for name in PAGE_NAMES:
            yield from self._window.prepare_page(name)
            gc.freeze()  # all of this stays, and a full collection would stop the window to look at it


def _import_pages() -> None:
    """No import there makes a QObject."""
    from tokenloupe.checks.catalogue import all_checks

    for name in PAGE_NAMES:
        import_module(f"tokenloupe.gui.pages.{name}")
        gc.freeze()
    all_checks()
