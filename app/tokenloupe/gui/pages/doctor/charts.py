"""The small charts of the Doctor page."""

import html
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal

from tokenloupe.checks.evidence import FitCurve
from tokenloupe.checks.layers import Shift, amounts, as_text
from tokenloupe.core.wording import count
from tokenloupe.formats.checkpoints.losses import LossCurve
from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.plot import Plot
from tokenloupe.gui.widgets.text import tip

_BINS = 48
_STRETCHES = 240
_CHANGES_HEIGHT = 150


class Bar(NamedTuple):
    start: float
    stop: float
    height: float
    colour: str  # a field of `Colours`


class _BarPlot(Plot):
    """Bars over ranges of x, and a dashed line with its name."""

    clicked_at = Signal(float)

    def __init__(self, name: str, tooltip: str, x_label: str, y_label: str, height: int) -> None:
        super().__init__(name, x_label, y_label)
        self.setToolTip(tip(tooltip))
        self.bars: Sequence[Bar] = ()
        self._flag: tuple[float, str] | None = None
        self._height = height
        self._right = 1.0
        self.getAxis("bottom").setStyle(tickLength=3, maxTickLevel=1)  # below the bars, not over them
        self.scene().sigMouseClicked.connect(self._clicked)
        theme().changed.connect(self._draw)
        self._draw()

    def show_bars(
        self, bars: Sequence[Bar], right: float, top: float, flag: tuple[float, str] | None
    ) -> None:
        self.bars = bars
        self._flag = flag
        self._right = right
        headroom = 1.3 if flag else 1.1
        self.setRange(xRange=(-0.01 * right, 1.02 * right), yRange=(0, top * headroom), padding=0)
        self.getAxis("left").setTicks([[(0, "0"), (top, f"{top:,.0f}" if top >= 10 else f"{top:.2g}")]])
        self._draw()

    def _draw(self) -> None:
        self.setFixedHeight(self._height)
        self.clear()
        scheme = colours()
        if self.bars:
            starts, stops, heights, names = zip(*self.bars, strict=True)
            brushes = [getattr(scheme, name) for name in names]
            # The outline keeps a bar of one ID among 100,000 in sight.
            self.addItem(pg.BarGraphItem(x0=starts, x1=stops, height=heights, brushes=brushes, pens=brushes))
        if self._flag:
            at, text = self._flag
            self.addItem(pg.InfiniteLine(at, pen=pg.mkPen(scheme.bad, style=Qt.PenStyle.DashLine)))
            label = pg.TextItem(text, scheme.bad, anchor=(int(at > self._right / 2), 0.2))
            label.setFont(font(11))
            label.setPos(at, self.viewRange()[1][1])
            self.addItem(label, ignoreBounds=True)

    def _clicked(self, event: Any) -> None:
        if self.bars and event.button() == Qt.MouseButton.LeftButton:
            self.clicked_at.emit(self.getViewBox().mapSceneToView(event.scenePos()).x())


class FitChart(_BarPlot):
    def __init__(self, curve: FitCurve) -> None:
        tooltip = "How often variants of one word have closer rows than unrelated tokens do. Chance is 0.5."
        super().__init__(curve.title, tooltip, "Token ID", "Match", 150)
        bars = [
            Bar(part.start, part.stop, part.score, "bad" if part.fails else "a_fill")
            for part in sorted(curve.ranges, key=lambda part: part.fails)
            if part.score is not None
        ]
        flag = curve.start, f"✕ IDs {curve.start:,} to {curve.stop - 1:,} do not match"
        self.show_bars(bars, max(part.stop for part in curve.ranges), 1, flag)
        self.getAxis("left").setTicks([[(level, f"{level:g}") for level in (0, 0.5, 1)]])

    def _draw(self) -> None:
        super()._draw()
        self.addItem(pg.InfiniteLine(0.5, 0, pg.mkPen(colours().text, style=Qt.PenStyle.DashLine)))


class Histogram(_BarPlot):
    """The samples' lengths. A click gives the place of a sample of about that length."""

    sample_chosen = Signal(int)

    def __init__(self) -> None:
        tooltip = "How many samples have each length. Click to see one."
        super().__init__("Lengths of the samples", tooltip, "Length in tokens", "Samples", 104)
        self._lengths = np.empty(0, dtype=np.int64)
        self._limit: int | None = None
        self.clicked_at.connect(self._choose)

    def show_lengths(self, lengths: np.ndarray, limit: int | None) -> None:
        self._lengths = lengths
        self._limit = limit
        self.mark(-1)

    def mark(self, length: int) -> None:
        """Pick out the bar that holds this length."""
        limit = self._limit
        longest = int(self._lengths.max(initial=1))
        shows_limit = limit is not None and limit < 3 * longest
        right = -(-(max(longest, limit if limit and shows_limit else 0) + 1) // _BINS) * _BINS
        counts, edges = np.histogram(self._lengths, _BINS, (0, right))
        bars = []
        for samples, (start, stop) in zip(counts.tolist(), pairwise(edges.tolist()), strict=True):
            is_cut = limit is not None and start > limit
            colour = "a_edge" if start <= length < stop else "bad" if is_cut else "a_fill"
            if samples:  # one sample among thousands still gets a bar
                bars.append(Bar(start, stop, max(samples, 0.04 * counts.max()), colour))
        flag = (limit + 1, f"cut at {limit:,}") if limit and shows_limit else None
        self.show_bars(bars, right, max(1, counts.max()), flag)

    def _choose(self, length: float) -> None:
        self.sample_chosen.emit(int(np.abs(self._lengths - length).argmin()))


class MovementChart(_BarPlot):
    """The largest and the median movement in each stretch of IDs. A click gives the row that moved most."""

    row_chosen = Signal(int)

    def __init__(self) -> None:
        tooltip = (
            "Faint: the row that moved most in each stretch of IDs. Strong: the median. Click to see a row."
        )
        super().__init__("Movement of each row", tooltip, "Token ID", "Moved", 116)
        self._edges = np.zeros(1, dtype=np.int64)
        self._most_moved: list[int] = []
        self.clicked_at.connect(self._choose)

    def show_distances(self, distances: np.ndarray) -> None:
        """A new row, which has no distance, is NaN."""
        known = np.nan_to_num(distances, posinf=0)
        self._edges = np.unique(np.linspace(0, len(known), _STRETCHES + 1).astype(int))
        self._most_moved = []
        bars = []
        for start, stop in pairwise(self._edges.tolist()):
            part = known[start:stop]
            self._most_moved.append(start + int(part.argmax()))
            bars.append(Bar(start, stop, float(part.max()), "a_fill"))
            bars.append(Bar(start, stop, float(np.median(part)), "a_edge"))
        new = int(np.isnan(distances).sum())
        flag = (len(known) - new, count(new, "new row")) if new else None
        self.show_bars([bar for bar in bars if bar.height], len(known), float(known.max()) or 1, flag)

    def _choose(self, token_id: float) -> None:
        stretch = int(self._edges[1:-1].searchsorted(token_id, "right"))
        self.row_chosen.emit(self._most_moved[stretch])


class LayerChart(_BarPlot):
    """A bar for each numbered layer. A click gives its name."""

    layer_chosen = Signal(str)

    def __init__(self) -> None:
        tooltip = "How far the weights that changed in each layer moved. Click a bar to list them."
        super().__init__("Change in each layer", tooltip, "Layer", "", _CHANGES_HEIGHT)
        self._layers: Sequence[Shift] = ()
        self.clicked_at.connect(self._choose)

    def show_layers(self, layers: Sequence[Shift], chosen: str = "") -> None:
        self._layers = layers
        values, is_relative = amounts(layers)
        top = max((value for value in values if not np.isnan(value)), default=0) or 1
        bars = []
        for place, (layer, value) in enumerate(zip(layers, values, strict=True)):
            colour = "bad" if np.isnan(value) else "a_edge" if layer.name == chosen else "a_fill"
            bars.append(Bar(place + 0.1, place + 0.9, top if np.isnan(value) else value, colour))
        broken = np.flatnonzero(np.isnan(values))
        self.show_bars(bars, len(layers), top, (int(broken[0]), "✕ not finite") if len(broken) else None)
        self.getAxis("left").setTicks([[(0, "0"), (top, as_text(top, is_relative))]])
        stacks, _, numbers = zip(*(layer.name.rpartition(".") for layer in layers), strict=True)
        ticks = [(place + 0.5, number) for place, number in enumerate(numbers)]
        self.getAxis("bottom").setTicks([ticks[:: len(ticks) // 16 + 1]])
        self.set_axis_labels(", then ".join(dict.fromkeys(stacks)) or "Layer", "")

    def _choose(self, at: float) -> None:
        self.layer_chosen.emit(self._layers[min(max(0, int(at)), len(self._layers) - 1)].name)


class LossChart(Plot):
    """Training is a solid line, and evaluation a dashed one. A cross marks a loss that is not a number."""

    def __init__(self) -> None:
        super().__init__("The loss in training", "Step")
        self.setToolTip(tip("As the Trainer logged it in trainer_state.json."))
        self.curves: Sequence[LossCurve] = ()
        self._legend = self.addLegend(offset=(-4, 1), colCount=3, verSpacing=-4)
        self.getAxis("bottom").setStyle(maxTickLevel=1)
        self.getAxis("left").setStyle(maxTickLevel=1)
        theme().changed.connect(self._draw)

    def show_curves(self, curves: Sequence[LossCurve]) -> None:
        self.curves = curves
        self._draw()

    def _draw(self) -> None:
        self.setFixedHeight(_CHANGES_HEIGHT)
        self.clear()
        scheme = colours()
        self._legend.setLabelTextColor(scheme.muted)
        known = [loss for curve in self.curves for loss in curve.losses if not np.isnan(loss)]
        top = max(known, default=0) or 1
        for place, curve in enumerate(self.curves):
            steps, losses = np.array(curve.steps), np.array(curve.losses)
            colour = scheme.series[place % len(scheme.series)]
            style = Qt.PenStyle.DashLine if place else Qt.PenStyle.SolidLine
            dots = {"symbol": "o", "symbolSize": 5, "symbolBrush": colour, "symbolPen": None}
            # Qt takes seconds to draw a wide line through many points.
            pen = pg.mkPen(colour, width=2 if len(steps) < 500 else 1, style=style)
            name = html.escape(curve.name.capitalize())
            self.plot(
                steps, losses, pen=pen, name=name, connect="finite", **(dots if len(steps) < 30 else {})
            )
            broken = steps[np.isnan(losses)]
            broken = broken[:: len(broken) // 40 + 1]
            self.plot(
                broken,
                np.full(len(broken), top),
                pen=None,
                symbol="x",
                symbolBrush=scheme.bad,
                symbolPen=None,
            )
        last = max((curve.steps[-1] for curve in self.curves), default=0) or 1
        self.setRange(xRange=(0, 1.02 * last), yRange=(min([0, *known]), 1.3 * top), padding=0)
