"""A person's judgement of each new token, prompted by a watch list and by sensitive directions."""

from dataclasses import asdict, replace
from typing import Any

from PySide6.QtWidgets import QPlainTextEdit

from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count
from tokenloupe.expansion.manifest import Decision
from tokenloupe.expansion.proof import watch
from tokenloupe.expansion.proof.watch import Question, Questions
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.chips import Chip, Chips
from tokenloupe.gui.pages.expand.controls import advanced, line
from tokenloupe.gui.pages.expand.state import WizardState
from tokenloupe.gui.pages.expand.steps.base import Step
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import scaled
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row, tip

DECISIONS = {"approved": "✓ approved", "rejected": "✕ rejected"}
_DIRECTIONS = (
    "A line each, as pairs of words. A token is flagged if it leans further than 99% of ordinary tokens."
)


class ApproveStep(Step):
    title = "Approve"
    summary = "Judge tokens that sit near watched words. Your decisions go into the manifest."

    def __init__(self, state: WizardState, session: Session) -> None:
        super().__init__(state, session)
        self.questions: Questions | None = None
        self._asked: object = None
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show_questions)
        self.status = JobStatus(self.job, "Looking at the neighbours")
        self.lay_out((self._table_card(), 1), self._lists_card())

    def _decision(self, question: Question) -> Decision:
        return self.state.decisions.get(question.term, Decision())

    def _table_card(self) -> Card:
        tones = {"approved": "good", "rejected": "bad"}
        columns = (
            Column(
                "New token",
                lambda q: q.label,
                width=170,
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
            Column("Note", lambda q: self._decision(q).note, width=200, tooltip="Kept in the manifest"),
        )
        card, self.table = Card(), DataTable("Tokens to judge", columns)
        self.table.item_chosen.connect(self._choose)
        self.neighbours, self.note = (
            Chips(self.session, "Its neighbours"),
            line("Note", "A note on the selected tokens"),
        )
        self.note.textEdited.connect(lambda note: self._decide(note=note))
        self.approve_button = button("Approve", lambda: self._decide(verdict="approved"))
        self.reject_button = button(
            "Reject", lambda: self._decide(verdict="rejected"), tooltip="Leave it out"
        )
        undo = button("Undecide", lambda: self._decide(verdict="undecided"), "quiet")
        rest = button("Approve the unflagged", self._approve_rest, "link")
        near = row(
            Label("Neighbours", "muted", tooltip="The old tokens whose rows are nearest"),
            (self.neighbours, 1),
        )
        actions = row(self.approve_button, self.reject_button, undo, (self.note, 1), rest)
        card.body.addLayout(column((self.table, 1), self.status, near, actions), 1)
        return card

    def _lists_card(self) -> Card:
        card, self.words, self.directions = (
            Card(),
            line("Watch list", "Words, with commas between"),
            QPlainTextEdit(),
        )
        self.directions.setAccessibleName("Directions")
        self.directions.setToolTip(tip(_DIRECTIONS))
        self.directions.setTabChangesFocus(True)
        self.directions.setFixedHeight(scaled(70))
        self.advanced_button, panel = advanced(
            row(Label("Directions", tooltip=_DIRECTIONS), (self.directions, 1))
        )
        self.apply_button = button(
            "Apply", self._apply, tooltip="Check again, and keep these lists for next time"
        )
        self.words.returnPressed.connect(self._apply)
        # Its words are not for a meeting's screen until someone asks for them.
        meaning = "A token is flagged if one of these words is among its ten nearest tokens"
        reveal = button("Edit the watch list", None, "link", meaning)
        reveal.setCheckable(True)
        reveal.toggled.connect(self.words.setVisible)
        self.words.hide()
        card.body.addLayout(
            column(row(reveal, (self.words, 100), None, self.apply_button, self.advanced_button), panel)
        )
        return card

    def enter(self) -> None:
        try:
            lists = watch.saved_lists()
        except InputError as error:
            lists = watch.DEFAULT_LISTS
            self.session.notify(str(error))
        self.words.setText(", ".join(lists.words))
        self.words.setCursorPosition(0)
        self.directions.setPlainText(watch.directions_text(lists.directions))
        if self._asked != (asked := (self.state.recipe(), id(self.state.rows), lists)) or not self.questions:
            self._asked, self.questions = asked, None
            self.table.set_items(())
            self.job.start(watch.ask, self.state.recipe(), self.state.rows, lists)
        self._summarise()

    def leave(self) -> None:
        self.job.cancel()

    def reset(self) -> None:
        self.job.cancel()
        self.questions = None

    def blocker(self) -> str:
        kept = (
            (self._decision(q).verdict != "rejected" for q in self.questions.tokens)
            if self.questions
            else [True]
        )
        return "" if any(kept) else "Every term is rejected."

    def save_state(self) -> dict[str, Any]:
        return {term: asdict(decision) for term, decision in self.state.decisions.items()}

    def restore_state(self, saved: dict[str, Any]) -> None:
        self.state.decisions = {
            term: Decision(str(d["verdict"]), str(d["note"])) for term, d in saved.items()
        }

    def _apply(self) -> None:
        words = tuple(filter(None, map(str.strip, self.words.text().split(","))))
        try:
            watch.save_lists(watch.Lists(words, watch.parse_directions(self.directions.toPlainText())))
        except InputError as error:
            self.status.show_problem(str(error))
        else:
            self.status.hide()
            self.enter()

    def _show_questions(self, questions: Questions) -> None:
        self.questions = questions
        self.table.set_items(questions.tokens)
        self.table.selectRow(0)
        for first in self.table.items[:1]:
            self._choose(first)
        self._summarise()

    def _choose(self, question: Question) -> None:
        self.neighbours.show_chips(Chip(label, token_id) for token_id, label in question.neighbours)
        self.note.setText(self._decision(question).note)

    def _decide(self, questions: list[Question] | None = None, **change: str) -> None:
        for question in self.table.selected_items() if questions is None else questions:
            self.state.decisions[question.term] = replace(self._decision(question), **change)
        self.table.viewport().update()
        self._summarise()

    def _approve_rest(self) -> None:
        rest = [q for q in self.table.items if not q.concerns and self._decision(q).verdict == "undecided"]
        self._decide(rest, verdict="approved")

    def _summarise(self) -> None:
        self.changed.emit()
        if not (found := self.questions):
            self.verdict.say("Checking the new tokens against your lists.", "", ("Check again", self.enter))
            return
        flagged = [question for question in found.tokens if question.concerns]
        waiting = sum(self._decision(question).verdict == "undecided" for question in flagged)
        if waiting:
            sentence = f"{count(waiting, 'new token')} of {len(found.tokens):,} may deserve a look."
        else:
            sentence = (
                "Every flagged token has a decision." if flagged else "No new token is flagged by your lists."
            )
        unusable = f" Too few single-token words to check: {', '.join(found.unusable)}." * bool(
            found.unusable
        )
        self.verdict.say(
            f"{sentence} This prompts your judgement; it is no safety verdict.{unusable}",
            "info" if waiting else "",
        )
