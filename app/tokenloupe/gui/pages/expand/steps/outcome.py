"""Step 3 for a whole vocabulary: how well the model predicts text, and where its new tokens land."""

from PySide6.QtCore import QSignalBlocker

from tokenloupe.core.display import show_text
from tokenloupe.expansion.order import DEFAULT_BUDGET
from tokenloupe.expansion.prepared import Prepared
from tokenloupe.expansion.workflow import Step, Workflow, preview
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import number
from tokenloupe.gui.pages.expand.steps.base import StepView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.bars import Bar, Bars
from tokenloupe.gui.widgets.card import Action, Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, column, row
from tokenloupe.report.headline import QUALITY

_COLUMNS = (
    Column("New token", lambda item: item.label, width=130, tooltip="The most used come first", mono=True),
    Column("Nearest old tokens", lambda item: " ".join(item.nearest), tooltip="By their rows", mono=True),
)


class OutcomeStep(StepView):
    key = Step.PREVIEW
    title = "Preview"
    summary = "Measure how well the model predicts text, before and after a short run of training."

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self.preparing = Job(self, Lane.LONG)
        self.status = JobStatus(self.preparing, "Starting the rows")
        self.bars = Bars("Bits per byte")
        self.waiting = EmptyState()
        self.minutes = number("Time budget", "The most that training may take", DEFAULT_BUDGET, 0, 100_000, 1)
        self.minutes.setSuffix(" min")
        self._minutes_label = Label("Train for up to")
        self._quality = Card("Bits per byte", "Lower is better")
        self._quality.setToolTip(QUALITY)
        budget = row(self._minutes_label, self.minutes, None)
        self._quality.body.addLayout(column((self.waiting, 1), (self.bars, 1), budget), 1)
        self.table = DataTable("New tokens", _COLUMNS, sortable=False)
        self._tokens = Card("Where the new tokens land")
        self._tokens.body.addWidget(self.table, 1)
        self.lay_out((row((self._quality, 1), (self._tokens, 1)), 1), self.status)
        self.preparing.partial.connect(self._take)
        self.preparing.finished.connect(self._take)
        self.preparing.running_changed.connect(self._show)
        self.minutes.valueChanged.connect(self._minutes_chosen)

    def enter(self) -> None:
        state, made = self.state, self.state.prepared
        with QSignalBlocker(self.minutes):
            self.minutes.setValue(state.order().minutes)
        if state.blocker(Step.PREVIEW):
            self.preparing.cancel()
        elif not (made and made.is_final):
            self.preparing.start(preview, state.order(), state.earlier, "distil")
        self._show()

    def leave(self) -> None:
        self.preparing.cancel()

    reset = leave

    def _minutes_chosen(self, minutes: float) -> None:
        self.state.minutes = minutes
        self.enter()

    def _run_after_all(self) -> None:
        self.state.runs_network = True
        self.enter()

    def _take(self, result: object) -> None:
        if isinstance(result, Prepared):
            self.state.take_rows(result)
            self._show()

    def _show(self) -> None:
        state, made = self.state, self.state.prepared
        outcome = made.outcome if made else None
        self.bars.show_bars([Bar(*each) for each in outcome.bars()] if outcome else [])
        self.bars.setVisible(bool(self.bars.bars))
        self.waiting.setVisible(not self.bars.bars)
        self.table.set_items(outcome.placed if outcome else ())
        self._tokens.setVisible(bool(self.table.items))
        for widget in (self._minutes_label, self.minutes):
            widget.setVisible(state.way != "prune")
        self._quality.hint.show_text(
            f"On {outcome.text}; lower is better" if outcome and outcome.text else ""
        )
        again: Action = ("Try again", self.enter)
        if blocker := state.blocker(Step.PREVIEW):
            self.verdict.say(blocker)
            self.waiting.say(blocker)
        elif self.preparing.running:
            self.verdict.say("Running the original and the new model on the same text…")
            self.waiting.say("The figures appear as they are measured.")
        elif not (made and made.is_final):
            self.verdict.say("The preview did not finish. Your choices are kept.", "warning", again)
            self.waiting.say("Nothing has been measured yet.", again)
        else:
            run = None if state.runs_network else ("Run the model", self._run_after_all)
            self.verdict.say(show_text(made.verdict.sentence), made.verdict.tone, run)
            self.waiting.say(
                "Bits per byte needs a model that continues text, and is run. Prove measures the others."
            )
        self.changed.emit()
