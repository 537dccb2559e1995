"""The Expand page outside the wizard: what the model has had added, and the way in."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tokenloupe.core.wording import count
from tokenloupe.expansion.manifest import Batch, batches_of
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.pages.expand.steps import STEPS
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState, VerdictBar
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone

_COLUMNS = (
    Column("Written", lambda batch: batch.created[:10], width=100, tooltip="The day, in UTC"),
    Column("From", lambda batch: batch.source.name, width=220, tooltip="The model that was expanded"),
    Column("Rows", lambda batch: len(batch.tokens), ",", 60, "New IDs"),
    Column("Method", lambda batch: batch.method, width=100, tooltip="How the new rows started"),
    Column("Terms", lambda batch: ", ".join([t.term for t in batch.tokens if t.role == "term"][:30])),
)


class Overview(QWidget):
    start_requested = Signal()
    resume_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.verdict, self.job = VerdictBar(), Job(self)
        how = Card("Add tokens without damage", "No old ID moves, and no old row changes")
        steps = []
        for number, step in enumerate(STEPS, 1):
            figure = Label(str(number), "figure")
            set_tone(figure, "a")
            steps.append(
                (
                    column(
                        figure, Label(step.title, "title"), Label(step.summary, wrap=True), None, spacing=2
                    ),
                    1,
                )
            )
        self.start_button = button("Add tokens…", self.start_requested.emit, "primary")
        self.resume_button = button("Continue where you left off", self.resume_requested.emit)
        how.body.addLayout(
            column(row(*steps, spacing=20), row(self.start_button, self.resume_button, None), spacing=14)
        )
        history, self.batches = (
            Card("Expansions of this model"),
            DataTable("Expansions", _COLUMNS, sortable=False),
        )
        self.empty = EmptyState()
        history.body.addLayout(
            column(JobStatus(self.job, "Reading the manifest"), (self.batches, 1), (self.empty, 1)), 1
        )
        self.setLayout(column(self.verdict, how, (history, 1)))
        self.job.finished.connect(self._show_batches)

    def refresh(self) -> None:
        self.job.cancel()
        self._show_batches(())
        if model := self._session.setup.model:
            self.job.start(batches_of, model)

    def _show_batches(self, batches: tuple[Batch, ...]) -> None:
        self.batches.set_items(batches)
        self.batches.setVisible(bool(batches))
        self.empty.setVisible(not batches)
        self.empty.say("Each expansion is recorded in the model's folder, and listed here.")
        if not self._session.setup.model:
            example = ("Try distilgpt2", lambda: self._session.open("model", "distilbert/distilgpt2"))
            self.verdict.say("Choose a model at the top to add tokens to it.", "info", example)
        elif batches:
            tokens = count(sum(len(batch.tokens) for batch in batches), "token")
            self.verdict.say(
                f"This model has had {tokens} added, in {count(len(batches), 'batch', 'batches')}.", "good"
            )
        else:
            self.verdict.say("Make your own terms single tokens, so that the same text takes fewer of them.")
