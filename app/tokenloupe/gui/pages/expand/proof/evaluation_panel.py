"""Choosing held-out text, running the evaluation, and saving its report."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QPlainTextEdit, QStackedWidget, QWidget

from tokenloupe.corpus.samples import GENERAL
from tokenloupe.expansion.evaluation.evaluate import EvaluationRequest, evaluate
from tokenloupe.expansion.evaluation.results import Evaluation
from tokenloupe.expansion.evaluation.verdict import priced
from tokenloupe.expansion.order import DEFAULT_BUDGET
from tokenloupe.expansion.reshaping.results import gain_sentence
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import advanced, number
from tokenloupe.gui.pages.expand.proof.evaluation_view import EvaluationView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState, VerdictBar
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.report_button import Contents, ReportButton
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import Label, button, column, row, tip
from tokenloupe.report.expansion import expansion_report
from tokenloupe.report.slides.slide import lead
from tokenloupe.workers.messages import Problem

_HOLD_OUT = (
    "Tick this for the corpus that the terms came from: only the tenth that mining and training never use is "
    "read. Untick it for a file that you held out yourself."
)
_INVITATION = "Both models read the same held-out and everyday text, and continue the same prompts."


def _brief_verdict(found: Evaluation) -> str:
    """A reshaping's whole verdict recites every risk, and the summary below lists them already."""
    if found.way == "terms" or not found.risks:
        return found.verdict
    gain = gain_sentence(found.way, found.saved, found.growth, "your text")
    if found.tone == "bad":
        return f"{lead(found.verdict)[0]} {gain}"
    return f"{gain} Mind the {'risk' if len(found.risks) == 1 else f'{len(found.risks)} risks'} below."


class EvaluationPanel(QWidget):
    """It speaks through its owner's verdict bar, while it is on screen."""

    def __init__(self, session: Session, verdict: VerdictBar) -> None:
        super().__init__()
        self._verdict = verdict
        self._expanded = ""
        self.result: Evaluation | None = None
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._finished)
        self.job.running_changed.connect(self._show_state)
        self.picker = DataPicker()
        self.hold_out = QCheckBox("Held-out tenth")
        self.picker.changed.connect(self._text_chosen)
        self.picker.show_notes_of(self.job)
        self.hold_out.setToolTip(tip(_HOLD_OUT))
        self.hold_out.setChecked(True)
        self.evaluate_button = button("Evaluate", self.start, "primary", _INVITATION)
        self.report = ReportButton(
            session,
            "expansion-report.html",
            self._contents,
            inputs=lambda: (self.base.source, self._expanded),
        )
        self.base = SourcePicker(
            "Original model", "The model before the expansion: Hub ID or folder, then Enter"
        )
        self.base.chosen.connect(self._show_state)
        self.limit = number("Documents", "A random sample of at most this many is read", 300, 5, 1e7)
        self.minutes = number("Time budget", "For asking about the terms", DEFAULT_BUDGET, 0, 100_000, 1)
        self.minutes.setSuffix(" min")
        self.general = DataPicker()
        why = "Text that should not change. Without a corpus, built-in English prose."
        self.more = column(
            row(
                Label("Original"),
                (self.base, 1),
                Label("Documents"),
                self.limit,
                Label("Time budget"),
                self.minutes,
            ),
            row(Label("General text", tooltip=why), (self.general, 1)),
        )
        self.advanced_button, more = advanced(self.more)
        self.price = number("Price", "What a million tokens cost you, in any currency", 0, 0, 1e5, 2)
        self.price.setSpecialValueText("not set")
        self.volume = number("Volume", "How many million tokens of such text you use a month", 1000, 1, 1e9)
        for box in (self.price, self.volume):
            box.valueChanged.connect(self._reprice)
        self.job.failed.connect(self._failed)
        self.prompts = QPlainTextEdit()
        self.prompts.setAccessibleName("Your prompts")
        self.prompts.setPlaceholderText(
            "Your own prompts with the new terms, one a line. Then press Evaluate."
        )
        self.prompts.setTabChangesFocus(True)
        pricing = row(
            Label("Price of a million tokens"), self.price, Label("Millions a month"), self.volume, None
        )
        self.view = EvaluationView(session, pricing, self.prompts)
        self._stack = QStackedWidget()
        self._stack.addWidget(EmptyState(_INVITATION))
        self._stack.addWidget(self.view)
        self.status = JobStatus(self.job, "Evaluating")
        controls = Card()
        results = Card()
        actions = row(self.evaluate_button, self.hold_out, self.report, None, self.advanced_button)
        actions.insertWidget(3, self.status, 20)
        controls.body.addLayout(column(self.picker, actions, more, spacing=6))
        results.body.addWidget(self._stack)
        self.setLayout(column(controls, (results, 1)))

    def set_pair(self, base: str, expanded: str) -> None:
        self.job.cancel()
        self._expanded = expanded
        self.result = None
        self.base.show_source(base)
        self._show_state()

    def offer(self, data: DataSource | None, has_held_out: bool) -> None:
        """The corpus that the terms came from, unless the user has chosen other text.

        With neither, everyday prose stands in, so that the models can still be asked about the terms.
        """
        if not data and not self.picker.source():
            self.picker.set_source(GENERAL.data)
            self.hold_out.setChecked(False)
        if data and (self.hold_out.isChecked() or self.picker.source() in (None, GENERAL.data)):
            self.picker.set_source(data)
            self.hold_out.setChecked(has_held_out)

    def start(self) -> None:
        self.base.take_typed()
        if data := self.picker.source():
            prompts, base = tuple(self.prompts.toPlainText().split("\n")), self.base.source
            limit = int(self.limit.value())
            self.job.start(
                evaluate,
                EvaluationRequest(
                    base,
                    self._expanded,
                    data,
                    self.hold_out.isChecked(),
                    limit,
                    prompts,
                    self.general.source(),
                    budget=self.minutes.value(),
                ),
            )

    def announce(self) -> None:
        if self.job.running:
            self._verdict.say("Running both models on the held-out text.")
        elif self.result:
            self._verdict.say(_brief_verdict(self.result), self.result.tone)
        elif not self.base.source:
            self._verdict.say("Name the original model, to measure this one against it.", "info")
            self.advanced_button.setChecked(True)
        elif not self.picker.source():
            self._verdict.say(
                "Choose text that the model was not trained on, to see whether the change pays.", "info"
            )
        else:
            self._verdict.say("Does the change pay, and does it harm anything? Evaluate to find out.")

    def _numbers(self) -> dict[str, QDoubleSpinBox]:
        return {"limit": self.limit, "price": self.price, "volume": self.volume, "minutes": self.minutes}

    def save_state(self) -> dict[str, Any]:
        numbers = {key: box.value() for key, box in self._numbers().items()}
        text = {"data": self.picker.save_state(), "prompts": self.prompts.toPlainText()}
        return numbers | text | {"hold_out": self.hold_out.isChecked(), "general": self.general.save_state()}

    def restore_state(self, saved: dict[str, Any]) -> None:
        for key, box in self._numbers().items():
            box.setValue(float(saved.get(key, box.value())))
        self.picker.restore_state(saved.get("data", {}))
        self.general.restore_state(saved.get("general", {}))
        self.prompts.setPlainText(str(saved.get("prompts", "")))
        self.hold_out.setChecked(bool(saved.get("hold_out", True)))

    def _text_chosen(self) -> None:
        self.job.cancel()
        self.result = None
        self._show_state()

    def _contents(self) -> Contents | None:
        return partial(expansion_report, self.result) if self.result else None

    def _finished(self, result: Evaluation) -> None:
        self.result = result
        self._reprice()

    def _failed(self, problem: Problem) -> None:
        if problem.subject == self.base.source:
            self.advanced_button.setChecked(True)  # the original has moved, and is named there

    def _reprice(self) -> None:
        if self.result:
            self.result = priced(self.result, self.price.value(), self.volume.value() * 1e6)
            self.view.show_evaluation(self.result)
        self._show_state()

    def _show_state(self) -> None:
        is_ready = bool(self.picker.source() and self.base.source and self._expanded)
        self.evaluate_button.setEnabled(is_ready and not self.job.running)
        self.report.setEnabled(self.result is not None)
        self._stack.setCurrentIndex(self.result is not None)
        if self.isVisible():
            self.announce()
