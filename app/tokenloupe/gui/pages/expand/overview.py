"""The Expand page outside the wizard: the way in, what the model has had added, and its evaluation."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QTabBar, QWidget

from tokenloupe.core.wording import count
from tokenloupe.expansion.history.batches import History
from tokenloupe.gui.pages.expand.proof.evaluation_panel import EvaluationPanel
from tokenloupe.gui.pages.expand.proof.history_panel import HistoryPanel
from tokenloupe.gui.pages.expand.steps import STEPS
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, VerdictBar
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone


class ExpandOverview(QWidget):
    start_requested = Signal()
    resume_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._evaluated: object = None
        self.verdict = VerdictBar()
        self._how = _how_card()
        self.history = HistoryPanel(self._session, self.verdict)
        self.evaluation = EvaluationPanel(self._session, self.verdict)
        self.start_button = button("Add tokens…", self.start_requested.emit, "primary")
        self.resume_button = button("Continue where you left off", self.resume_requested.emit)
        self.tabs = QTabBar()
        self._stack = QStackedWidget()
        self.tabs.setDrawBase(False)
        self.tabs.setAccessibleName("History or evaluation")
        self.tabs.addTab("History")
        self.tabs.addTab("Evaluation")
        self.tabs.currentChanged.connect(self._show)
        bar = row(self.tabs, None, self.resume_button, self.start_button)
        self.setLayout(column(self.verdict, bar, self._how, (self._stack, 1)))
        for panel in (self.history, self.evaluation):
            self._stack.addWidget(panel)
        self.history.read.connect(self._history_read)
        self.history.job.failed.connect(self._unreadable)

    def refresh(self) -> None:
        if self._evaluated != (model := self._session.setup.model):
            self._evaluated = model
            self.evaluation.set_pair("", model or "")
        self.history.refresh()

    def _history_read(self, history: History) -> None:
        if history.entries and not self.evaluation.base.source:
            self.evaluation.base.set_source(history.entries[0].source)
        self._show()

    def _unreadable(self) -> None:
        self.verdict.say("This model's history cannot be read. Nothing was changed.", "warning")

    def _show(self) -> None:
        entries, has_model = self.history.history.entries, bool(self._session.setup.model)
        is_evaluating = has_model and self.tabs.currentIndex() == 1
        self._stack.setCurrentIndex(is_evaluating)
        self._how.setVisible(not entries and not is_evaluating)
        if not has_model:
            example = ("Try distilgpt2", lambda: self._session.open("model", "distilbert/distilgpt2"))
            self.verdict.say("Choose a model at the top to add tokens to it.", "info", example)
        elif is_evaluating:
            self.evaluation.announce()
        elif entries:
            tokens = count(sum(entry.rows for entry in entries), "token")
            is_intact = all(entry.is_intact for entry in entries)
            files = "and its files match their hashes" if is_intact else "and has been changed since"
            sentence = (
                f"This model has had {tokens} added, in {count(len(entries), 'batch', 'batches')}, {files}."
            )
            evaluate = ("Does it pay? →", lambda: self.tabs.setCurrentIndex(1))
            self.verdict.say(sentence, "good" if is_intact else "warning", evaluate)
        else:
            self.verdict.say("Make your own terms single tokens, so that the same text takes fewer of them.")


def _how_card() -> Card:
    card, grid = Card("Add tokens without damage", "No old ID moves, and no old row changes"), QGridLayout()
    grid.setSpacing(16)
    for place, step in enumerate(STEPS):
        figure = Label(str(place + 1), "figure")
        set_tone(figure, "a")
        text = column(
            row(figure, (Label(step.title, "title"), 1)), Label(step.summary, wrap=True), None, spacing=0
        )
        grid.addLayout(text, 0, place)
        grid.setColumnStretch(place, 1)
    card.body.addLayout(grid)
    return card
