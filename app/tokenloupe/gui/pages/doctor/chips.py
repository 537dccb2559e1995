"""Tokens as chips that wrap like text. Only those on screen are painted."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPoint, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFontMetrics,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from tokenloupe.checks.evidence import Token
from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.theme import colours, font, scaled, theme
from tokenloupe.gui.widgets.text import tip

_GAP = 3
_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


@dataclass(frozen=True)
class Chip:
    token: Token
    caption: str  # the small line under the token
    fill: str = "same"  # fields of `Colours`
    edge: str = ""
    underlined: bool = False
    struck: bool = False
    tooltip: str = ""
    heading: str = ""  # a rule with this text is drawn above it
    ends_line: bool = False


class ChipFlow(QWidget):
    token_chosen = Signal(object)

    def __init__(self, name: str, chips: Sequence[Chip] = ()) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.set_chips(chips)
        theme().changed.connect(self._measure)

    def set_chips(self, chips: Sequence[Chip]) -> None:
        self.chips, self._current = list(chips), -1
        self._measure()

    def _measure(self) -> None:
        big, small = QFontMetrics(font(mono=True)), QFontMetrics(font(10))
        self._texts = [isolate(shorten(chip.token.label, 32)) for chip in self.chips]
        self._widths = [
            max(big.horizontalAdvance(text), small.horizontalAdvance(chip.caption)) + scaled(10)
            for text, chip in zip(self._texts, self.chips, strict=True)
        ]
        self._laid_out: tuple[int, list[QRect]] = (-1, [])
        self.updateGeometry()
        self.update()

    def rectangles(self, width: int | None = None) -> list[QRect]:
        width = self.width() if width is None else width
        if self._laid_out[0] != width:
            placed: list[QRect] = []
            height, x, y, must_break = scaled(35), 1, 1, False
            for chip, chip_width in zip(self.chips, self._widths, strict=True):
                if x > 1 and (must_break or chip.heading or x + chip_width >= width):
                    x, y = 1, y + height + _GAP + 1
                y += scaled(24) if chip.heading else 0
                placed.append(QRect(x, y, chip_width, height))
                x, must_break = x + chip_width + _GAP, chip.ends_line
            self._laid_out = width, placed
        return self._laid_out[1]

    def heightForWidth(self, width: int) -> int:
        placed = self.rectangles(width)
        return placed[-1].bottom() + 3 if placed else 0

    def sizeHint(self) -> QSize:
        return QSize(scaled(300), scaled(38))

    def paintEvent(self, event: QPaintEvent) -> None:
        placed, area = self.rectangles(), event.rect()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for place in range(bisect_left(placed, area.top(), key=QRect.bottom), len(placed)):
                if placed[place].top() > area.bottom() + scaled(24):
                    break
                self._paint_chip(painter, place, placed[place])

    def _paint_chip(self, painter: QPainter, place: int, box: QRect) -> None:
        chip, scheme = self.chips[place], colours()
        if chip.heading:
            painter.setFont(font(12, bold=True))
            painter.setPen(QPen(QColor(scheme.bad), 1, Qt.PenStyle.DashLine))
            painter.drawText(QPoint(2, box.top() - scaled(8)), chip.heading)
            start, level = painter.fontMetrics().horizontalAdvance(chip.heading) + 10, box.top() - scaled(12)
            painter.drawLine(start, level, self.width(), level)
        edge = scheme.text if place == self._current else getattr(scheme, chip.edge or chip.fill)
        painter.setPen(QPen(QColor(edge), 2 if place == self._current else 1))
        painter.setBrush(QColor(getattr(scheme, chip.fill)))
        painter.drawRoundedRect(box, 4, 4)
        if chip.underlined:
            painter.fillRect(box.left() + 3, box.bottom() - 2, box.width() - 5, 3, QColor(scheme.a_edge))
        face = font(mono=True)
        face.setStrikeOut(chip.struck)
        painter.setFont(face)
        painter.setPen(QColor(scheme.muted if chip.struck else scheme.text))
        painter.drawText(box.adjusted(0, 1, 0, -scaled(15)), Qt.AlignmentFlag.AlignCenter, self._texts[place])
        painter.setFont(font(10))
        painter.setPen(QColor(scheme.muted if chip.fill in ("same", "card") else scheme.text))
        painter.drawText(box.adjusted(0, scaled(18), 0, -3), Qt.AlignmentFlag.AlignCenter, chip.caption)

    def _at(self, point: QPoint) -> int | None:
        return next((place for place, box in enumerate(self.rectangles()) if box.contains(point)), None)

    def _choose(self, place: int) -> None:
        self._current = place
        self.update()
        self.token_chosen.emit(self.chips[place].token)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := self._at(event.position().toPoint())) is not None:
            self._choose(place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = _STEPS.get(Qt.Key(event.key()))
        if step and self.chips:
            self._choose(min(max(self._current + step, 0), len(self.chips) - 1))
        else:
            super().keyPressEvent(event)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (place := self._at(event.pos())) is not None:
            chip = self.chips[place]
            text = f"{isolate(chip.token.label)}\nID {chip.token.id}\n{chip.tooltip}"
            QToolTip.showText(event.globalPos(), tip(text.strip()), self)
            return True
        return super().event(event)
