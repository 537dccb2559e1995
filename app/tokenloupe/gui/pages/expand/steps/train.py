"""Optional: training the new rows, with the neighbours before and after."""

from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QCheckBox, QStackedWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.wording import count
from tokenloupe.expansion.proof.build import Prepared, Shift, prepare_and_compare
from tokenloupe.expansion.proof.refinement import Settings, check_memory
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import advanced, line, number
from tokenloupe.gui.pages.expand.proof.loss_plot import KEY, LossPlot
from tokenloupe.gui.pages.expand.state import WizardState
from tokenloupe.gui.pages.expand.steps.base import Step
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone, tip
from tokenloupe.inference.training.steps import Curve, duration
from tokenloupe.workers.messages import Problem

_COLUMNS = (
    Column("New token", lambda s: s.label, width=150, tooltip="Click for its nearest old token", mono=True),
    Column("Before", lambda s: " ".join(n.label for n in s.before), tooltip="As initialised", mono=True),
    Column("After", lambda s: " ".join(n.label for n in s.after), tooltip="As it will be written", mono=True),
)
_WHAT = (
    "Each new row learns to give the hidden states that its old pieces gave, to be predicted in your text, "
    "and to stay out of other text. Nothing else in the model changes."
)


class TrainStep(Step):
    title = "Train"
    summary = "Optional: teach only the new rows to act as the pieces that they replace."

    def __init__(self, state: WizardState, session: Session) -> None:
        super().__init__(state, session)
        self.made = Prepared()
        self._made_for: Recipe | None = None
        self._started_for: Recipe | None = None
        self._checked = ""
        self.training, self.checking = Job(self, Lane.LONG), Job(self, Lane.LONG)
        self.training.partial.connect(self._show_curve)
        self.training.finished.connect(self._finished)
        self.training.running_changed.connect(self._show_state)
        self.checking.finished.connect(self._show_memory)
        self.checking.failed.connect(self._show_memory)
        self.lay_out(self._controls_card(), (row((self._loss_card(), 2), (self._shift_card(), 3)), 1))

    def _controls_card(self) -> Card:
        card, default = Card(), Settings()
        self.train_button = button("Train the new rows", self._train, "primary", _WHAT)
        self.discard_button = button("Discard", self._discard, tooltip="Go back to the initialised rows")
        self.memory, self.status = Label(role="muted", wrap=True), JobStatus(self.training, "Starting")
        self.passages = number(
            "Passages", "How many passages each token is taught on", default.passages, 1, 1000
        )
        self.epochs = number("Epochs", "How often each passage is read", default.epochs, 1, 100)
        self.rate = number("Learning rate", "Times the default, which is set from the model", 1, 0.01, 100, 2)
        self.donor = line("Donor model", "A Hub ID or folder of a model that already has your terms")
        self.donate_button = button("Take its rows", lambda: self._start(None), tooltip="Without training")
        self.donor.textChanged.connect(self._show_state)
        self.script = QCheckBox("Export with a training script")
        self.script.setToolTip(tip("For a model too big for this machine: run the script on a larger one."))
        self.script.toggled.connect(lambda: self._use(self.made))
        numbers = [
            part
            for box in (self.passages, self.epochs, self.rate)
            for part in (Label(box.accessibleName()), box)
        ]
        why = (
            "Its rows are carried over through the tokens that both models share. Training starts from them."
        )
        self.advanced_button, panel = advanced(
            column(
                row(*numbers, None, self.script),
                row(Label("Donor", tooltip=why), (self.donor, 1), self.donate_button),
            )
        )
        top = row(self.train_button, self.discard_button, (self.memory, 1), self.advanced_button)
        card.body.addLayout(column(top, panel, self.status))
        return card

    def _loss_card(self) -> Card:
        card, self.plot, self._losses = Card("Loss", KEY), LossPlot(), QStackedWidget()
        self._losses.addWidget(EmptyState(_WHAT))
        self._losses.addWidget(self.plot)
        card.body.addWidget(self._losses, 1)
        return card

    def _shift_card(self) -> Card:
        card, self._shifts = Card("Nearest old tokens", "without its own pieces"), QStackedWidget()
        self.table = DataTable("Neighbours before and after training", _COLUMNS)
        self.table.item_chosen.connect(self._choose)
        self._shifts.addWidget(
            EmptyState("After training, each token's neighbours show here, before and after.")
        )
        self._shifts.addWidget(self.table)
        card.body.addWidget(self._shifts, 1)
        return card

    def enter(self) -> None:
        if (summary := self.session.model_summary) and summary.kind != "decoder":
            self.script.setChecked(False)
        self.script.setEnabled(not summary or summary.kind == "decoder")
        if self._checked != self.state.model and self.state.data:
            self._checked = self.state.model
            self.memory.setText("Checking the memory…")
            self.checking.start(check_memory, self.state.model)
        self._show_state()

    def leave(self) -> None:
        if self.checking.running:
            self._checked = ""
            self.checking.cancel()

    def reset(self) -> None:
        self.leave()
        self.training.cancel()
        self._discard()

    def blocker(self) -> str:
        return "Wait for the training, or cancel it." if self.training.running else ""

    def save_state(self) -> dict[str, Any]:
        numbers = {box.accessibleName(): box.value() for box in (self.passages, self.epochs, self.rate)}
        return numbers | {"donor": self.donor.text(), "script": self.script.isChecked()}

    def restore_state(self, saved: dict[str, Any]) -> None:
        for box in (self.passages, self.epochs, self.rate):
            box.setValue(float(saved.get(box.accessibleName(), box.value())))
        self.donor.setText(str(saved.get("donor", "")))
        self.script.setChecked(bool(saved.get("script")))

    def _train(self) -> None:
        self._start(Settings(int(self.passages.value()), int(self.epochs.value()), self.rate.value()))

    def _start(self, settings: Settings | None) -> None:
        self._started_for = self.state.recipe()
        self.plot.restart()
        self.training.start(prepare_and_compare, self._started_for, self.donor.text().strip(), settings)

    def _choose(self, shift: Shift) -> None:
        if nearest := shift.before if self.table.currentIndex().column() == 1 else shift.after:
            self.session.select_row(nearest[0].id)

    def _show_curve(self, curve: object) -> None:
        if isinstance(curve, Curve):
            self.plot.add(curve)
            self._losses.setCurrentIndex(1)
            self.verdict.say(f"{curve.stage}: about {duration(curve.seconds_left)} left.")

    def _show_memory(self, outcome: str | Problem) -> None:
        is_problem = isinstance(outcome, Problem)
        self.memory.setText(
            show_text(f"! {outcome.cause} {outcome.fix}" if isinstance(outcome, Problem) else outcome)
        )
        set_tone(self.memory, "warning" if is_problem else "")
        if is_problem:
            self.advanced_button.setChecked(True)

    def _finished(self, result: tuple[Prepared, tuple[Shift, ...]]) -> None:
        self._made_for = self._started_for
        self.table.set_items(result[1])
        self._use(result[0])

    def _discard(self) -> None:
        self.plot.restart()
        self._use(Prepared())

    def _use(self, made: Prepared) -> None:
        self.made = made = replace(made, with_script=self.script.isChecked())
        self.state.rows, self.state.extras, self.state.attachments = (
            made.rows,
            made.extras,
            dict(made.attachments),
        )
        self._show_state()

    def _show_state(self) -> None:
        made, is_running = self.made, self.training.running
        self.train_button.setEnabled(bool(self.state.data) and not is_running)
        self.donate_button.setEnabled(bool(self.donor.text().strip()) and not is_running)
        self.discard_button.setVisible(made.rows is not None and not is_running)
        self._shifts.setCurrentIndex(made.rows is not None)
        self._losses.setCurrentIndex(bool(self.plot.curves))
        if is_running:
            self.verdict.say("Getting ready. If you cancel, the rows stay as they are.")
        elif made.rows is not None and self._made_for != self.state.recipe():
            self.verdict.say(
                "Your choices have changed since these rows were made. Train again, or discard them.",
                "warning",
            )
        elif made.refined:
            training = made.refined.training
            rows = count(len(made.refined.rows.pieces), "row")
            sentence = f"Trained {rows} on {count(training.passages, 'passage')}."
            tone = "warning" if training.unseen or not training.is_split else "good"
            self.verdict.say(
                show_text(" ".join([sentence, *made.notes, "The last step measures the result."])), tone
            )
        elif made.donated:
            self.verdict.say(
                f"The donor had {count(len(made.donated.terms), 'term')}; the rest keep their start.", "good"
            )
        elif self.state.data:
            self.verdict.say(
                "Training is optional, but it is what makes the model read a new token as it read the word."
            )
        else:
            self.verdict.say(
                "Training needs a corpus. Choose one on the first step, or go on without.", "info"
            )
        self.changed.emit()
