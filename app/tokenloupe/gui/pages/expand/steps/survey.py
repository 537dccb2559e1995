"""Step 2 for a whole vocabulary: what it gains and loses, before the model is run."""

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.expansion.reshaping.survey import Survey, survey
from tokenloupe.expansion.workflow import Step, Workflow
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.example import ExampleView
from tokenloupe.gui.pages.expand.steps.base import StepView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, column, row
from tokenloupe.workers.messages import Problem

_COLUMNS = (
    Column("Token", lambda item: item.label, tooltip="Special tokens first, then the most used", mono=True),
    Column("Change", lambda item: item.change, width=150, tooltip="What happens to it"),
    Column(
        "In the other vocabulary",
        lambda item: " ".join(item.pieces),
        tooltip="What stands in its place",
        mono=True,
    ),
    Column("Uses", lambda item: item.uses or None, ",", 60, "In a sample of the text"),
)
_COUNTS = {"kept": "keep their rows", "new": "are new", "dropped": "are dropped"}


class SurveyStep(StepView):
    key = Step.CHECK
    title = "Check"
    summary = "See which tokens stay, come and go, and what that does to a text."

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self._asked: object = None
        self.job = Job(self, Lane.LONG)
        self.status = JobStatus(self.job, "Checking")
        self.counts = {name: Label(role="figure") for name in _COUNTS}
        self.example = ExampleView(session)
        self.table = DataTable("Tokens that change", _COLUMNS)
        self.notes = Label(role="muted", wrap=True)
        self._card = Card()
        figures = (
            column(self.counts[name], Label(text, "muted"), spacing=0) for name, text in _COUNTS.items()
        )
        side = column(*figures, None, spacing=10)
        self._card.body.addLayout(
            column(self.example, (row(side, (self.table, 1), spacing=24), 1), self.notes), 1
        )
        self.lay_out(self.status, (self._card, 100), None)
        self.job.finished.connect(self._finished)
        self.job.failed.connect(self._failed)
        self.job.cancelled.connect(self._failed)

    def enter(self) -> None:
        asked = self.state.to_review()
        if not self.state.survey and not (self.job.running and asked == self._asked):
            self.job.start(survey, asked[0])
            self._asked = asked
        self._show()

    def reset(self) -> None:
        self.job.cancel()

    def _finished(self, result: Survey) -> None:
        self.state.take_review(self._asked, result)
        self._show()

    def _failed(self, problem: Problem | None = None) -> None:
        self.status.hide()
        sentence = str(problem) if problem else "The check did not finish."
        self.verdict.say(show_text(sentence), "bad" if problem else "warning", ("Try again", self.enter))

    def _show(self) -> None:
        found = self.state.survey
        self._card.setVisible(found is not None)
        if found is None:
            self.verdict.say("Comparing the two vocabularies…")
        else:
            for name, figure in self.counts.items():
                figure.setText(f"{getattr(found, name):,}")
            self.example.show_example(found.example)
            self.table.set_items(found.changes)
            self.notes.setText(show_text(wording.paragraph([*found.notes, *self.job.notes])))
            # Nothing is green before the model has run.
            self.verdict.say(
                show_text(found.verdict.sentence), "" if found.verdict.tone == "good" else found.verdict.tone
            )
        self.changed.emit()
