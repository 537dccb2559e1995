"""The other ways to start a row: for the chosen term side by side, and for all terms on the corpus."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QTabWidget, QWidget

from tokenloupe.core.display import shorten
from tokenloupe.core.wording import percent
from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.meaning.verdict import LEAK_WARNING
from tokenloupe.expansion.methods import MethodResult, compare_methods
from tokenloupe.expansion.recipe import Start
from tokenloupe.expansion.trial import Trial, run_trial
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import holding, number, wrapping_table
from tokenloupe.gui.pages.expand.preview.start_editor import TokenField
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row

_NEIGHBOURS_SHOWN = 4
_METHOD = Column(
    "Method", lambda each: INITIALISERS[each.method].title, width=150, tooltip="How the row starts"
)
_TERM_COLUMNS = (
    _METHOD,
    Column(
        "Nearest tokens",
        lambda each: " ".join(near.label for near in each.neighbours[:_NEIGHBOURS_SHOWN]),
        tooltip="By centred cosine, own pieces aside",
        mono=True,
    ),
    Column(
        "Meaning",
        lambda each: each.meaning and each.meaning.summary,
        width=80,
        tooltip="Before any distilling",
        colour=lambda each: each.meaning and each.meaning.tone,
    ),
    Column(
        "Answer",
        lambda each: each.meaning and shorten(" ".join(each.meaning.after.split()), 72),
        tooltip="What the model says with this row",
    ),
)
_TRIAL_COLUMNS = (
    _METHOD,
    Column(
        "Bits per byte",
        lambda s: s.bits_change,
        partial(percent, signed=True),
        0,
        "The change on lines that hold the terms",
    ),
    Column(
        "Drift", lambda s: s.drift, ".3f", 0, "Of the prediction after a new token, or of an encoder's vector"
    ),
    Column(
        "Leak",
        lambda s: s.leak,
        percent,
        0,
        "The probability that new tokens take on general text",
        colour=lambda s: "bad" if (s.leak or 0) > LEAK_WARNING else None,
    ),
)


class MethodsPanel(QWidget):
    changed = Signal()

    def __init__(self, state: Workflow) -> None:
        super().__init__()
        self._state = state
        self._compared: object = None
        self._tried: object = None
        self.comparing = Job(self, Lane.LONG)
        self.trying = Job(self, Lane.LONG)
        self.table = wrapping_table("This term under each method", _TERM_COLUMNS)
        self.scores = DataTable("All terms under each method", _TRIAL_COLUMNS)
        self.reason = Label(wrap=True)
        self.trial_button = button("Run the trial", self._try, tooltip="On lines that mining does not use")
        self.method = QComboBox()
        self.copied = TokenField(state, "The token to copy")
        self.method.setAccessibleName("Method for all terms")
        for name, initialiser in INITIALISERS.items():
            self.method.addItem(initialiser.title, name)
        self.copied.edit.setPlaceholderText("The token to copy, then Enter")
        self.about = Label(role="muted", wrap=True)
        self.seed = number("Seed", "The same seed gives the same rows", 0, 0, 2**31 - 1)
        self.tabs = QTabWidget()
        self.tabs.setTabPosition(QTabWidget.TabPosition.South)
        self.tabs.setTabBarAutoHide(True)
        self.tabs.addTab(
            holding(column((self.table, 1), JobStatus(self.comparing, "Comparing"))), "This term"
        )
        trial = row(self.trial_button, (self.reason, 1), (JobStatus(self.trying, "Running the trial"), 1))
        self.tabs.addTab(holding(column((self.scores, 1), trial)), "All terms, on your corpus")
        choice = row(
            Label("All terms start by"), self.method, (self.copied, 1), None, Label("Seed"), self.seed
        )
        self.setLayout(column(choice, self.about, (self.tabs, 1), spacing=4))

        self.method.activated.connect(lambda: self._choose(Start(self.method.currentData())))
        self.copied.tokens_chosen.connect(lambda ids: self._choose(Start(state.start.method, ids[:1])))
        self.seed.valueChanged.connect(self._seed_chosen)
        self.comparing.partial.connect(self._show_methods)
        self.comparing.cancelled.connect(self._forget)
        self.trying.partial.connect(self.scores.set_items)
        self.trying.finished.connect(self._show_trial)

    def refresh(self) -> None:
        start = self._state.start
        self.method.setCurrentIndex(self.method.findData(start.method))
        self.about.setText(INITIALISERS[start.method].description)
        self.copied.setVisible(INITIALISERS[start.method].needs_token)
        self.copied.show_tokens(start.tokens)
        self.seed.setValue(self._state.seed)
        self.trial_button.setEnabled(self._state.data is not None and not self._state.waits_for_model)
        if self._tried != self._basis():
            self.trying.cancel()
            self.scores.set_items(())
            self.reason.setText("" if self._state.data else "It needs a corpus, chosen on the first step.")

    def compare(self, term: str) -> None:
        if self._compared != (wanted := (term, self._basis(), self._state.meanings.get(term))):
            self.table.set_items(())
            self.comparing.start(compare_methods, self._state.order().accepted, term)
            self._compared = wanted

    def stop(self) -> None:
        self.comparing.cancel()
        self.trying.cancel()

    def _basis(self) -> object:
        """What the comparisons depend on: the choice of a method is not part of it."""
        return self._state.to_review(), self._state.seed, self._state.runs_network

    def _forget(self) -> None:
        self._compared = None

    def _choose(self, start: Start) -> None:
        self._state.start = start
        self.changed.emit()

    def _seed_chosen(self, seed: float) -> None:
        if seed != self._state.seed:
            self._state.seed = int(seed)
            self.changed.emit()

    def _show_methods(self, results: tuple[MethodResult, ...]) -> None:
        self.table.set_items(results)

    def _try(self) -> None:
        self._tried = self._basis()
        self.reason.clear()
        self.trying.start(run_trial, self._state.order().accepted)

    def _show_trial(self, trial: Trial) -> None:
        self.reason.setText(trial.reason + " These lines are not held out." * (not trial.is_held_out))
