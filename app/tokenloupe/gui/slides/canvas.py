"""Text and shapes on a slide. Text shrinks to fit its box, and what still does not fit is recorded."""

import math
import re
from bisect import bisect_left
from dataclasses import dataclass, replace

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen, QTextLayout, QTextOption

from tokenloupe.core.display import defuse
from tokenloupe.gui.theme import colours, font
from tokenloupe.gui.widgets.chip import Chip, paint_chip

SMALLEST = 15  # pixels of a slide 720 high
LEFT = Qt.AlignmentFlag.AlignLeft
RIGHT = Qt.AlignmentFlag.AlignRight
CENTRE = Qt.AlignmentFlag.AlignHCenter
_UNBREAKABLE = re.compile(r"[-+]?\d(?:[\d.,]*\d)?[%×]?|[A-Za-z]{1,20}|.", re.DOTALL)
_AFTER_BAR = re.compile(r"(?<=\|)(?=\S)")  # where Qt would break a marker such as <|im_end|>
_ENDLESS = 100_000
_LEADING = 1.28


@dataclass(frozen=True)
class Style:
    pixels: int
    colour: str = "text"  # a field of `Colours`
    bold: bool = False
    mono: bool = False
    align: Qt.AlignmentFlag = LEFT
    smallest: int = SMALLEST


class Paragraph:
    """Text that is broken into lines once, so that it is the same on the screen and in a PDF."""

    def __init__(self, text: str, style: Style, width: float = _ENDLESS) -> None:
        self.style = style
        self.is_cut = False
        self.breaks_word = False
        face = font(style.pixels, style.bold, style.mono)
        face.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # or widths would not scale
        face.setFeature(QFont.Tag("liga"), 0)  # or a search in the PDF would miss "different"
        option = QTextOption(style.align | Qt.AlignmentFlag.AlignAbsolute)
        option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.text = text
        self.layout = QTextLayout(_AFTER_BAR.sub("\u2060", defuse(text)).replace("\n", "\u2028"), face)
        self.layout.setTextOption(option)
        self.size = self._break_lines(width)

    def _break_lines(self, width: float) -> QSizeF:
        units = self.layout.text().encode("utf-16-le", "replace")  # Qt counts in these
        step = self.style.pixels * _LEADING
        size = QSizeF(0, 0)
        self.layout.beginLayout()
        while (line := self.layout.createLine()).isValid():
            line.setLineWidth(width)
            # By the baseline, since a fallback font's line can be far higher.
            line.setPosition(QPointF(0, size.height() + self.style.pixels - line.ascent()))
            size = QSizeF(max(size.width(), line.naturalTextWidth()), size.height() + step)
            joint = units[max(0, 2 * line.textStart() - 2) : 2 * line.textStart() + 2]
            if line.textStart() and re.fullmatch(r"[\w.,%]{2}", joint.decode("utf-16-le", "replace"), re.A):
                self.breaks_word = True
        self.layout.endLayout()
        return size


def fit(text: str, style: Style, room: QSizeF) -> Paragraph:
    """In the largest type that fits. If even the smallest does not, it ends early, never inside a number."""
    for pixels in range(style.pixels, min(style.pixels, style.smallest) - 1, -1):
        found = Paragraph(text, replace(style, pixels=pixels), room.width())
        if found.size.height() <= room.height() + 1 and not found.breaks_word:
            return found
    if found.size.height() <= room.height() + 1:
        found.is_cut = not re.search("[A-Za-z]", text)  # a long name may go on in the next line
        return found
    pieces = _UNBREAKABLE.findall(text)

    def start(length: int) -> Paragraph:
        return Paragraph("".join(pieces[:length]).rstrip() + "…", found.style, room.width())

    too_long = bisect_left(
        range(len(pieces)), True, key=lambda at: start(at).size.height() > room.height() + 1
    )
    shortened = start(max(0, too_long - 1))
    shortened.is_cut = True
    return shortened


def width_of(text: str, style: Style) -> float:
    return Paragraph(text, style).size.width() + 1 if text else 0


class Canvas:
    def __init__(self, painter: QPainter) -> None:
        self.painter = painter
        self.cuts: list[str] = []  # each text that is not shown whole
        self.highest = math.inf  # the top of what was drawn since this was last reset

    def write(self, box: QRectF, text: str, style: Style, *, at_top: bool = False) -> QSizeF:
        """Centred in the box's height, unless `at_top`. Returns the size that it took."""
        if not text:
            return QSizeF(0, 0)
        paragraph = fit(text, style, box.size())
        if paragraph.is_cut:
            self.cuts.append(text)
        self.draw(box.topLeft() + QPointF(0, 0 if at_top else _slack(box, paragraph)), paragraph)
        return paragraph.size

    def draw(self, corner: QPointF, paragraph: Paragraph) -> None:
        self.painter.setPen(QColor(getattr(colours(), paragraph.style.colour)))
        self.highest = min(self.highest, corner.y())
        paragraph.layout.draw(self.painter, corner)

    def panel(self, box: QRectF, fill: str, edge: str = "", radius: float = 8) -> None:
        self.painter.setPen(QPen(QColor(edge), 1.5) if edge else Qt.PenStyle.NoPen)
        self.painter.setBrush(QColor(fill))
        self.highest = min(self.highest, box.top())
        self.painter.drawRoundedRect(box, radius, radius)

    def line(self, start: QPointF, end: QPointF, colour: str, dashed: bool = False) -> None:
        self.painter.setPen(
            QPen(QColor(colour), 1.5, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine)
        )
        self.painter.drawLine(start, end)

    def chip(self, box: QRectF, chip: Chip, zoom: float) -> None:
        self.highest = min(self.highest, box.top())
        self.painter.save()
        self.painter.translate(box.topLeft())
        self.painter.scale(zoom, zoom)
        paint_chip(self.painter, QRectF(QPointF(0, 0), box.size() / zoom), chip)
        self.painter.restore()


def _slack(box: QRectF, paragraph: Paragraph) -> float:
    return (box.height() - paragraph.size.height()) / 2


def ink_name(ink: str, neutral: str = "text") -> str:
    """The field of `Colours` for a slide's ink or tone."""
    return f"{ink}_edge" if ink in ("a", "b") else ink or neutral


def ink_colour(ink: str) -> str:
    return getattr(colours(), ink_name(ink, "muted"))
