"""Keeps the window's state on disk, so that it comes back after a quit or a crash."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from PySide6.QtCore import QObject, QTimer

from tokenloupe.core.errors import InputError
from tokenloupe.gui.workspace import Workspace, last_state_path, save_workspace

_INTERVAL_MS = 2000


class Autosave(QObject):
    def __init__(self, parent: QObject, capture: Callable[[], Workspace]) -> None:
        super().__init__(parent)
        self._capture = capture
        self._saved: Workspace | None = None
        self._writer = ThreadPoolExecutor(1)
        self._timer = QTimer(self, interval=_INTERVAL_MS)
        self._timer.timeout.connect(self.save)
        self._timer.start()

    def save(self) -> None:
        if (workspace := self._capture()) != self._saved:
            self._saved = workspace
            self._writer.submit(_write, workspace)

    def finish(self) -> None:
        self._timer.stop()
        self.save()
        self._writer.shutdown()


def _write(workspace: Workspace) -> None:
    try:
        save_workspace(workspace, last_state_path())
    except InputError as error:
        logging.getLogger(__name__).warning("%s", error)
