"""One of the three sources: what was asked for, and how loading it went."""

from typing import Literal

from PySide6.QtCore import QFileSystemWatcher, QObject, Signal

from tokenloupe.gui.jobs import Job
from tokenloupe.sources import Loader, Summary, TokenizerSource, describe_model, describe_tokenizer
from tokenloupe.workers.messages import Problem

SlotName = Literal["a", "b", "model"]
Status = Literal["empty", "loading", "ready", "failed"]


class Slot(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, name: SlotName) -> None:
        super().__init__(parent)
        self.name = name
        self.source = ""
        self.loader: Loader = "files"
        self.summary: Summary | None = None
        self.problem: Problem | None = None
        self.changed_on_disk = False
        self.job = Job(self)
        self.job.finished.connect(self._loaded)
        self.job.failed.connect(self.fail)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._file_changed)

    @property
    def status(self) -> Status:
        if not self.source:
            return "empty"
        return "ready" if self.summary else "failed" if self.problem else "loading"

    def open(self, source: str, loader: Loader = "files") -> None:
        self.source, self.loader = source, loader
        self._reset()
        if source and self.name == "model":
            self.job.start(describe_model, source)
        elif source:
            self.job.start(describe_tokenizer, TokenizerSource(source, loader))
        self.changed.emit()

    def reload(self) -> None:
        self.open(self.source, self.loader)

    def cancel(self) -> None:
        self.fail(Problem("", "Loading was cancelled.", "Retry resumes it."))

    def fail(self, problem: Problem) -> None:
        self._reset()
        self.problem = problem
        self.changed.emit()

    def _reset(self) -> None:
        self.job.cancel()
        self.summary = self.problem = None
        self.changed_on_disk = False
        if watched := self._watcher.files():
            self._watcher.removePaths(watched)

    def _loaded(self, summary: Summary) -> None:
        self.summary = summary
        if summary.files and summary.revision is None:  # a Hub commit never changes
            self._watcher.addPaths([str(path) for path in summary.files])
        self.changed.emit()

    def _file_changed(self) -> None:
        if self.summary and not self.changed_on_disk:
            self.changed_on_disk = True
            self.changed.emit()
