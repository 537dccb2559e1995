"""Keeps the window's state on disk, so that it comes back after a quit or a crash."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from PySide6.QtCore import QObject, QTimer, Signal

from tokenloupe.core.errors import InputError
from tokenloupe.gui.recovery import LastState
from tokenloupe.gui.workspace import Workspace

_INTERVAL_MS = 2000


class Autosave(QObject):
    displaced = Signal()  # work that this window did not open was moved to the earlier work

    def __init__(self, parent: QObject, capture: Callable[[], Workspace], opened_with: Workspace) -> None:
        super().__init__(parent)
        self._capture = capture
        self._state = LastState(opened_with)
        self._saved: Workspace | None = None
        self._writer = ThreadPoolExecutor(1)
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self.save)
        self._timer.start()

    def save(self) -> None:
        if (workspace := self._capture()) != self._saved:
            self._saved = workspace
            self._writer.submit(self._write, self._state.save, workspace)

    def finish(self) -> None:
        self._timer.stop()
        self._writer.submit(self._write, self._state.close, self._capture())
        self._writer.shutdown()

    def _write(self, write: Callable[[Workspace], bool | None], workspace: Workspace) -> None:
        try:
            if write(workspace):
                self.displaced.emit()
        except InputError as error:
            logging.getLogger(__name__).warning("%s", error)
