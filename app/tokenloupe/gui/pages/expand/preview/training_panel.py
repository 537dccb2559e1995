"""Which terms are distilled, for how long, and what else the rows may come from."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QWidget

from tokenloupe.core import wording
from tokenloupe.expansion.training import Settings, Training
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.gui.pages.expand.controls import number, tick_box
from tokenloupe.gui.pages.expand.loss_plot import LossPlot
from tokenloupe.gui.widgets.frame import RowOrColumn
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import Label, column, row
from tokenloupe.inference.training.steps import Curve

_WHAT = (
    "To distil a term, the original writes a few texts about it, and the new row learns to give the same "
    "hidden states and predictions there. No corpus is needed, and nothing else in the model changes."
)


class TrainingPanel(QWidget):
    changed = Signal()

    def __init__(self, state: Workflow) -> None:
        super().__init__()
        self._state = state
        self._is_filling = False
        self.distils = tick_box("Distil the terms that drift, briefly", "Of those that start by reading")
        self.refines = tick_box("Distil every term, for longer", "Whatever method it starts by")
        self.minutes = number("Time budget", "For asking the model and for distilling", 0, 0, 100_000, 1)
        self.minutes.setSuffix(" min")
        self.passages = number("Texts", "How many the model writes about each term", 1, 1, 1000)
        self.epochs = number("Epochs", "How often each text is read", 1, 1, 100)
        self.rate = number("Learning rate", "Times the default, which is set from the model", 1, 0.01, 100, 2)
        self.donor = SourcePicker("Donor model", "A Hub ID or folder of a model that already has your terms")
        self.script = tick_box("Export with a training script", "To train the rows on a larger machine")
        self.plot = LossPlot()
        self.record = Label(role="muted")
        numbers = (self.passages, self.epochs, self.rate)
        labelled = (part for box in numbers for part in (Label(box.accessibleName()), box))
        why = "Its rows are carried over through the tokens that both models share."
        self.setLayout(
            column(
                Label(_WHAT, "muted", wrap=True),
                row(self.distils, None, Label("Time budget"), self.minutes),
                RowOrColumn((self.refines, 1), row(*labelled)),
                row(Label("Donor", tooltip=why), (self.donor, 1), self.script),
                self.record,
                (self.plot, 100),
                None,
                spacing=6,
            )
        )
        box: QCheckBox
        for box in (self.distils, self.refines, self.script):
            box.clicked.connect(self._store)
        for spin in numbers:
            spin.valueChanged.connect(self._store)
        self.minutes.valueChanged.connect(self._store_minutes)
        self.donor.chosen.connect(self._store)

    def refresh(self, can_script: bool) -> None:
        state = self._state
        self._is_filling = True
        self.distils.setChecked(state.distils or state.refines)
        self.distils.setEnabled(not state.refines)
        self.refines.setChecked(state.refines)
        self.minutes.setValue(state.order().minutes)
        settings = state.settings
        for box, value in (
            (self.passages, settings.passages),
            (self.epochs, settings.epochs),
            (self.rate, settings.rate),
        ):
            box.setValue(value)
            box.setEnabled(state.refines)
        self.donor.show_source(state.donor)
        self.script.setChecked(state.with_script)
        self.script.setEnabled(can_script or state.with_script)
        self._is_filling = False

    def show_training(self, training: Training | None) -> None:
        self.plot.restart()
        for widget in (self.plot, self.record):
            widget.setVisible(training is not None)
        if training:
            texts = wording.count(training.passages, "text")
            self.record.setText(f"Distilled on {texts} in {wording.duration(training.seconds)}")
            self.plot.add(Curve("Distilling", training.losses, len(training.losses), 0))

    def _store(self) -> None:
        if self._is_filling:
            return
        state, before = self._state, self._state.order()
        state.distils = self.distils.isChecked() if self.distils.isEnabled() else state.distils
        state.refines = self.refines.isChecked()
        state.with_script = self.script.isChecked()
        state.settings = Settings(int(self.passages.value()), int(self.epochs.value()), self.rate.value())
        state.donor = self.donor.source
        if state.order() != before:
            self.changed.emit()

    def _store_minutes(self, minutes: float) -> None:
        if not self._is_filling:
            self._state.minutes = minutes
            self.changed.emit()
