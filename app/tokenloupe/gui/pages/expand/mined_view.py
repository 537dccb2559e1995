"""What mining found: the budget, its plot, and the terms that it buys."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from tokenloupe.core.wording import count, percent
from tokenloupe.expansion.mining import Mined
from tokenloupe.gui.pages.expand.budget_plot import BudgetPlot
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row

_COLUMNS = (
    Column("Term", lambda item: item.label, tooltip="What would become one token", mono=True),
    Column("Today", lambda item: " ".join(item.split), tooltip="Its tokens now", mono=True),
    Column("Saves", lambda item: item.saving, ",", 62, "Tokens saved in the mined lines"),
)


class MinedView(QWidget):
    budget_chosen = Signal(int)  # a number of terms

    def __init__(self, session: Session, plot_share: int = 1) -> None:
        super().__init__()
        self._mined: Mined | None = None
        self.budget = QSpinBox()
        self.budget.setAccessibleName("Mined terms to take")
        self.budget.setKeyboardTracking(False)
        self.budget.setGroupSeparatorShown(True)
        self.taken = ElidedLabel(role="title")
        self.plot = BudgetPlot()
        self.table = DataTable("Mined terms", _COLUMNS)
        self.setLayout(
            column(
                row(Label("Take the best"), self.budget, (self.taken, 1)),
                (row((self.plot, plot_share), (self.table, 1)), 1),
            )
        )
        self.budget.valueChanged.connect(self._choose)
        self.plot.budget_chosen.connect(self.budget.setValue)
        self.table.item_activated.connect(lambda candidate: session.look_up(" " + candidate.label))

    def show_mined(self, mined: Mined, terms: int) -> None:
        self._mined = mined
        self.plot.show_mined(mined)
        self.table.setColumnHidden(2, mined.language is not None)  # its saving is measured as a whole
        self.budget.setMaximum(len(mined.candidates))
        self.budget.setValue(terms)
        self._choose(self.budget.value())

    def _choose(self, terms: int) -> None:
        if mined := self._mined:
            self.plot.set_budget(terms)
            self.table.set_items(mined.candidates[:terms])
            rows = count(int(self.plot.rows[terms]), "row")
            self.taken.show_text(f"About {percent(self.plot.saved[terms] / 100)} fewer tokens, for {rows}")
            self.budget_chosen.emit(terms)
