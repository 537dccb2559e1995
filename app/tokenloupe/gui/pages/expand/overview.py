"""The Expand page outside the wizard: the way in, what the model has had added, and its evaluation."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QTabBar, QWidget

from tokenloupe.core.wording import count
from tokenloupe.expansion.history.batches import History
from tokenloupe.gui.pages.expand.proof.evaluation_panel import EvaluationPanel
from tokenloupe.gui.pages.expand.proof.history_panel import HistoryPanel
from tokenloupe.gui.pages.expand.steps import FIRST_STEPS
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, VerdictBar
from tokenloupe.gui.widgets.text import Label, button, column, row


class ExpandOverview(QWidget):
    start_requested = Signal(str)  # a `Way`
    resume_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._evaluated: object = None
        self.verdict = VerdictBar()
        self.way_buttons = {
            step.way: button(step.offer, partial(self.start_requested.emit, step.way), "primary")
            for step in FIRST_STEPS
        }
        self._ways = self._ways_card()
        self.history = HistoryPanel(self._session, self.verdict)
        self.evaluation = EvaluationPanel(self._session, self.verdict)
        self.resume_button = button("Continue where you left off", self.resume_requested.emit)
        self.tabs = QTabBar()
        self._stack = QStackedWidget()
        self.tabs.setDrawBase(False)
        self.tabs.setAccessibleName("History or evaluation")
        self.tabs.addTab("History")
        self.tabs.addTab("Evaluation")
        self.tabs.currentChanged.connect(self._show)
        bar = row(self.tabs, None, self.resume_button)
        self.setLayout(column(self.verdict, self._ways, bar, (self._stack, 1)))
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
        self._ways.setVisible(not is_evaluating)
        if not has_model:
            example = ("Try distilgpt2", lambda: self._session.open("model", "distilbert/distilgpt2"))
            self.verdict.say("Choose a model at the top to change its vocabulary.", "info", example)
        elif is_evaluating:
            self.evaluation.announce()
        elif entries:
            is_intact = all(entry.is_intact for entry in entries)
            files = "and its files match their hashes" if is_intact else "and has been changed since"
            changes = count(len(entries), "change")
            sentence = f"This model's vocabulary has had {changes}, {files}."
            evaluate = ("Does it pay? →", lambda: self.tabs.setCurrentIndex(1))
            self.verdict.say(sentence, "good" if is_intact else "warning", evaluate)
        else:
            self.verdict.say("How should this model's vocabulary change? Each way writes a checked copy.")

    def _ways_card(self) -> Card:
        card, grid = Card(), QGridLayout()
        grid.setHorizontalSpacing(24)
        for place, step in enumerate(FIRST_STEPS):
            grid.addWidget(self.way_buttons[step.way], 0, place)
            grid.addWidget(Label(step.summary, wrap=True), 1, place, Qt.AlignmentFlag.AlignTop)
            grid.setColumnStretch(place, 1)
        card.body.addLayout(grid)
        return card
