"""The small painted pictures of the Doctor page."""

from itertools import pairwise

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from tokenloupe.checks.evidence import FitCurve, Strip
from tokenloupe.gui.theme import colours, font, scaled
from tokenloupe.gui.widgets.text import tip

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Chart(QWidget):
    """A plot area with labels at the ends of its axes. Subclasses draw in shares of it."""

    def __init__(self, name: str, tooltip: str, height: int) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setToolTip(tip(tooltip))
        self.setMinimumHeight(scaled(height))

    @property
    def area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(scaled(40), scaled(17), -4, -scaled(18))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setFont(font(11))
            self.draw(painter)

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError

    def bar(
        self, painter: QPainter, start: float, stop: float, height: float, colour: str, least: int = 1
    ) -> None:
        area = self.area
        width = max(least, (stop - start) * area.width() - 1)
        left = min(area.left() + start * area.width(), area.right() - width)
        tall = max(1.0, height * area.height())
        painter.fillRect(QRectF(left, area.bottom() - tall, width, tall), QColor(colour))

    def axes(self, painter: QPainter, levels: dict[float, str], start: str, middle: str, end: str) -> None:
        area = self.area
        for level, text in levels.items():
            y = area.bottom() - level * area.height()
            painter.setPen(QPen(QColor(colours().muted), 1, Qt.PenStyle.DotLine))
            painter.drawLine(round(area.left()), round(y), round(area.right()), round(y))
            painter.drawText(QRectF(0, y - 10, area.left() - 5, 20), _RIGHT, text)
        foot = QRectF(area.left(), area.bottom() + 2, area.width(), scaled(16))
        for text, alignment in ((start, _LEFT), (middle, Qt.AlignmentFlag.AlignCenter), (end, _RIGHT)):
            painter.drawText(foot, alignment, text)

    def flag(self, painter: QPainter, at: float, text: str) -> None:
        """A dashed line across the plot, with its name above."""
        area = self.area
        x = area.left() + at * area.width()
        painter.setPen(QPen(QColor(colours().bad), 1, Qt.PenStyle.DashLine))
        painter.drawLine(round(x), 2, round(x), round(area.bottom()))
        box = QRectF(0, 0, x - 4, area.top()) if at > 0.5 else QRectF(x + 4, 0, area.right() - x, area.top())
        painter.drawText(box, _RIGHT if at > 0.5 else _LEFT, text)


class FitChart(Chart):
    def __init__(self, curve: FitCurve) -> None:
        super().__init__(
            curve.title, "How often variants of one word have closer rows than unrelated tokens do.", 140
        )
        self._curve = curve

    def draw(self, painter: QPainter) -> None:
        curve, scheme = self._curve, colours()
        total = max(part.stop for part in curve.ranges)
        for part in sorted(curve.ranges, key=lambda part: part.fails):
            if part.score is not None:
                colour = scheme.bad if part.fails else scheme.a_fill
                self.bar(
                    painter, part.start / total, part.stop / total, part.score, colour, 5 if part.fails else 1
                )
        self.axes(painter, {1: "1", 0.5: "0.5", 0: "0"}, "0", "token ID", f"{total - 1:,}")
        self.flag(painter, curve.start / total, f"✕ IDs {curve.start:,} to {curve.stop - 1:,} do not fit")


class Histogram(Chart):
    """The samples' lengths. A click gives the place of a sample of about that length."""

    sample_chosen = Signal(int)
    _BINS = 48

    def __init__(self) -> None:
        super().__init__("Lengths of the samples", "How many samples have each length. Click to see one.", 88)
        self._lengths, self._current = np.empty(0, dtype=np.int64), 0
        self._limit: int | None = None

    def show_lengths(self, lengths: np.ndarray, limit: int | None) -> None:
        self._lengths, self._limit = lengths, limit
        self.update()

    def mark(self, length: int) -> None:
        self._current = length
        self.update()

    @property
    def _top(self) -> int:
        longest = int(self._lengths.max(initial=1))
        top = max(longest, self._limit if self._limit and self._limit < 3 * longest else 0) + 1
        return -(-top // self._BINS) * self._BINS

    def draw(self, painter: QPainter) -> None:
        if not len(self._lengths):
            return
        scheme, top = colours(), self._top
        counts, edges = np.histogram(self._lengths, self._BINS, (0, top))
        for count, start, stop in zip(counts, edges, edges[1:], strict=False):
            if count:
                is_cut = self._limit is not None and start > self._limit
                colour = (
                    scheme.a_edge
                    if start <= self._current < stop
                    else scheme.bad
                    if is_cut
                    else scheme.a_fill
                )
                self.bar(painter, start / top, stop / top, max(0.04, count / counts.max()), colour)
        self.axes(painter, {1: f"{counts.max():,}", 0: "0"}, "0", "length in tokens", f"{top:,}")
        if self._limit and self._limit < top:
            self.flag(painter, min(1, (self._limit + 1) / top), f"cut at {self._limit:,}")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if len(self._lengths):
            length = (event.position().x() - self.area.left()) / self.area.width() * self._top
            self.sample_chosen.emit(int(np.abs(self._lengths - length).argmin()))


class MovementChart(Chart):
    """The largest and the median movement in each stretch of IDs. A click gives its top row."""

    row_chosen = Signal(int)

    def __init__(self) -> None:
        tooltip = (
            "Light: the row that moved most in each stretch of IDs. Dark: the median. Click to see a row."
        )
        super().__init__("Movement of each row", tooltip, 100)
        self._parts: list[tuple[int, int, float, float, int]] = []
        self._new_from = self._rows = 0

    def show_distances(self, distances: np.ndarray) -> None:
        known = np.nan_to_num(distances, posinf=0)
        self._rows, self._new_from = len(distances), int(np.count_nonzero(~np.isnan(distances)))
        edges = np.unique(np.linspace(0, len(known), 241).astype(int)).tolist()
        parts = ((start, stop, known[start:stop]) for start, stop in pairwise(edges))
        self._parts = [
            (a, b, float(part.max()), float(np.median(part)), a + int(part.argmax())) for a, b, part in parts
        ]
        self.update()

    def draw(self, painter: QPainter) -> None:
        if not self._parts:
            return
        top = max(part[2] for part in self._parts) or 1.0
        for start, stop, most, median, _ in self._parts:
            for value, colour in ((most, colours().a_fill), (median, colours().a_edge)):
                if value:
                    self.bar(painter, start / self._rows, stop / self._rows, value / top, colour)
        self.axes(painter, {1: f"{top:.2g}", 0: "0"}, "0", "token ID", f"{self._rows - 1:,}")
        if self._new_from < self._rows:
            self.flag(painter, self._new_from / self._rows, f"{self._rows - self._new_from:,} new rows")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._parts:
            share = (event.position().x() - self.area.left()) / self.area.width()
            self.row_chosen.emit(
                self._parts[min(max(int(share * len(self._parts)), 0), len(self._parts) - 1)][4]
            )


class RowStrip(QWidget):
    """A row's first values as a band of colour: untrained rows are blank, or look alike."""

    def __init__(self, strip: Strip) -> None:
        super().__init__()
        self._values = strip.values
        self.setAccessibleName(f"The row of {strip.token.label}")
        self.setToolTip(tip(f"The row's first {len(strip.values)} values: blue above zero, orange below."))
        self.setMinimumSize(scaled(96), scaled(18))

    def paintEvent(self, event: QPaintEvent) -> None:
        scheme, step = colours(), self.width() / max(1, len(self._values))
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(scheme.same))
            for place, value in enumerate(self._values):
                colour = QColor(
                    scheme.bad if value is None else scheme.a_edge if value > 0 else scheme.b_edge
                )
                colour.setAlphaF(1 if value is None else min(1, abs(value) / 2))
                painter.fillRect(QRectF(place * step, 0, step, self.height()), colour)
