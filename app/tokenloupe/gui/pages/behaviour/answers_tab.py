"""Both models' answers side by side, as they are written, and why each ended."""

import re

from PySide6.QtWidgets import QPlainTextEdit, QSpinBox

from tokenloupe.behaviour.answers import MAX_NEW_TOKENS, Answer, Answers, answer
from tokenloupe.behaviour.inputs import Request
from tokenloupe.core.display import defuse
from tokenloupe.gui.pages.behaviour.view import View
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone

_LONGEST = 4096
_MARKS = {"stopped": ("✓ ", "good"), "writing": ("", ""), "limit": ("! ", "warning")}
_WRITING = "Writing…"
_HOW = "Each takes its likeliest token, through its own template, until one of its own stop tokens."


class AnswerCard(Card):
    def __init__(self, tone: str) -> None:
        super().__init__()
        self.setAccessibleName("Answer")
        self.name = ElidedLabel(role="title")
        set_tone(self.name, tone)
        self.text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.text.setProperty("role", "bare")
        self.text.setAccessibleName("Answer")
        self.why = Label(wrap=True)
        self.body.addLayout(column(self.name, (self.text, 1), self.why, spacing=4))

    def show_answer(self, written: Answer) -> None:
        self.name.show_text(written.name)
        # A model that writes only line ends would leave the card looking empty.
        text = re.sub(r"\n{3,}", lambda run: "↵" * len(run[0]) + "\n", defuse(written.text))
        if text != self.text.toPlainText():
            self.text.setPlainText(text)
            self.text.verticalScrollBar().setValue(self.text.verticalScrollBar().maximum())
        mark, tone = _MARKS.get(written.ending, ("✕ ", "bad"))
        self.why.setText(mark + (written.why or _WRITING))
        set_tone(self.why, tone)


class AnswersTab(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.cards = [AnswerCard(tone) for tone in "ba"]
        self.job.cancelled.connect(self._mark_stopped)
        self.length = QSpinBox(minimum=1, maximum=_LONGEST, singleStep=32)
        self.length.setKeyboardTracking(False)
        self.length.setValue(MAX_NEW_TOKENS)
        self.length.setSuffix(" tokens")
        self.length.setAccessibleName("Longest answer")
        self.length.valueChanged.connect(lambda: self.run(may_be_costly=False))
        controls = row((ElidedLabel(_HOW, "muted", tooltip=_HOW), 1), Label("At most", "muted"), self.length)
        self.setLayout(column(controls, (row(*((card, 1) for card in self.cards)), 1), spacing=6))

    def start(self, request: Request) -> None:
        self.job.start(answer, request, self.length.value())

    def show_result(self, result: Answers | None) -> None:
        answers = result.answers if result else (Answer("", ""),)
        for side, card in enumerate(self.cards):
            card.setVisible(side < len(answers))
            if side < len(answers):
                card.show_answer(answers[side])
                card.why.setVisible(result is not None)

    def _mark_stopped(self) -> None:
        for card in self.cards:
            if card.why.text() == _WRITING:
                card.why.setText("It was stopped.")

    def judge(self, result: Answers) -> tuple[str, str]:
        return result.verdict, result.tone
