"""Languages against tokenizers: the premium over English, with the lost text beside it."""

import math

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from tokenloupe.core.display import show_text
from tokenloupe.core.wording import percent
from tokenloupe.corpus.languages import LanguageComparison, LanguageResult
from tokenloupe.corpus.names import letter
from tokenloupe.corpus.verdict import SERIOUS_LOSS
from tokenloupe.gui.pages.corpus.charts import Chart
from tokenloupe.gui.theme import colours, font, scaled

_NAME_WIDTH, _GAP, _HEADER_ROWS = 1.3, 0.15, 3  # in cells
_DEAREST = 3  # log2 of the premium that gets the full colour
_MEANING = (
    "Premium: the tokens that a language needs, divided by those that English needs for the same sentences. "
    "A premium in brackets is too low, because much of the text was lost."
)


def _blend(colour: str, strength: float) -> QColor:
    low, high = QColor(colours().same), QColor(colour)
    channels = zip(low.getRgb(), high.getRgb(), strict=True)  # type: ignore[call-overload]
    return QColor(*(round(start + (end - start) * min(1, max(0, strength))) for start, end in channels))


class _Cells(pg.GraphicsObject):
    """One item that paints only the rows in view: FLORES has two hundred languages."""

    def __init__(self, comparison: LanguageComparison) -> None:
        super().__init__()
        self._comparison = comparison
        self._lost_from = _NAME_WIDTH + len(comparison.names) + _GAP
        self.setFlag(self.GraphicsItemFlag.ItemUsesExtendedStyleOption)

    def boundingRect(self) -> QRectF:
        width = self._lost_from + len(self._comparison.names)
        return QRectF(0, -_HEADER_ROWS, width, len(self._comparison.languages) + _HEADER_ROWS)

    def paint(self, painter: QPainter, option: pg.QtWidgets.QStyleOptionGraphicsItem, *_: object) -> None:
        to_pixels, names = painter.transform(), self._comparison.names
        painter.resetTransform()  # so that the text is not stretched with the cells

        def cell(
            x: float, y: float, width: float, text: str, fill: QColor | None = None, bold: bool = False
        ) -> None:
            box = to_pixels.mapRect(QRectF(x, y, width, 1)).adjusted(1, 1, -1, -1)
            ink = QColor(colours().text)
            if fill is not None:
                painter.fillRect(box, fill)
                ink = QColor("white" if pg.QtGui.qGray(fill.rgb()) < 128 else "black")
            painter.setPen(ink)
            painter.setFont(font(12, bold=bold))
            across = Qt.AlignmentFlag.AlignHCenter if x else Qt.AlignmentFlag.AlignLeft
            shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
            painter.drawText(box, across | Qt.AlignmentFlag.AlignVCenter, shown)

        for start, title in (
            (_NAME_WIDTH, "Premium (in brackets if text is lost)" if len(names) > 2 else "Premium"),
            (self._lost_from, "Text lost"),
        ):
            cell(start, -3, len(names), title, bold=True)
            for index, name in enumerate(names):
                cell(start + index, -2, 1, letter(index), bold=True)
                cell(start + index, -1, 1, show_text(name))
        rows, exposed = self._comparison.languages, option.exposedRect
        for y in range(max(0, int(exposed.top()) - 1), min(len(rows), int(exposed.bottom()) + 1)):
            cell(0, y, _NAME_WIDTH, rows[y].name)
            for index in range(len(names)):
                cell(_NAME_WIDTH + index, y, 1, *_premium(rows[y], index))
                cell(self._lost_from + index, y, 1, *_loss(rows[y], index))


def _premium(row: LanguageResult, index: int) -> tuple[str, QColor]:
    premium = row.premium[index]
    if row.lost_share[index] >= SERIOUS_LOSS:
        return f"({premium:.2f}×)", QColor(colours().card)
    return f"{premium:.2f}×", _blend(colours().series[4], math.log2(max(1, premium)) / _DEAREST)


def _loss(row: LanguageResult, index: int) -> tuple[str, QColor]:
    lost = row.lost_share[index]
    return percent(lost).replace("under ", "<") if lost else "none", _blend(colours().bad, math.sqrt(lost))


class HeatMap(Chart):
    def __init__(self) -> None:
        super().__init__("Tokens needed for the same text, as a multiple of English", _MEANING)
        self.comparison: LanguageComparison | None = None
        self.hideAxis("left")
        self.hideAxis("bottom")
        self.invertY()

    def show_comparison(self, comparison: LanguageComparison) -> None:
        self.comparison = comparison
        self.redraw()

    def draw(self) -> None:
        if self.comparison:
            cells = _Cells(self.comparison)
            self.addItem(cells)
            area = cells.boundingRect()
            self.setRange(area, padding=0)
            self.setMinimumSize(scaled(58 * area.width()), scaled(20 * area.height()) + 36)
            self.setMaximumHeight(scaled(36 * area.height()) + 36)
