"""Building the model's dictionary beside the wizard's steps, after asking if that is a large job."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tokenloupe.expansion.reading.cost import ReadingCost
from tokenloupe.expansion.workflow import Workflow, get_ready
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone

_WITHOUT = "New rows are then blends of their pieces, and their meaning is not checked."


class ModelReader(QWidget):
    settled = Signal()  # the model is ready, or is not to be run

    def __init__(self, state: Workflow) -> None:
        super().__init__()
        self._state = state
        # In a process of its own, so that ticking terms need not wait for it.
        self.job = Job(self, Lane.SOLO)
        self.question = Card()
        self.sentence = Label(wrap=True)
        self.run_button = button("Run the model", lambda: self._start(is_agreed=True), "primary")
        self.skip_button = button("Go on without", self._skip, tooltip=_WITHOUT)
        self.question.body.addLayout(row((self.sentence, 1), self.skip_button, self.run_button))
        set_tone(self.question, "info")
        self.status = JobStatus(self.job, "Getting the model ready")
        self.setLayout(column(self.question, self.status, spacing=0))
        self.job.finished.connect(self._finished)
        self.job.cancelled.connect(
            lambda: self._ask("Cancelled. Without running the model, meaning is not checked.")
        )
        self.job.failed.connect(lambda problem: self._ask(str(problem)))
        self.hide()

    def begin(self) -> None:
        if self._state.waits_for_model and self.isHidden():
            self._start(is_agreed=False)

    def reset(self) -> None:
        self.job.cancel()
        self.hide()

    def _start(self, is_agreed: bool) -> None:
        self.question.hide()
        self.show()
        self.job.start(get_ready, self._state.model, self._state.start.method, is_agreed)

    def _ask(self, sentence: str) -> None:
        self.sentence.setText(sentence)
        self.status.hide()
        self.question.show()

    def _finished(self, cost: ReadingCost | None) -> None:
        if cost:
            self._ask(f"To keep the terms' meaning, the model has to run. {cost.sentence}")
        else:
            self._state.is_ready = True
            self._settle()

    def _skip(self) -> None:
        self._state.runs_network = False
        self._settle()

    def _settle(self) -> None:
        self.hide()
        self.settled.emit()
