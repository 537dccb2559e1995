"""A person's judgement of each new token, prompted by a watch list and by sensitive directions."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLayout, QPlainTextEdit, QWidget

from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count
from tokenloupe.expansion import watch
from tokenloupe.expansion.manifest import Decision
from tokenloupe.expansion.watch import Question, Questions
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import advanced, holding, line
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row, tip

DECISIONS = {"approved": "✓ approved", "rejected": "✕ rejected"}
_DIRECTIONS = "A line each, as pairs of words. A token is flagged if it leans far beyond what chance gives."


class WatchPanel(QWidget):
    asked = Signal()
    decided = Signal()

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__()
        self.state = state
        self.session = session
        self.questions: Questions | None = None
        self._asked: object = None
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show_questions)
        self.status = JobStatus(self.job, "Looking at the neighbours")
        self.sentence = Label(role="muted", wrap=True)
        self.setLayout(column(self.sentence, (self._judging(), 1), self._lists(), spacing=4))
        self.setContentsMargins(0, 6, 0, 0)

    @property
    def undecided(self) -> int:
        """How many flagged terms wait for a decision."""
        flagged = (
            question for question in (self.questions.tokens if self.questions else ()) if question.concerns
        )
        return sum(self._decision(question).verdict == "undecided" for question in flagged)

    def _decision(self, question: Question) -> Decision:
        return self.state.decisions.get(question.term, Decision())

    def _judging(self) -> QLayout:
        tones = {"approved": "good", "rejected": "bad"}
        columns = (
            Column(
                "New token",
                lambda q: q.label,
                width=150,
                tooltip="Select several to decide at once",
                mono=True,
            ),
            Column(
                "Question",
                lambda q: " ".join(f"! {concern}" for concern in q.concerns) or None,
                tooltip="Why it may deserve a look. No question does not mean that it is safe.",
                colour=lambda q: "warning" if q.concerns else "muted",
            ),
            Column(
                "Decision",
                lambda q: DECISIONS.get(self._decision(q).verdict),
                width=100,
                tooltip="A rejected term is left out of the export",
                colour=lambda q: tones.get(self._decision(q).verdict, "muted"),
            ),
            Column("Note", lambda q: self._decision(q).note, width=110, tooltip="Kept in the manifest"),
        )
        self.table = DataTable("Tokens to judge", columns)
        self.table.item_chosen.connect(self._choose)
        self.neighbours = ChipFlow("Its neighbours", self.session.show_token)
        self.note = line("Note", "A note on the selected tokens")
        self.note.textEdited.connect(lambda note: self._decide(note=note))
        self.approve_button = button("Approve", lambda: self._decide(verdict="approved"))
        self.reject_button = button(
            "Reject", lambda: self._decide(verdict="rejected"), tooltip="Leave it out"
        )
        undo = button("Undecide", lambda: self._decide(verdict="undecided"), "quiet")
        near = row(
            Label("Neighbours", "muted", tooltip="The old tokens whose rows are nearest"),
            (self.neighbours, 1),
        )
        actions = row(self.approve_button, self.reject_button, undo, (self.note, 1))
        return column((self.table, 1), self.status, near, actions, spacing=4)

    def _lists(self) -> QWidget:
        self.words = line("Watch list", "Words, with commas between")
        self.directions = QPlainTextEdit()
        self.directions.setAccessibleName("Directions")
        self.directions.setToolTip(tip(_DIRECTIONS))
        self.directions.setTabChangesFocus(True)
        self.directions.setFixedHeight(70)
        self.apply_button = button(
            "Apply", self._apply, tooltip="Check again, and keep these lists for next time"
        )
        self.words.returnPressed.connect(self._apply)
        words = Label("Words", tooltip="A token is flagged if one of these is among its nearest tokens")
        directions = Label("Directions", tooltip=_DIRECTIONS)
        # Its words are not for a meeting's screen until someone asks for them.
        self.edit_button, panel = advanced(
            column(row(words, (self.words, 1), self.apply_button), row(directions, (self.directions, 1)))
        )
        self.edit_button.setText("Edit the lists")
        return holding(column(row(None, self.edit_button), panel, spacing=2))

    def refresh(self) -> None:
        try:
            lists = watch.saved_lists()
        except InputError as error:
            lists = watch.DEFAULT_LISTS
            self.session.notify(str(error))
        asked = self.state.order().recipe, lists
        if self._asked != asked or not (self.questions or self.job.running):
            self.words.setText(", ".join(lists.words))
            self.words.setCursorPosition(0)
            self.directions.setPlainText(watch.directions_text(lists.directions))
            self.reset()
            if not self.state.waits_for_model:
                self._asked = asked
                self.job.start(watch.ask, *asked)

    def reset(self) -> None:
        self.job.cancel()
        self.questions = None
        self.table.set_items(())
        self.neighbours.show_chips(())
        self.sentence.setText("The terms are held against your lists once the model has read them.")

    def _apply(self) -> None:
        words = tuple(filter(None, map(str.strip, self.words.text().split(","))))
        try:
            watch.save_lists(watch.Lists(words, watch.parse_directions(self.directions.toPlainText())))
        except InputError as error:
            self.status.show_problem(str(error))
        else:
            self.status.hide()
            self.refresh()

    def _show_questions(self, questions: Questions) -> None:
        self.questions = questions
        self.table.set_items(questions.tokens)
        self.table.selectRow(0)
        for first in self.table.items[:1]:
            self._choose(first)
        flagged = sum(bool(question.concerns) for question in questions.tokens)
        unusable = f" Too few single-token words to check: {', '.join(questions.unusable)}." * bool(
            questions.unusable
        )
        self.sentence.setText(
            f"Your lists flag {flagged:,} of {count(len(questions.tokens), 'term')}. "
            f"This prompts your judgement; it is no safety verdict.{unusable}"
        )
        self.asked.emit()

    def _choose(self, question: Question) -> None:
        self.neighbours.show_chips(Chip(label, token_id) for token_id, label in question.neighbours)
        self.note.setText(self._decision(question).note)

    def _decide(self, **change: str) -> None:
        for question in self.table.selected_items():
            self.state.decisions[question.term] = replace(self._decision(question), **change)
        self.table.viewport().update()
        self.decided.emit()
