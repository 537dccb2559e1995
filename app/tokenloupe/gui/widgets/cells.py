"""Drawing table cells by hand: Qt would ask Python a dozen questions about each."""

from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from tokenloupe.gui.theme import Colours

_INSET = 7
_ELIDE = Qt.TextElideMode.ElideRight
_LINE = Qt.AlignmentFlag.AlignVCenter.value | Qt.TextFlag.TextForceLeftToRight.value
_LEFT, _RIGHT = _LINE | Qt.AlignmentFlag.AlignLeft.value, _LINE | Qt.AlignmentFlag.AlignRight.value


class Cell(NamedTuple):
    text: str
    colour: str  # a field of `Colours`
    is_number: bool


def write_cell(
    painter: QPainter, cell: Cell, scheme: Colours, left: int, top: int, width: int, height: int
) -> None:
    room = width - 2 * _INSET
    painter.setPen(getattr(scheme, cell.colour))
    shown = painter.fontMetrics().elidedText(cell.text, _ELIDE, room)
    painter.drawText(left + _INSET, top, room, height, _RIGHT if cell.is_number else _LEFT, shown)
