"""Both models' tokens, one above the other and coloured by a measure. Only those on screen are painted."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from tokenloupe.behaviour.heat import heat_of
from tokenloupe.behaviour.results import Measure, Surprise, Track
from tokenloupe.gui.pages.behaviour.expected import describe
from tokenloupe.gui.pages.behaviour.heat import Lines, break_lines
from tokenloupe.gui.theme import blend, colours, font, theme
from tokenloupe.gui.widgets.chip import Chip, write_squeezed
from tokenloupe.gui.widgets.text import tip

_NAMES = ("Model", "Against")
_MARGIN, _LANE, _BETWEEN_LINES, _GAP = 56, 27, 10, 3
_STRONGEST = 0.6  # of the edge colour in a fill; text stays legible on it
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}
_LANES = {Qt.Key.Key_Up: 0, Qt.Key.Key_Down: 1}


class Strip(QAbstractScrollArea):
    chosen = Signal(int, int)  # the side, and the token's place

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Tokens")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.viewport().setAutoFillBackground(False)
        self.result: Surprise | None = None
        self.heat: list[np.ndarray] = []
        self.current: tuple[int, int] | None = None
        self._lines: Lines | None = None
        theme().changed.connect(self._lay_out)

    def show_result(self, result: Surprise | None, measure: Measure) -> None:
        """Pass None between two texts; further results for the same one keep the lines as they are."""
        self.result = result
        self.heat = [heat_of(result, side, measure) for side in range(len(result.tracks))] if result else []
        if result is None:
            self.current = None
        if result is None or self._lines is None:
            self._lay_out()
        self.viewport().update()

    def choose(self, side: int, place: int) -> None:
        self.current = side, place
        self._reveal()
        self.viewport().update()
        self.chosen.emit(side, place)

    def _reveal(self) -> None:
        if not (self._lines and self.current):
            return
        top = self._lines.line_of(*self.current) * self._line_height
        bar = self.verticalScrollBar()
        if not bar.value() <= top <= bar.value() + self.viewport().height() - self._line_height:
            bar.setValue(top - self.viewport().height() // 2 // self._line_height * self._line_height)

    @property
    def _line_height(self) -> int:
        return _LANE * len(self.heat) + (_BETWEEN_LINES if self.heat[1:] else 2)

    @property
    def _margin(self) -> int:
        return _MARGIN if self.heat[1:] else 0

    def _lay_out(self) -> None:
        # The lines leave room for the scroll bar, whether it shows or not.
        room = max(100, self.width() - self.verticalScrollBar().sizeHint().width() - self._margin)
        result = self.result
        self._lines = break_lines(result, list(map(_widths, result.tracks)), room) if result else None
        self._fit_bar()

    def _fit_bar(self) -> None:
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(0, len(self._lines or ()) * self._line_height - height))
        bar.setPageStep(height)
        bar.setSingleStep(_LANE)

    def resizeEvent(self, event: QResizeEvent) -> None:
        (self._fit_bar if event.size().width() == event.oldSize().width() else self._lay_out)()
        self._reveal()

    def _lanes(self) -> Iterator[tuple[int, int, int]]:
        """The line, side and top of each lane on screen."""
        top, height = self.verticalScrollBar().value(), self._line_height
        for line in range(top // height, min(len(self._lines or ()), (top + self.height()) // height + 1)):
            for side in range(len(self.heat)):
                yield line, side, line * height + side * _LANE - top + 1

    def boxes(self) -> Iterator[tuple[int, int, QRectF]]:
        """The side, place and box of each token on screen."""
        for line, side, top in self._lanes():
            for place, left, width in self._lines.spans(side, line) if self._lines else ():
                yield side, place, QRectF(self._margin + left + 1, top, width - _GAP, _LANE - _GAP)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setFont(font(11))
            painter.setPen(colours().muted)
            for _, side, top in self._lanes() if self._margin else ():
                box = QRectF(0, top, self._margin, _LANE - _GAP)
                painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, _NAMES[side])
            for side, place, box in self.boxes():
                self._paint_token(painter, side, place, box)

    def _paint_token(self, painter: QPainter, side: int, place: int, box: QRectF) -> None:
        assert self.result is not None
        scheme, track, heat = colours(), self.result.tracks[side], self.heat[side][place]
        is_coloured = bool(track.loss[place]) and not np.isnan(heat)
        strong = QColor(scheme.series[1 - side])
        fill = QColor(scheme.card if track.loss[place] else scheme.same)
        pen = QPen(QColor(scheme.border if track.loss[place] else scheme.same))
        if not 0 <= track.ids[place] < track.rows:
            fill = QColor(scheme.bad_fill)
            pen = QPen(QColor(scheme.bad), 1, Qt.PenStyle.DashLine)
        if self.current == (side, place):
            pen = QPen(QColor(scheme.text), 2)
        painter.setPen(pen)
        painter.setBrush(blend(fill, strong, _STRONGEST * heat) if is_coloured else fill)
        painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
        if is_coloured:
            bar = QRectF(box.x() + 3, box.bottom() - 4, (box.width() - 6) * heat, 2)
            painter.fillRect(bar, QColor(scheme.edge("a" if side else "b")))
        ink = scheme.text if is_coloured else scheme.muted
        write_squeezed(painter, box.adjusted(0, 0, 0, -2), Chip(track.label(place)).text, ink)

    def _token_at(self, point: QPoint) -> tuple[int, int] | None:
        return next(((side, place) for side, place, box in self.boxes() if box.contains(point)), None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if token := self._token_at(event.position().toPoint()):
            self.choose(*token)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if self.result is None or key not in _STEPS | _LANES:
            super().keyPressEvent(event)
            return
        side, place = self.current or (0, -1)
        to = min(_LANES.get(key, side), len(self.heat) - 1)
        place = self.result.counterpart(side, max(0, place), to) if key in _LANES else place + _STEPS[key]
        self.choose(to, min(max(0, place), len(self.heat[to]) - 1))

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and self.result and (token := self._token_at(event.pos())):
            track = self.result.tracks[token[0]]
            QToolTip.showText(event.globalPos(), tip(f"{track.name}\n{describe(track, token[1])}"), self)
            return True
        return super().viewportEvent(event)


def _widths(track: Track) -> np.ndarray:
    distinct, entries = np.unique(track.ids, return_inverse=True)
    return np.array([Chip(track.spellings[each][1]).width + _GAP for each in distinct.tolist()])[entries]
