"""One term: its nearest tokens, the words that the model reads alike, and its answer before and after."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenloupe.core.display import isolate, show_text
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.prepared import Added
from tokenloupe.expansion.preview import TokenPreview
from tokenloupe.gui.pages.expand.controls import DRIFTS, line
from tokenloupe.gui.pages.expand.preview.neighbour_star import NeighbourStar
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone, tip

_ALIKE_SHOWN = 6
_HEADINGS = {
    "kept": "✓ Expanded",
    "described": "✓ Expanded, with the meaning that you gave",
    "drifts": "! Expanded: it drifts",
    "lost": "✕ Expanded: the meaning is lost",
    "loops": "✕ Expanded: it loops",
}
_UNKNOWN = (
    "The model does not seem to know this word, so its neighbours are a guess. Give it a meaning below."
)


class _Answer(Card):
    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = Label(heading, "badge")
        self.text = Label(wrap=True)
        self.text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.body.setContentsMargins(10, 6, 10, 6)
        self.body.addLayout(column(self.heading, (self.text, 1), spacing=2))


class MeaningView(QWidget):
    described = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._description = ""
        self.star = NeighbourStar()
        self.alike = ChipFlow("Read alike", session.show_token)
        self.star.row_chosen.connect(session.select_row)
        self.question = Label(role="muted", wrap=True)
        self.drift = ElidedLabel(role="muted")
        self.before = _Answer("Original")
        self.after = _Answer("Expanded")
        self.notes = Label(wrap=True)
        self.description = line("Its meaning", "")
        set_tone(self.notes, "warning")
        self.description.setToolTip(tip("The model reads this in the term's place. Press Enter to use it."))
        self.description.editingFinished.connect(self._describe)
        nearest = "Old tokens whose rows are nearest to the new one, by centred cosine; own pieces aside."
        self._alike_title = Label(
            "Read alike",
            "muted",
            tooltip="Words whose early hidden states are nearest to those of its pieces.",
        )
        left = column(Label("Its nearest tokens", "muted", tooltip=nearest), (self.star, 1), spacing=2)
        right = column(self.question, (self.before, 1), (self.after, 1), self.drift, None, spacing=4)
        self.setLayout(
            column(
                (row((left, 1), (right, 1), spacing=16), 1),
                row(self._alike_title, (self.alike, 1)),
                self.notes,
                row(Label("It means", "muted"), (self.description, 1)),
                spacing=6,
            )
        )

    def show_term(self, added: Added) -> None:
        is_marker = added.term.kind == "special"
        hint = "A description, or a token that it is like" if is_marker else "A synonym, or a sentence"
        self.description.setPlaceholderText(f"{hint}; then Enter")
        if (added.term.meaning, added.token.term) != (self._description, self.description.property("term")):
            self._description = added.term.meaning
            self.description.setProperty("term", added.token.term)
            self.description.setText(added.term.meaning)

    def show_preview(self, preview: TokenPreview | None) -> None:
        self.star.show_neighbours(preview.label if preview else "", preview.neighbours if preview else ())
        alike = preview.alike[:_ALIKE_SHOWN] if preview else ()
        self.alike.show_chips(Chip(word.label, word.id) for word in alike)
        for widget in (self._alike_title, self.alike):
            widget.setVisible(bool(alike))
        notes = [flag.message for flag in preview.flags] if preview else []
        notes += [_UNKNOWN] if preview and preview.known is False else []
        self.notes.setText(show_text(" ".join(f"! {note}" for note in notes)))
        self.notes.setVisible(bool(notes))

    def show_meaning(self, meaning: Meaning | None, otherwise: str) -> None:
        """`otherwise` says why there is no answer."""
        is_asked = meaning is not None and meaning.status != "untried"
        for widget in (self.before, self.after, self.drift):
            widget.setVisible(is_asked)
        if meaning is None or not is_asked:
            self.question.setText(otherwise)
            return
        self.question.setText(f"“{isolate(show_text(meaning.question))}”")
        has_answers = bool(meaning.before or meaning.after)
        self.before.setVisible(has_answers)
        self.before.text.setText(_flowing(meaning.before))
        self.after.text.setText(
            _flowing(meaning.after)
            if has_answers
            else "With no answers to compare, it was judged by how the model reads this sentence."
        )
        self.after.heading.setText(_HEADINGS[meaning.status] + " (distilled)" * meaning.distilled)
        set_tone(self.after.heading, meaning.tone)
        along = "" if meaning.answer_drift is None else f", {meaning.answer_drift:.2f} along the answers"
        self.drift.show_text(f"Drift: {meaning.reading_drift:.2f} at the token{along}", DRIFTS)

    def _describe(self) -> None:
        if (text := self.description.text().strip()) != self._description:
            self._description = text
            self.described.emit(text)


def _flowing(answer: str) -> str:
    return show_text(" ".join(answer.split())) or "(it stops)"
