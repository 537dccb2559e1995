"""One token as a chip. Most of a text's chips have been drawn before, so their pictures are kept."""

from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QPixmap

from tokenloupe.compare.columns import MAX_LABEL
from tokenloupe.core.alignment import DROPPED, OTHER_ID, SPLIT
from tokenloupe.core.display import shorten
from tokenloupe.gui.theme import Colours, font, scaled
from tokenloupe.sources import Side

CHIP_HEIGHT, NOTE_HEIGHT = 39, 18
_CENTRED = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextDontClip.value


class Chip(NamedTuple):
    side: Side
    kind: int
    id: int
    label: str
    lost: bool  # unknown or dropped
    misread_as: str | None  # written below the chip


class SqueezingFont:
    """Narrows what would not fit: widths outside Latin text are only estimated."""

    def __init__(self, face: QFont) -> None:
        self._face, self.metrics = face, QFontMetricsF(face)

    def write(self, painter: QPainter, rect: QRectF, text: str, colour: str) -> None:
        painter.setFont(self._face)
        painter.setPen(colour)
        width = 0 if text.isascii() else self.metrics.horizontalAdvance(text)
        if width <= rect.width():
            painter.drawText(rect, _CENTRED, text)
            return
        painter.save()
        painter.translate(rect.center())
        painter.scale(rect.width() / width, 1)
        painter.drawText(QRectF(-width / 2, -rect.height() / 2, width, rect.height()), _CENTRED, text)
        painter.restore()


def dress(painter: QPainter, side: Side, kind: int, lost: bool, scheme: Colours) -> None:
    """Set the pen and brush that tell a token's state."""
    if lost:
        painter.setPen(QPen(QColor(scheme.bad), 1, Qt.PenStyle.DashLine))
    else:
        painter.setPen(QPen(QColor(scheme.edge(side))) if kind == SPLIT else QPen(Qt.PenStyle.NoPen))
    painter.setBrush(QColor(scheme.bad_fill if lost else scheme.fill(side) if kind == SPLIT else scheme.same))


@lru_cache(maxsize=2)
def _fonts(scale: float) -> tuple[SqueezingFont, ...]:
    return tuple(
        map(SqueezingFont, (font(13, mono=True), font(11, mono=True), font(11, bold=True, mono=True)))
    )


@lru_cache(maxsize=1024)
def chip_picture(chip: Chip, width: int, scheme: Colours, scale: float, ratio: float) -> QPixmap:
    height, note = scaled(CHIP_HEIGHT), scaled(NOTE_HEIGHT) * (chip.misread_as is not None)
    picture = QPixmap(max(1, round(width * ratio)), round((height + note) * ratio))
    picture.setDevicePixelRatio(ratio)
    picture.fill(scheme.card)
    large, small, bold = _fonts(scale)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        dress(painter, chip.side, chip.kind, chip.lost, scheme)
        painter.drawRoundedRect(QRectF(0.5, 0.5, width - 1, height - 1), 5, 5)
        large.write(
            painter, QRectF(2, 2, width - 4, height * 0.5), shorten(chip.label, MAX_LABEL), scheme.text
        )
        number, lower = str(chip.id), QRectF(2, height * 0.52, width - 4, height * 0.36)
        if chip.id == DROPPED:
            small.write(painter, lower, "dropped", scheme.bad)
        elif chip.kind == OTHER_ID:
            bold.write(painter, lower, number, scheme.edge(chip.side))
            rule = bold.metrics.horizontalAdvance(number)
            painter.fillRect(
                QRectF((width - rule) / 2, lower.bottom(), rule, 1.5), QColor(scheme.edge(chip.side))
            )
        else:
            small.write(painter, lower, number, scheme.text if chip.kind == SPLIT else scheme.muted)
        if chip.misread_as is not None:
            small.write(
                painter,
                QRectF(0, height + 1, width, note - 1),
                shorten(chip.misread_as, MAX_LABEL),
                scheme.bad,
            )
    return picture
