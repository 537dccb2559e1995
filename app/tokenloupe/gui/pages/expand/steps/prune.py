"""Step 1 for pruning: the corpus, and how many tokens to keep."""

from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSpinBox

from tokenloupe.core.wording import percent
from tokenloupe.expansion.reshaping.pruning import PruningCurve
from tokenloupe.expansion.reshaping.survey import pruning_curve
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.pages.expand.budget_plot import PruningPlot
from tokenloupe.gui.pages.expand.controls import holding
from tokenloupe.gui.pages.expand.steps.from_corpus import CorpusStep
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row


class PruneStep(CorpusStep):
    way = "prune"
    title = "Size"
    offer = "Drop what is unused…"
    summary = "Keep only the tokens that your text needs, for a smaller model. Any text can still be spelt."
    question = "Which text will the model read? Choose a corpus of it."
    activity = "Finding the tokens that it needs"

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self.keep = QSpinBox()
        self.keep.setAccessibleName("Tokens to keep")
        self.keep.setKeyboardTracking(False)
        self.keep.setGroupSeparatorShown(True)
        self.keep.setSingleStep(1024)
        self.needed = ElidedLabel(role="muted")
        self.plot = PruningPlot()
        self.set_view(holding(column(row(Label("Keep"), self.keep, (self.needed, 1)), (self.plot, 1))))
        self.keep.valueChanged.connect(self._keep_chosen)
        self.plot.budget_chosen.connect(self.keep.setValue)

    def request(self, data: DataSource) -> tuple[Any, ...]:
        return pruning_curve, self.state.model, data

    def show_result(self, curve: PruningCurve | None) -> None:
        self.state.curve = curve
        if curve:
            self.plot.show_curve(curve)
            self.needed.show_text(
                f"of {curve.sizes[-1]:,} tokens. The corpus uses {curve.needed:,}, with their parts."
            )
            with QSignalBlocker(self.keep):
                self.keep.setRange(curve.sizes[0], curve.sizes[-1] - 1)
                self.keep.setValue(self.state.keep or curve.suggested)
            self._keep_chosen(self.keep.value())

    def _keep_chosen(self, keep: int) -> None:
        if curve := self.state.curve:
            self.state.keep = keep
            self.plot.set_budget(keep)
            own, general = (percent(max(0, extra)) for extra in curve.at(keep))
            text = "new text like yours" if curve.is_held_out else "your corpus"
            sentence = f"With {keep:,} tokens, {text} takes {own} more, and everyday English {general} more."
            self.verdict.say(sentence, "warning" if keep < curve.needed else "")
            self.changed.emit()
