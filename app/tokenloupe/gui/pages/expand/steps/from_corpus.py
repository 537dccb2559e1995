"""A first step that works through a corpus as soon as one is chosen."""

from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtWidgets import QStackedWidget, QWidget

from tokenloupe.expansion.workflow import Workflow
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.steps.base import FirstStep
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import column


class CorpusStep(FirstStep):
    question: ClassVar[str]  # before there is a corpus
    activity: ClassVar[str]

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self._asked: object = None
        self.job = Job(self, Lane.LONG)
        self.picker = DataPicker()
        self.empty = EmptyState()
        self.status = JobStatus(self.job, self.activity)
        self._views = QStackedWidget()
        self._views.addWidget(self.empty)
        card = Card()
        card.body.addLayout(column(self.picker, self.status, (self._views, 1)), 1)
        self.lay_out((card, 1))
        self.picker.changed.connect(self._data_chosen)
        self.picker.show_notes_of(self.job)
        self.job.finished.connect(self._finished)
        self.job.failed.connect(self._stopped)
        self.job.cancelled.connect(self._stopped)

    def set_view(self, view: QWidget) -> None:
        self._views.addWidget(view)

    def request(self, data: DataSource) -> tuple[Any, ...]:
        """The job's function and its arguments."""
        raise NotImplementedError

    def show_result(self, result: Any) -> None:
        """None takes the last one back."""
        raise NotImplementedError

    def enter(self) -> None:
        self.take_data(data := self.picker.source())
        asked = self.request(data) if data and self.state.model else None
        if asked and asked == self._asked:
            return
        self.reset()
        self._asked = asked
        if asked:
            self.job.start(*asked)
        message = self.question if self.state.model else "Choose a model at the top first."
        self.verdict.say(f"{self.activity}…" if asked else message, "" if self.state.model else "info")
        self.empty.say(f"{self.activity}…" if asked else self.summary)
        self.changed.emit()

    def reset(self) -> None:
        self._asked = None
        self.job.cancel()
        self.status.hide()
        self._views.setCurrentIndex(0)
        self.show_result(None)

    def _data_chosen(self) -> None:
        if self.state.way == self.way:
            self.enter()

    def _finished(self, result: Any) -> None:
        self._views.setCurrentIndex(1)
        self.show_result(result)
        self.changed.emit()

    def _stopped(self) -> None:
        if self._asked:
            self._asked = None
            self.verdict.say(
                "That did not finish, and nothing was changed.", "warning", ("Try again", self.enter)
            )
            self.empty.say("Choose another corpus or model, or try again.")

    def accept_drop(self, path: Path) -> bool:
        if is_corpus := is_data(path):
            self.picker.open(path)
        return is_corpus

    def save_state(self) -> dict[str, Any]:
        return {"data": self.picker.save_state()} if self.picker.source() else {}

    def restore_state(self, saved: dict[str, Any]) -> None:
        self.picker.restore_state(saved.get("data", {}))
