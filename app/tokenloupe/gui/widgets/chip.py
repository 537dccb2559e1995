"""A token as a chip: how it looks on every page."""

from dataclasses import dataclass
from functools import lru_cache

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen

from tokenloupe.compare.columns import MAX_LABEL
from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.theme import colours, font

PLAIN_HEIGHT = 24
CAPTIONED_HEIGHT = 39
_CENTRED = (
    Qt.AlignmentFlag.AlignCenter.value
    | Qt.TextFlag.TextDontClip.value
    | Qt.TextFlag.TextForceLeftToRight.value
)


@dataclass(frozen=True)
class Chip:
    """Without a `side`, it has the neutral fill that means "same"."""

    label: str
    id: int | None = None  # a chip that has one is a link
    side: str = ""  # "a" or "b": that side's fill and edge
    caption: str = ""  # a small second line, usually the ID
    fill: str = ""  # this and the next two are fields of `Colours`; a fill may be "#rrggbb" too
    edge: str = ""
    underline: str = ""
    lost: bool = False  # unknown to the tokenizer, or dropped by it
    struck: bool = False
    tooltip: str = ""
    heading: str = ""  # in a `ChipFlow`, a rule with this text comes before the chip
    ends_line: bool = False

    @property
    def text(self) -> str:
        return isolate(shorten(self.label, MAX_LABEL))

    @property
    def width(self) -> int:
        label = _face(13)[1].horizontalAdvance(self.text)
        caption = _face(11)[1].horizontalAdvance(self.caption)
        return round(max(label, caption)) + 10


def paint_chip(painter: QPainter, box: QRectF, chip: Chip) -> None:
    """Draw the chip to fill `box`. A label that is wider than the box is narrowed, so none of it is cut."""
    scheme = colours()
    fill = getattr(scheme, chip.fill, chip.fill) if chip.fill else scheme.fill(chip.side)
    edge = getattr(scheme, chip.edge) if chip.edge else scheme.edge(chip.side) if chip.side else fill
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(scheme.bad), 1, Qt.PenStyle.DashLine) if chip.lost else QPen(QColor(edge)))
    painter.setBrush(QColor(scheme.bad_fill if chip.lost else fill))
    radius = 5 if chip.caption else 4
    painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), radius, radius)

    label_box = QRectF(box.x() + 2, box.y() + 2, box.width() - 4, box.height() / 2) if chip.caption else box
    ink = scheme.muted if chip.struck else scheme.text
    width = write_squeezed(painter, label_box, chip.text, ink)
    if chip.struck:
        _rule(painter, label_box, label_box.center().y(), width, ink)

    underline = getattr(scheme, chip.underline) if chip.underline else ""
    if chip.caption:
        below = QRectF(label_box.x(), box.y() + box.height() * 0.52, label_box.width(), box.height() * 0.36)
        # Only the text colour has enough contrast on a coloured fill.
        is_neutral = fill in (scheme.same, scheme.card)
        ink = scheme.bad if chip.lost else (underline or scheme.muted) if is_neutral else scheme.text
        width = write_squeezed(painter, below, chip.caption, ink, 11, bold=bool(underline))
        if underline:
            _rule(painter, below, below.bottom(), width, underline)
    elif underline:
        _rule(painter, box, box.bottom() - 2, box.width() - 3, underline)
    painter.restore()


def write_squeezed(
    painter: QPainter, box: QRectF, text: str, colour: str, pixels: int = 13, bold: bool = False
) -> float:
    """Write centred monospace text, narrowed to the box if need be. Returns the width that it took."""
    face, metrics = _face(pixels, bold)
    width = metrics.horizontalAdvance(text)
    painter.setFont(face)
    painter.setPen(colour)
    if width <= box.width() + 1:
        painter.drawText(box, _CENTRED, text)
        return width
    painter.save()
    painter.translate(box.center())
    painter.scale(box.width() / width, 1)
    painter.drawText(QRectF(-width / 2, -box.height() / 2, width, box.height()), _CENTRED, text)
    painter.restore()
    return box.width()


def _rule(painter: QPainter, box: QRectF, y: float, width: float, colour: str) -> None:
    painter.fillRect(QRectF(box.center().x() - width / 2, y, width, 1.5), QColor(colour))


@lru_cache(maxsize=8)
def _face(pixels: int, bold: bool = False) -> tuple[QFont, QFontMetricsF]:
    face = font(pixels, bold, mono=True)
    return face, QFontMetricsF(face)
