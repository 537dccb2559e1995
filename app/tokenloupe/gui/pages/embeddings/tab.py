"""What the four tabs share: a verdict, a stand-in for their content, and results that follow the sources."""

from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar, TypeVarTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.session import Session
from tokenloupe.gui.slot import Slot
from tokenloupe.gui.widgets.card import Card, EmptyState, VerdictBar
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import column, row
from tokenloupe.sources import TokenizerSource
from tokenloupe.vocabulary.naming import RowTraits, name_rows
from tokenloupe.workers.messages import Problem

_Value = TypeVar("_Value")
_Arguments = TypeVarTuple("_Arguments")
_AnyArguments = tuple[Any, ...] | None


class Result(QObject, Generic[_Value]):
    """A job's result, kept for as long as the arguments that it was made from still hold."""

    changed = Signal()
    dropped = Signal()

    def __init__(
        self,
        parent: QObject,
        function: Callable[..., _Value],
        arguments: Callable[[], _AnyArguments],
        lane: Lane,
    ) -> None:
        super().__init__(parent)
        self.value: _Value | None = None
        self.stopped = ""  # why there will be no value
        self.job = Job(self, lane)
        self._function = function
        self._arguments = arguments
        self._made_from: _AnyArguments = None
        self.job.finished.connect(self._take)
        self.job.partial.connect(self._take)
        self.job.failed.connect(self._failed)
        self.job.cancelled.connect(self._cancelled)

    def drop_if_stale(self) -> None:
        if self._made_from is not None and self._made_from != self._arguments():
            self.drop()

    def drop(self) -> None:
        self._made_from = None
        self.value = None
        self.stopped = ""
        self.job.cancel()
        self.changed.emit()
        self.dropped.emit()

    def status(self, message: str) -> JobStatus:
        """Progress and failure, which goes when the sources that it was about do."""
        status = JobStatus(self.job, message)
        self.dropped.connect(status.hide)
        return status

    def request(self) -> None:
        """Start, unless the result is there, is on its way, or lacks a source."""
        self.drop_if_stale()
        if self._made_from is None:
            self.restart()

    def restart(self) -> None:
        if (arguments := self._arguments()) is not None:
            self._made_from = arguments
            self.value = None
            self.stopped = ""
            self.job.start(self._function, *arguments)
            self.changed.emit()

    def _take(self, value: _Value) -> None:
        self.value = value
        self.changed.emit()

    def _failed(self, problem: Problem) -> None:
        self._stop(show_text(str(problem)))

    def _cancelled(self) -> None:
        if self._made_from is not None:
            self._stop("It was cancelled.")

    def _stop(self, reason: str) -> None:
        self.value = None
        self.stopped = reason
        self.changed.emit()


class Tab(Page):
    title: ClassVar[str]
    purpose: ClassVar[str]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.setAccessibleName(self.title)
        self.verdict = VerdictBar()
        self.content = QWidget()
        self.empty = EmptyState()
        self._results: list[Result[Any]] = []
        self._automatic: list[Result[Any]] = []
        self._stand_in = Card()
        self._stand_in.body.addWidget(self.empty, 1)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._stand_in)
        self._stack.addWidget(self.content)
        self.setLayout(column(self.verdict, (self._stack, 1)))
        self.layout().setContentsMargins(0, 8, 0, 0)  # type: ignore[union-attr]
        session.assessment_changed.connect(self.invalidate)
        for slot in session.slots.values():
            slot.changed.connect(self.invalidate)

    def follow(
        self,
        function: Callable[[*_Arguments], _Value],
        arguments: Callable[[], tuple[*_Arguments] | None],
        lane: Lane = Lane.QUICK,
        on_request: bool = False,
    ) -> Result[_Value]:
        """Run `function` when the tab is shown with new `arguments`, or only `on_request`."""
        result = Result(self, function, arguments, lane)
        self._results.append(result)
        if not on_request:
            self._automatic.append(result)
        return result

    def follow_row_traits(self, rows: Callable[[], int] = int) -> Result[RowTraits]:
        """For the embedding's rows, unless `rows` gives another number than 0."""

        def arguments() -> tuple[TokenizerSource | None, int, list[range]] | None:
            if (assessment := self.session.assessment) is None:
                return None
            fit = assessment.fits[assessment.labelled_by] if assessment.labelled_by else None
            parts = fit.ranges if fit and fit.verdict == "partly" else ()
            misfits = [range(part.start, part.stop) for part in parts if part.fails]
            return assessment.labeller, rows() or assessment.rows, misfits

        return self.follow(name_rows, arguments)

    def show_progress_of(self, result: Result[Any], message: str) -> None:
        """Show the job's progress on the placeholder that replaces the tab's content until it is ready."""
        status = result.status(message)
        result.job.failed.connect(status.hide)
        self._stand_in.body.addLayout(row(status))

    def invalidate(self) -> None:
        for result in self._results:
            result.drop_if_stale()
        super().invalidate()

    def refresh(self) -> None:
        for result in self._automatic:
            result.request()
        self.show_verdict()

    def show_model_card(self, with_tokenizers: bool = False) -> None:
        """A and B are shown too where the model's own tokenizer cannot name its rows."""
        assessment = self.session.assessment
        needs_names = assessment is not None and assessment.labelled_by != "own"
        self.show_sources(("a", "b", "model") if with_tokenizers or needs_names else ("model",))

    def show_verdict(self) -> None:
        """Say what there is to say, and show either the content or the stand-in."""

    def is_ready(self, result: Result[Any], *sources: Slot) -> bool:
        """Shows the content, or else what it is waiting for: one of the sources, or the result."""
        ready = result.value is not None
        self._stack.setCurrentWidget(self.content if ready else self._stand_in)
        statuses = {slot.status for slot in sources}
        noun = "model" if sources[0] is self.session.model else "tokenizer"
        if ready:
            return True
        if result.stopped:
            self.verdict.say("This view could not be made.", "warning")
            self.empty.say(result.stopped, ("Try again", result.restart))
        elif statuses & {"ready", "loading"}:
            self.verdict.say(f"Reading the {noun}…" if "ready" in statuses else f"Loading the {noun}…")
            self.empty.say(self.purpose)
        else:
            failed = "failed" in statuses
            self.verdict.say(f"The {noun} did not open." if failed else f"Open a {noun} to fill this view.")
            step = (
                "Its card above says why." if failed else "Type a Hub ID in its card above, or drop a folder."
            )
            self.empty.say(f"{self.purpose}\n{step}")
        return False
