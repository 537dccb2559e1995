"""One of the three sources: what was asked for, and how loading it went."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from tokenloupe.formats.hub.cache import references
from tokenloupe.formats.hub.revisions import refresh
from tokenloupe.formats.hub.waiting import offline_switch
from tokenloupe.formats.location import without_link
from tokenloupe.gui.jobs import Job, Lane, dispatcher
from tokenloupe.sources import Loader, Summary, TokenizerSource, describe_model, describe_tokenizer
from tokenloupe.workers.messages import Problem

SlotName = Literal["a", "b", "model"]
Status = Literal["empty", "loading", "ready", "failed"]
_ASK_SOON_MS = 1000  # the first screen has the cores until then
_ASK_AGAIN_MS = 30 * 60 * 1000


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
        # Every worker reads the commit that these files name, whichever program has written them.
        self._references = QFileSystemWatcher(self)
        self._references.fileChanged.connect(self.look_again)
        self._asker = parent.findChild(_HubAsker) or _HubAsker(parent)
        self._moves: tuple[str, ...] = ()

    @property
    def status(self) -> Status:
        if not self.source:
            return "empty"
        return "ready" if self.summary else "failed" if self.problem else "loading"

    def open(self, source: str, loader: Loader = "files") -> None:
        self.source = without_link(source)
        self.loader = loader
        self._reset()
        if source:
            self._describe()
        self.changed.emit()

    def look_again(self) -> None:
        """Follow a Hub model to the commit that it has now. What is shown stays until that has been read."""
        if self.summary and self.summary.commits:
            self._describe()

    def _describe(self) -> None:
        if self.name == "model":
            self.job.start(describe_model, self.source)
        else:
            self.job.start(describe_tokenizer, TokenizerSource(self.source, self.loader))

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
        self._moves = ()
        for watcher in (self._watcher, self._references):
            if watched := watcher.files():
                watcher.removePaths(watched)

    def _loaded(self, summary: Summary) -> None:
        if self.summary is None:
            if summary.commits:
                self._asker.ask_soon()
        elif _contents(self.summary) != _contents(summary):
            old = {commit.repo: commit.sha for commit in self.summary.commits}
            self._reset()
            self.changed.emit()  # so that the pages drop what they have of the old files
            self._moves = tuple(
                f"{commit.repo} has moved from commit {old[commit.repo][:7]} to {commit.sha[:7]}."
                for commit in summary.commits
                if old.get(commit.repo, commit.sha) != commit.sha
            )
        self.summary = replace(summary, notes=self._moves + summary.notes)
        if summary.revision is None:  # a Hub commit never changes
            _watch(self._watcher, summary.files)
        for commit in summary.commits:
            _watch(self._references, references(commit.repo, commit.revision))
        self.changed.emit()

    def _file_changed(self) -> None:
        if self.summary and not self.changed_on_disk:
            self.changed_on_disk = True
            self.changed.emit()


def _contents(summary: Summary) -> object:
    return summary.files, [commit.sha for commit in summary.commits]


def _watch(watcher: QFileSystemWatcher, paths: Iterable[Path]) -> None:
    if new := {str(path) for path in paths if path.exists()}.difference(watcher.files()):
        watcher.addPaths(list(new))


class _HubAsker(QObject):
    """Asks for the newest commits of a session's slots, in one process: after they load, and now and then."""

    def __init__(self, session: QObject) -> None:
        super().__init__(session)
        self._session = session
        self._job = Job(self, Lane.SOLO)
        self._job.finished.connect(self._answered)
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self._ask)

    def ask_soon(self) -> None:
        self._timer.start(_ASK_SOON_MS)

    def _ask(self) -> None:
        summaries = (slot.summary for slot in self._session.findChildren(Slot) if slot.summary)
        commits = {commit for summary in summaries for commit in summary.commits if not commit.is_settled}
        if not commits or offline_switch() or not getattr(self._session, "background_extras", True):
            return
        is_routine = self._timer.interval() == _ASK_AGAIN_MS
        self._timer.start(_ASK_AGAIN_MS)
        if dispatcher().idle or not is_routine:  # a push must not interrupt hours of training
            self._job.start(refresh, commits)

    def _answered(self) -> None:
        for slot in self._session.findChildren(Slot):
            slot.look_again()
