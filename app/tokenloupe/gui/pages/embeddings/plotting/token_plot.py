"""The plot widget: zooming, picking and the lasso, by mouse and keyboard."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPolygonF,
)
from PySide6.QtWidgets import QToolTip

from tokenloupe.gui.pages.embeddings.plotting.cloud import Cloud
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.files import view_menu
from tokenloupe.gui.widgets.plot import Plot
from tokenloupe.gui.widgets.text import tip

HOW_TO_MOVE = "Drag or use the arrow keys to pan; scroll, + and - zoom; Home shows everything."
_PICK_PIXELS = 9
_MAX_ZOOM = 5000
_PAN_KEYS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
_ZOOM_KEYS = {Qt.Key.Key_Plus: 0.7, Qt.Key.Key_Equal: 0.7, Qt.Key.Key_Minus: 1 / 0.7}


class TokenPlot(Plot):
    point_chosen = Signal(int)
    lassoed = Signal(object)  # an array of points

    def __init__(self, name: str, x_label: str = "", y_label: str = "", has_lasso: bool = False) -> None:
        super().__init__(name, x_label, y_label, zoomable=True)
        self.setAccessibleDescription(f"{HOW_TO_MOVE} Enter opens the token nearest the centre.")
        self.setMinimumSize(200, 110)
        self.view = self.getViewBox()
        self.view.disableAutoRange()
        self.cloud = Cloud(self.view)
        self.describe: Callable[[int], str] = str
        self.lasso_on = False
        self.moved_by_user = False
        self._has_lasso = has_lasso
        self._pressed_at = QPointF()
        self.view.sigRangeChangedManually.connect(self._note_moved)
        self.view.sigResized.connect(self._keep_all_in_view)
        theme().changed.connect(self._redraw)

    def set_points(self, xy: np.ndarray) -> None:
        self.cloud.set_points(xy)
        self.show_all()

    def restyle(self, **changes: Any) -> None:
        """Change fields of the cloud's `Look`."""
        self.cloud.look = replace(self.cloud.look, **changes)
        self.cloud.redraw()

    def show_all(self) -> None:
        self.moved_by_user = False
        spans = [_span(axis) for axis in self.cloud.xy.T]
        (x_least, x_most), (y_least, y_most) = (((b - a) / _MAX_ZOOM, (b - a) * 100) for a, b in spans)
        self.view.setLimits(minXRange=x_least, maxXRange=x_most, minYRange=y_least, maxYRange=y_most)
        self.view.setRange(xRange=spans[0], yRange=spans[1], padding=0.03)

    def bring_into_view(self, point: int) -> None:
        frame = self.cloud.frame()
        if np.isfinite(self.cloud.xy[point]).all() and not frame.holds(*frame.pixels(*self.cloud.xy[point])):
            (x, y), centre = self.cloud.xy[point].tolist(), self.view.viewRect().center()
            self.view.translateBy(x=x - centre.x(), y=y - centre.y())

    def point_at(self, position: QPointF, within: float = _PICK_PIXELS) -> int | None:
        """The nearest point to a position in the view's pixels. Marked points are easier to hit."""
        x, y = self.cloud.frame().pixels(*self.cloud.xy.T)
        distances = np.square(x - position.x()) + np.square(y - position.y())
        distances[[mark.point for mark in self.cloud.look.marks]] -= 36
        if self.cloud.look.emphasis is not None:
            distances[~self.cloud.look.emphasis] = np.inf
        near = np.flatnonzero(distances < within**2)
        return int(near[distances[near].argmin()]) if len(near) else None

    def points_in(self, polygon: QPolygonF) -> np.ndarray:
        frame = self.cloud.frame()
        stencil = QImage(frame.width, frame.height, QImage.Format.Format_Grayscale8)
        stencil.fill(0)
        with QPainter(stencil) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(Qt.GlobalColor.white)
            painter.drawPolygon(polygon, Qt.FillRule.WindingFill)
        filled = np.frombuffer(stencil.constBits(), np.uint8).reshape(frame.height, -1)
        x, y = frame.pixels(*self.cloud.xy.T)
        points = np.flatnonzero(frame.holds(x, y))
        return points[filled[y[points].astype(np.intp), x[points].astype(np.intp)] > 0]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position()
        shifted = self._has_lasso and event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        if event.button() == Qt.MouseButton.LeftButton and (self.lasso_on or shifted):
            self.cloud.lasso = QPolygonF([self._in_view(event.position())])
        elif event.button() != Qt.MouseButton.RightButton:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.cloud.lasso.isEmpty():
            self.view.updateMatrix()  # pyqtgraph would measure the drag by the scale of the last paint
            super().mouseMoveEvent(event)
        else:
            self.cloud.lasso.append(self._in_view(event.position()))
            self.cloud.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        lasso = self.cloud.lasso
        self.cloud.lasso = QPolygonF()
        if event.button() == Qt.MouseButton.RightButton:
            return
        if lasso.isEmpty():
            super().mouseReleaseEvent(event)
        self.cloud.update()
        if lasso.boundingRect().width() + lasso.boundingRect().height() > 8:
            self.lassoed.emit(self.points_in(lasso))
        elif (event.position() - self._pressed_at).manhattanLength() < 5:
            self._choose(self.point_at(self._in_view(event.position())))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, shown = Qt.Key(event.key()), self.view.viewRect()
        if key in _PAN_KEYS:
            across, up = _PAN_KEYS[key]
            self.view.translateBy(x=across * shown.width() / 8, y=up * shown.height() / 8)
            self._note_moved()
        elif key in _ZOOM_KEYS:
            self.view.scaleBy((_ZOOM_KEYS[key], _ZOOM_KEYS[key]))
            self._note_moved()
        elif key in (Qt.Key.Key_Home, Qt.Key.Key_0):
            self.show_all()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(self.point_at(self.view.rect().center(), within=np.inf))
        else:
            event.ignore()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            point = self.point_at(self._in_view(QPointF(event.pos())))
            QToolTip.showText(event.globalPos(), "" if point is None else tip(self.describe(point)), self)
            return True
        return super().viewportEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = view_menu(self)
        menu.addAction("Show everything", self.show_all)
        if self._has_lasso:
            menu.addAction("Select all in view", self.select_visible)
        menu.popup(event.globalPos())

    def select_visible(self) -> None:
        self.lassoed.emit(self.points_in(QPolygonF(self.view.rect())))

    def _in_view(self, position: QPointF) -> QPointF:
        return self.view.mapFromScene(self.mapToScene(position.toPoint()))

    def _choose(self, point: int | None) -> None:
        if point is not None:
            self.point_chosen.emit(point)

    def _note_moved(self) -> None:
        self.moved_by_user = True

    def _keep_all_in_view(self) -> None:
        if not self.moved_by_user and self.view.state["aspectLocked"]:
            self.show_all()

    def _redraw(self) -> None:
        self.cloud.redraw()


def _span(values: np.ndarray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    return (low, high) if high - low > 1e-6 * abs(high) + 1e-12 else (low - 0.5, high + 0.5)
