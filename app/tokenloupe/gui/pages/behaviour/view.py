"""What the page's three tabs share: one job, its result, and a sentence on where it stands."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tokenloupe.behaviour.inputs import Request
from tokenloupe.behaviour.models import Costly, NotADecoder
from tokenloupe.core import wording
from tokenloupe.core.progress import Progress
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Action
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.workers.messages import Problem


class View(QWidget):
    changed = Signal()  # its sentence or its result

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.request: Request | None = None
        self.result: Any = None  # only a finished one
        self.says: tuple[str, str, Action | None] = "", "", None  # for the verdict bar
        self.job = Job(self, Lane.LONG)
        self.status = JobStatus(self.job, "Waiting for the model")
        self.job.partial.connect(self.show_result)
        self.job.finished.connect(self._finished)
        self.job.progressed.connect(self._progressed)
        self.job.failed.connect(self._failed)
        self.job.cancelled.connect(self._stopped)

    def start(self, request: Request) -> None:
        """Start the job."""
        raise NotImplementedError

    def show_result(self, result: Any) -> None:
        """An early result, a finished one, or None."""
        raise NotImplementedError

    def judge(self, result: Any) -> tuple[str, str]:
        """The verdict on a finished result, and its tone."""
        raise NotImplementedError

    def ask(self, request: Request | None) -> None:
        """Run, unless this is what was asked last. None drops the result."""
        if request != self.request:
            self.request = request
            self.run(may_be_costly=False)

    def run(self, may_be_costly: bool = True) -> None:
        self.job.cancel()
        self.result = None
        self.show_result(None)
        if self.request:
            asks = self.session.background_extras and not may_be_costly
            self.start(replace(self.request, ask_first=asks))
        self._say("Running the model…" if self.request else "")

    def _say(self, sentence: str, tone: str = "", action: Action | None = None) -> None:
        self.says = sentence, tone, action
        self.changed.emit()

    def _progressed(self, step: Progress) -> None:
        if step.is_notice:
            self._say(step.message)

    def _finished(self, result: Any) -> None:
        self.result = result
        self.show_result(result)
        sentence, tone = self.judge(result)
        self._say(sentence, tone, ("Why? Doctor →", self._open_doctor) if tone else None)

    def _open_doctor(self) -> None:
        base = getattr(self.result, "base", None)
        is_used = base in (track.source for track in getattr(self.result, "tracks", ()))
        data = getattr(self.request and self.request.given, "data", None)
        self.session.open_on_doctor(base if is_used else None, data, run=self.result is not None)

    def _stopped(self) -> None:
        self._say("It was stopped before the end.", "", ("Run again", self.run))

    def _failed(self, problem: Problem) -> None:
        self.status.hide()  # the verdict says it
        sentence = wording.without_flags(str(problem)).strip()
        is_the_model = self.request is not None and problem.subject == self.request.model
        if problem.kind == Costly.__name__:
            self._say(sentence, "info", ("Run", self.run))
        elif problem.kind == NotADecoder.__name__ and is_the_model:
            self._say(sentence, "warning", ("Compare →", lambda: self.session.page_requested.emit("compare")))
        elif is_the_model:
            self._say(sentence, "warning", ("Check its files in Doctor →", self._open_doctor))
        else:
            self._say(sentence, "warning", ("Try again", lambda: self.run(may_be_costly=False)))
