"""What each budget gains or costs, with a line that the user drags to set it."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal

from tokenloupe.core.wording import percent
from tokenloupe.expansion.mining import Mined
from tokenloupe.expansion.reshaping.pruning import PruningCurve
from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.plot import Plot
from tokenloupe.gui.widgets.text import tip

_TICKS = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000)
_HIGHEST_COST = 60  # percent; the smallest vocabularies would flatten all the rest


class _DraggedPlot(Plot):
    budget_chosen = Signal(int)

    def __init__(self, name: str, x_label: str, y_label: str, tooltip: str) -> None:
        super().__init__(name, x_label, y_label)
        self.setToolTip(tip(tooltip))
        self._budget = 0
        self._dot = pg.ScatterPlotItem(size=10)
        self.line = pg.InfiniteLine(movable=True)
        for item in (self.line, self._dot):
            item.setZValue(1)
            self.addItem(item)
        self.line.sigDragged.connect(lambda: self._choose(self.line.value()))
        self.scene().sigMouseClicked.connect(self._clicked)
        theme().changed.connect(self._draw)

    def set_budget(self, budget: int) -> None:
        self._budget = budget
        self._draw()

    def _mark(self, x: float, y: float) -> None:
        scheme = colours()
        self._dot.setData([x], [y], pen=scheme.card, brush=scheme.b_edge)
        self.line.setPen(pg.mkPen(scheme.b_edge, width=2))
        self.line.setHoverPen(pg.mkPen(scheme.text, width=3))
        self.line.setValue(x)

    def _clicked(self, event: Any) -> None:
        self._choose(self.getViewBox().mapSceneToView(event.scenePos()).x())

    def _draw(self) -> None:
        raise NotImplementedError

    def _choose(self, x: float) -> None:
        raise NotImplementedError


class BudgetPlot(_DraggedPlot):
    """Its budget is a number of terms."""

    def __init__(self) -> None:
        super().__init__(
            "Tokens saved against rows added",
            "Rows added (square-root scale)",
            "Tokens saved (%)",
            "Click or drag the line to choose how many rows to spend.",
        )
        self.rows = np.zeros(1)
        self.saved = np.zeros(1)
        self.limits: dict[str, float] = {}  # by their labels, in percent
        self._x = np.zeros(1)
        self._curve = pg.PlotCurveItem()
        self._taken = pg.PlotCurveItem(fillLevel=0)
        self._limit_lines: list[Any] = []
        for item in (self._taken, self._curve):
            self.addItem(item)

    def show_mined(self, mined: Mined) -> None:
        self.rows = np.array([0, *(candidate.rows for candidate in mined.candidates)])
        savings = np.cumsum([0, *(candidate.saving for candidate in mined.candidates)])
        self.saved = 100 * savings / mined.corpus_tokens
        self.limits = {}
        if limit := mined.limit:
            cause = "words are cut at their marks" if limit.example else "a token for each word"
            self.limits[f"Limit {percent(limit.today)}: {cause}"] = 100 * limit.today
            if limit.lifted and mined.language and mined.language.lifted:
                self.limits[f"Limit {percent(limit.lifted)}: words are kept whole"] = 100 * limit.lifted
        self._x = np.sqrt(self.rows)  # the first few hundred rows matter most
        ticks = [rows for rows in _TICKS if self.rows[-1] / 150 <= rows <= self.rows[-1]]
        self.getAxis("bottom").setTicks([[(rows**0.5, f"{rows:,}") for rows in (0, *ticks)]])
        self.line.setBounds((0, self._x[-1]))
        top = max([self.saved[-1], *(1.1 * height for height in self.limits.values())])
        self.setRange(xRange=(0, self._x[-1]), yRange=(0, top), padding=0.03)

    def _draw(self) -> None:
        at, scheme = min(self._budget, len(self.rows) - 1), colours()
        self._curve.setData(self._x, self.saved, pen=pg.mkPen(scheme.a_edge, width=2))
        self._taken.setData(
            self._x[: at + 1], self.saved[: at + 1], pen=None, brush=scheme.b_fill, fillLevel=0
        )
        self._mark(self._x[at], self.saved[at])
        while self._limit_lines:
            self.removeItem(self._limit_lines.pop())
        for text, height in self.limits.items():
            line = pg.InfiniteLine(height, 0, pg.mkPen(scheme.muted, style=Qt.PenStyle.DashLine))
            label = pg.TextItem(text, scheme.text, anchor=(1, 1))
            label.setFont(font(12))
            label.setPos(self._x[-1], height)
            label.setZValue(2)
            for item in (line, label):
                self._limit_lines.append(item)
                self.addItem(item, ignoreBounds=True)

    def _choose(self, x: float) -> None:
        self.budget_chosen.emit(max(0, int(np.searchsorted(self._x, x, "right")) - 1))


class PruningPlot(_DraggedPlot):
    """Its budget is the number of tokens to keep."""

    def __init__(self) -> None:
        super().__init__(
            "Extra tokens against vocabulary size",
            "Tokens kept",
            "Extra tokens (%)",
            "Click or drag the line to choose how many tokens to keep.",
        )
        self._curve: PruningCurve | None = None
        self._key = self.addLegend(offset=(-10, 10))
        self.corpus = self.plot(name="Your text")
        self.general = self.plot(name="Everyday English")
        self.showGrid(y=True, alpha=0.25)

    def show_curve(self, curve: PruningCurve) -> None:
        self._curve = curve
        self.line.setBounds((curve.sizes[0], curve.sizes[-1]))
        top = min(_HIGHEST_COST, 100 * max(0.01, *curve.corpus, *curve.general))
        self.setRange(xRange=(0, curve.sizes[-1]), yRange=(0, top), padding=0.03)

    def _draw(self) -> None:
        if curve := self._curve:
            scheme = colours()
            dashed = pg.mkPen(scheme.muted, width=2, style=Qt.PenStyle.DashLine)
            self.corpus.setData(
                curve.sizes, 100 * np.array(curve.corpus), pen=pg.mkPen(scheme.a_edge, width=2)
            )
            self.general.setData(curve.sizes, 100 * np.array(curve.general), pen=dashed)
            for _, label in self._key.items:
                label.setText(label.text, color=scheme.text)
            self._mark(self._budget, 100 * curve.at(self._budget)[0])

    def _choose(self, x: float) -> None:
        self.budget_chosen.emit(round(x))
