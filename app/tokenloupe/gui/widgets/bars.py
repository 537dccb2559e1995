"""Sorted bars with their names and figures. They need only plain data, and their type grows with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QFont, QFontMetrics, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenloupe.core.display import isolate, show_text
from tokenloupe.gui.theme import colours, font
from tokenloupe.gui.widgets.files import save_image, view_menu
from tokenloupe.gui.widgets.text import elide

_LEAST_ROW = 21
_SAVED_WIDTH = 900
_SAVED_ROW = 44
_NAME_SHARE = 0.34
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def part_colour(place: int) -> str:
    """The same three as in reports."""
    return colours().series[(4, 1, 2)[place]]


@dataclass(frozen=True)
class Bar:
    name: str
    value: float
    caption: str
    is_marked: bool = False
    is_lossy: bool = False
    parts: tuple[float, ...] = ()  # they share the bar's length


class Bars(QWidget):
    """`largest_type` is in pixels."""

    def __init__(self, title: str, largest_type: int = 15) -> None:
        super().__init__()
        self.title = title
        self.subject = ""  # a saved image says so under the title
        self.bars: Sequence[Bar] = ()
        self.longest = 0.0  # the value that fills the width, if others on its scale are longer
        self._largest_type = largest_type
        self.setAccessibleName(title)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_bars(self, bars: Sequence[Bar]) -> None:
        self.bars = bars
        self.setAccessibleDescription("; ".join(f"{bar.name}: {bar.caption}" for bar in bars))
        self.updateGeometry()
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(200, _LEAST_ROW * len(self.bars))

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def save(self, path: Path) -> None:
        """With its title, and at one size for slides, whether or not it has been on screen."""
        picture = _Picture(self)
        picture.resize(_SAVED_WIDTH, _SAVED_ROW * (len(self.bars) + 3))
        save_image(picture, path, zoom=2)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        view_menu(self).popup(event.globalPos())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.paint(painter, self.rect())

    def paint(self, painter: QPainter, area: QRect) -> None:
        if not self.bars:
            return
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        step = min(area.height() / len(self.bars), 3.2 * self._largest_type)
        face = self._face(step, area.width())
        metrics = QFontMetrics(_bold(face))
        gap = face.pixelSize() * 0.7
        names = [isolate(show_text(bar.name)) for bar in self.bars]
        name_width = min(max(map(metrics.horizontalAdvance, names)) + 2, _NAME_SHARE * area.width())
        left = area.left() + name_width + gap
        ends = [(bar.value, bar.caption) for bar in self.bars] + [(self.longest, "00.00×")]
        rooms = ((area.right() - left - gap - metrics.horizontalAdvance(text), value) for value, text in ends)
        scale = min((max(1, room) / value for room, value in rooms if value), default=0)
        top = area.top() + (area.height() - step * len(self.bars)) / 2
        for place, (bar, name) in enumerate(zip(self.bars, names, strict=True)):
            y = top + place * step
            box = QRectF(left, y + 0.16 * step, max(1, scale * bar.value), 0.68 * step)
            _paint_bar(painter, box, bar)
            painter.setFont(_bold(face) if bar.is_marked else face)
            painter.setPen(QColor(colours().text))
            shown = elide(painter.fontMetrics(), name, int(name_width))
            painter.drawText(QRectF(area.left(), y, name_width, step), _RIGHT, shown)
            painter.setPen(QColor(colours().bad if bar.is_lossy else colours().text))
            after = QRectF(box.right() + gap, y, area.right() + 1 - box.right() - gap, step)
            painter.drawText(after, _LEFT, bar.caption)

    def _caption_width(self, face: QFont) -> int:
        return max(QFontMetrics(_bold(face)).horizontalAdvance(bar.caption) for bar in self.bars)

    def _face(self, step: float, width: int) -> QFont:
        """As large as the rows allow, and smaller if the figures would leave no room for the bars."""
        face = font()
        face.setPixelSize(max(12, min(self._largest_type, round(step / 2))))
        while face.pixelSize() > 10 and self._caption_width(face) > 0.36 * width:
            face.setPixelSize(face.pixelSize() - 1)
        return face


class _Picture(QWidget):
    def __init__(self, chart: Bars) -> None:
        super().__init__()
        self._chart = chart

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.rect().adjusted(24, 14, -24, -14)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().card))
            painter.setPen(QColor(colours().text))
            for text, face in ((self._chart.title, font(19, bold=True)), (self._chart.subject, font(14))):
                painter.setFont(face)
                flags = Qt.TextFlag.TextWordWrap.value
                painter.drawText(area, flags, show_text(text))
                area.setTop(painter.boundingRect(area, flags, show_text(text)).bottom() + 8)
            self._chart.paint(painter, area)


def _bold(face: QFont) -> QFont:
    bold = QFont(face)
    bold.setBold(True)
    return bold


def _paint_bar(painter: QPainter, box: QRectF, bar: Bar) -> None:
    scheme = colours()
    if any(bar.parts):
        left = box.left()
        for place, part in enumerate(bar.parts):
            width = box.width() * part / sum(bar.parts)
            painter.fillRect(QRectF(left, box.top(), width, box.height()), QColor(part_colour(place)))
            left += width
        return
    fill = QColor(scheme.bad_fill if bar.is_lossy else scheme.a_edge if bar.is_marked else scheme.muted)
    fill.setAlphaF(1 if bar.is_lossy or bar.is_marked else 0.5)
    painter.setBrush(fill)
    painter.setPen(QPen(QColor(scheme.bad), 1, Qt.PenStyle.DashLine) if bar.is_lossy else Qt.PenStyle.NoPen)
    painter.drawRoundedRect(box, 3, 3)
