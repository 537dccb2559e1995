"""Chips that wrap like text. Only those on screen are painted."""

from bisect import bisect_left
from collections.abc import Callable, Iterable

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, Qt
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
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from tokenloupe.core.display import isolate
from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.chip import CAPTIONED_HEIGHT, PLAIN_HEIGHT, Chip, paint_chip
from tokenloupe.gui.widgets.text import tip

_GAP = 3
_HEADING_HEIGHT = 24
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class ChipFlow(QWidget):
    """A click or an arrow key calls `on_chosen` with a chip's ID and label.

    Chips beyond `most` are only counted; pass None where the flow scrolls.
    """

    def __init__(self, name: str, on_chosen: Callable[[int, str], object], most: int | None = 40) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.chips: list[Chip] = []
        self.boxes: list[QRect] = []
        self._on_chosen = on_chosen
        self._most = most
        self._current = -1
        theme().changed.connect(self._lay_out)
        self._lay_out()

    def show_chips(self, chips: Iterable[Chip]) -> None:
        self.chips = list(chips)
        if self._most is not None and len(self.chips) > self._most:
            self.chips[self._most :] = [Chip(f"+{len(self.chips) - self._most:,} more", fill="card")]
        self._current = -1
        self.setAccessibleDescription(" ".join(chip.label for chip in self.chips))
        self._lay_out()

    def _lay_out(self) -> None:
        height = CAPTIONED_HEIGHT if any(chip.caption for chip in self.chips) else PLAIN_HEIGHT
        self.boxes = []
        x = y = 0
        must_break = False
        for chip in self.chips:
            width = min(chip.width, self.width())
            if x and (must_break or chip.heading or x + width > self.width()):
                x = 0
                y += height + _GAP
            y += _HEADING_HEIGHT if chip.heading else 0
            self.boxes.append(QRect(x, y, width, height))
            x += width + _GAP
            must_break = chip.ends_line
        self.setFixedHeight(y + height)
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._lay_out()

    def paintEvent(self, event: QPaintEvent) -> None:
        area = event.rect()
        first = bisect_left(self.boxes, area.top(), key=QRect.bottom)
        stop = bisect_left(self.boxes, area.bottom() + _HEADING_HEIGHT, key=QRect.top)
        with QPainter(self) as painter:
            for chip, box in zip(self.chips[first:stop], self.boxes[first:stop], strict=True):
                paint_chip(painter, QRectF(box), chip)
                if chip.heading:
                    self._paint_heading(painter, chip.heading, box.top())
            if self._current >= 0 and self.hasFocus():
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(QColor(colours().text), 2))
                painter.drawRoundedRect(self.boxes[self._current].adjusted(1, 1, -1, -1), 4, 4)

    def _paint_heading(self, painter: QPainter, heading: str, bottom: int) -> None:
        painter.setFont(font(12, bold=True))
        painter.setPen(QPen(QColor(colours().bad), 1, Qt.PenStyle.DashLine))
        painter.drawText(QPoint(2, bottom - 8), heading)
        level = bottom - 12
        painter.drawLine(painter.fontMetrics().horizontalAdvance(heading) + 10, level, self.width(), level)

    def _place_at(self, point: QPoint) -> int | None:
        return next((place for place, box in enumerate(self.boxes) if box.contains(point)), None)

    def _choose(self, place: int) -> None:
        self._current = place
        self.update()
        chip = self.chips[place]
        if chip.id is not None:
            self._on_chosen(chip.id, chip.label)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = self._place_at(event.position().toPoint())
        is_link = place is not None and self.chips[place].id is not None
        self.setCursor(Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        place = self._place_at(event.position().toPoint())
        if place is not None and self.chips[place].id is not None:
            self._choose(place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = _STEPS.get(Qt.Key(event.key()))
        if step and self.chips:
            self._choose(min(max(self._current + step, 0), len(self.chips) - 1))
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (place := self._place_at(event.pos())) is not None:
            chip = self.chips[place]
            lines = isolate(chip.label), "" if chip.id is None else f"ID {chip.id}", chip.tooltip
            QToolTip.showText(event.globalPos(), tip("\n".join(filter(None, lines))), self)
            return True
        return super().event(event)
