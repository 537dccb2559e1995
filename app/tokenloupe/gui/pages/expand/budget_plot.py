"""Tokens saved against rows added, with a line that the user drags to set the budget."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal

from tokenloupe.expansion.mining import Mined
from tokenloupe.gui.theme import colours, theme
from tokenloupe.gui.widgets.plot import Plot
from tokenloupe.gui.widgets.text import tip

_TICKS = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000)


class BudgetPlot(Plot):
    budget_chosen = Signal(int)  # a number of terms

    def __init__(self) -> None:
        super().__init__(
            "Tokens saved against rows added", "Rows added (square-root scale)", "Tokens saved (%)"
        )
        self.setToolTip(tip("Click or drag the line to choose how many rows to spend."))
        self.rows = np.zeros(1)
        self.saved = np.zeros(1)
        self._x = np.zeros(1)
        self._budget = 0
        self._curve = pg.PlotCurveItem()
        self._taken = pg.PlotCurveItem(fillLevel=0)
        self._dot = pg.ScatterPlotItem(size=10)
        self.line = pg.InfiniteLine(movable=True)
        for item in (self._taken, self._curve, self.line, self._dot):
            self.addItem(item)
        self.line.sigDragged.connect(lambda: self._choose(self.line.value()))
        self.scene().sigMouseClicked.connect(self._clicked)
        theme().changed.connect(self._draw)

    def show_mined(self, mined: Mined) -> None:
        self.rows = np.array([0, *(candidate.rows for candidate in mined.candidates)])
        savings = np.cumsum([0, *(candidate.saving for candidate in mined.candidates)])
        self.saved = 100 * savings / mined.corpus_tokens
        self._x = np.sqrt(self.rows)  # the first few hundred rows matter most
        ticks = [rows for rows in _TICKS if self.rows[-1] / 150 <= rows <= self.rows[-1]]
        self.getAxis("bottom").setTicks([[(rows**0.5, f"{rows:,}") for rows in (0, *ticks)]])
        self.line.setBounds((0, self._x[-1]))
        self.setRange(xRange=(0, self._x[-1]), yRange=(0, self.saved[-1]), padding=0.03)

    def set_budget(self, terms: int) -> None:
        self._budget = terms
        self._draw()

    def _draw(self) -> None:
        at, scheme = min(self._budget, len(self.rows) - 1), colours()
        self._curve.setData(self._x, self.saved, pen=pg.mkPen(scheme.a_edge, width=2))
        self._taken.setData(
            self._x[: at + 1], self.saved[: at + 1], pen=None, brush=scheme.b_fill, fillLevel=0
        )
        self._dot.setData([self._x[at]], [self.saved[at]], pen=scheme.card, brush=scheme.b_edge)
        self.line.setPen(pg.mkPen(scheme.b_edge, width=2))
        self.line.setHoverPen(pg.mkPen(scheme.text, width=3))
        self.line.setValue(self._x[at])

    def _clicked(self, event: Any) -> None:
        self._choose(self.getViewBox().mapSceneToView(event.scenePos()).x())

    def _choose(self, x: float) -> None:
        self.budget_chosen.emit(max(0, int(np.searchsorted(self._x, x, "right")) - 1))
