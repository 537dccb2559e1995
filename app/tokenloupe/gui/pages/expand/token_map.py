"""A new token among its pieces and neighbours, and its norm among the old rows'."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QEasingCurve, QPointF, QRectF, QVariantAnimation, Signal

from tokenloupe.core.display import isolate, shorten
from tokenloupe.expansion.preview import Comparison
from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.plot import Plot
from tokenloupe.gui.widgets.text import tip

_MOVE_MS = 450


class TokenMap(Plot):
    row_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__("Map of the new token among its pieces and neighbours", zoomable=True)
        self.hideAxis("left")
        self.hideAxis("bottom")
        self._comparison: Comparison | None = None
        self._method = ""
        self._labels: list[pg.TextItem] = []
        self._threads = pg.PlotCurveItem(connect="pairs")
        self._old, self.star = pg.ScatterPlotItem(), pg.ScatterPlotItem(symbol="star", size=24)
        self._name = pg.TextItem(anchor=(0.5, 1.35))
        for depth, item in enumerate((self._threads, self._old, self.star, self._name)):
            item.setZValue(2 * depth)
            self.addItem(item)
        self.position = QPointF()
        self.motion = QVariantAnimation(self, duration=_MOVE_MS)
        self.motion.setEasingCurve(QEasingCurve.Type.InOutCubic)
        self.motion.valueChanged.connect(self._place_star)
        self.motion.finished.connect(self._place_labels)
        self._old.sigClicked.connect(lambda _, points, _event: self.row_chosen.emit(points[0].data()))
        self.getViewBox().sigTransformChanged.connect(self._place_labels)
        theme().changed.connect(self._draw)

    def show_comparison(self, comparison: Comparison, method: str) -> None:
        """The star glides to its new place when only the method has changed."""
        previous, self._comparison, self._method = self._comparison, comparison, method
        target = QPointF(*comparison.positions[method])
        self.motion.stop()
        if previous and previous.points == comparison.points:
            self.motion.blockSignals(True)
            self.motion.setStartValue(self.position)
            self.motion.setEndValue(target)
            self.motion.blockSignals(False)
            self.motion.start()
            return
        self.position = target
        self._draw()
        xs, ys = zip(
            *((point.x, point.y) for point in comparison.points), *comparison.positions.values(), strict=True
        )
        self.setXRange(min(xs), max(xs), padding=0.25)
        self.setYRange(min(ys), max(ys), padding=0.14)

    def _draw(self) -> None:
        if not (comparison := self._comparison):
            return
        scheme = colours()
        for label in self._labels:
            self.removeItem(label)
        self._labels, spots = [], []
        for point in comparison.points:
            look: dict[str, Any] = {"symbol": "o", "size": 7, "brush": scheme.muted, "pen": None}
            if point.is_piece:
                look = {"symbol": "s", "size": 11, "brush": scheme.a_fill, "pen": scheme.a_edge}
            spots.append({"pos": (point.x, point.y), "data": point.id, **look})
            label = pg.TextItem(
                isolate(shorten(point.label, 18)), scheme.a_edge if point.is_piece else scheme.text
            )
            label.setFont(font(12, bold=point.is_piece, mono=True))
            label.setPos(point.x, point.y)
            self.addItem(label, ignoreBounds=True)
            self._labels.append(label)
        self._old.setData(spots)
        self._name.setText(isolate(shorten(comparison.methods[self._method].label, 24)), scheme.b_edge)
        self._name.setFont(font(13, bold=True, mono=True))
        self._name.fill = pg.mkBrush(scheme.card + "d0")
        self._place_star(self.position)
        self._place_labels()

    def _place_star(self, position: QPointF) -> None:
        self.position, scheme = position, colours()
        x, y = position.x(), position.y()
        pieces = [point for point in self._comparison.points if point.is_piece] if self._comparison else []
        xs, ys = [v for p in pieces for v in (x, p.x)], [v for p in pieces for v in (y, p.y)]
        self._threads.setData(xs, ys, connect="pairs", pen=pg.mkPen(scheme.a_fill, width=1))
        self.star.setData(
            [x], [y], symbol="star", size=24, brush=scheme.b_fill, pen=pg.mkPen(scheme.b_edge, width=1.5)
        )
        self._name.setPos(position)

    def _place_labels(self) -> None:
        """Each takes the first free side of its point; one with none waits until the user zooms in."""
        view, bounds = self.getViewBox(), self.getViewBox().sceneBoundingRect()

        def box(label: pg.TextItem, anchor: tuple[float, float]) -> QRectF:
            at, size = view.mapViewToScene(label.pos()), label.textItem.boundingRect().size()
            corner = at - QPointF(anchor[0] * size.width(), anchor[1] * size.height())
            return QRectF(corner, size).adjusted(3, 4, -3, -4)

        star = view.mapViewToScene(self.position)
        taken = [box(self._name, (0.5, 1.35)), QRectF(star.x() - 10, star.y() - 10, 20, 20)]
        dots = (view.mapViewToScene(label.pos()) for label in self._labels)
        taken += [QRectF(dot.x() - 3, dot.y() - 3, 6, 6) for dot in dots]
        for label in self._labels:
            gap = 4 / label.textItem.boundingRect().width()
            anchors = ((-gap, 0.5), (1 + gap, 0.5), (0.5, 1.1), (0.5, -0.1))  # right, left, above, below
            boxes = ((anchor, box(label, anchor)) for anchor in anchors)
            free = next(
                (b for b in boxes if bounds.contains(b[1]) and not any(map(b[1].intersects, taken))), None
            )
            label.setVisible(free is not None)
            if free:
                label.setAnchor(free[0])
                taken.append(free[1])


class NormPlot(Plot):
    def __init__(self) -> None:
        super().__init__("The new row's norm among the old rows'")
        self.setToolTip(tip("The lengths of the old rows. The line is the new row."))
        self.hideAxis("left")
        self._shown: tuple[Comparison, str] | None = None
        self._bars, self.line = pg.PlotCurveItem(), pg.InfiniteLine()
        self.addItem(self._bars)
        self.addItem(self.line)
        theme().changed.connect(self._draw)

    def show_comparison(self, comparison: Comparison, method: str) -> None:
        self._shown = comparison, method
        self._draw()

    def _draw(self) -> None:
        if self._shown:
            (comparison, method), scheme = self._shown, colours()
            edges, norm = comparison.norm_edges, comparison.methods[method].norm
            self._bars.setData(
                edges, comparison.norm_counts, stepMode="center", fillLevel=0, brush=scheme.a_fill, pen=None
            )
            self.line.setPen(pg.mkPen(scheme.b_edge, width=3))
            self.line.setValue(norm)
            self.setXRange(min(edges[0], norm), max(edges[-1], norm), padding=0.05)
