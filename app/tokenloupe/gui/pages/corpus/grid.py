"""Parts or languages against tokenizers, as a table whose dearer cells are darker."""

import math
import re
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QGuiApplication, QHelpEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QStyle, QStyleOptionViewItem, QToolTip

from tokenloupe.core.display import shorten, show_text
from tokenloupe.corpus.grids import Cell, Grid, GridRow
from tokenloupe.gui.theme import colours, font
from tokenloupe.gui.widgets.files import save_image
from tokenloupe.gui.widgets.table import CellDelegate, Column, DataTable
from tokenloupe.gui.widgets.text import elide, tip
from tokenloupe.report.csv import as_text

_Index = QModelIndex | QPersistentModelIndex
_DEAREST = 3  # log2 of the multiple that gets the full colour
_TITLE_LINES = 3
_LEAST_CELL = 70  # "loses <0.1%" fits
_FIRST_COLUMN = 150


def wrapped(name: str, width: int) -> str:
    """A tokenizer's name as a column's title: broken at its punctuation where it is too wide."""
    metrics = QFontMetrics(font(12, bold=True))
    lines = [""]
    for piece in re.findall(r".*?(?:[-_/. ]|$)", show_text(name)):
        if lines[-1] and metrics.horizontalAdvance(lines[-1] + piece) > width and len(lines) < _TITLE_LINES:
            lines.append("")
        lines[-1] += piece
    return "\n".join(elide(metrics, line.strip(), width) for line in lines if line)


def _second_line(cell: Cell) -> str:
    return cell.loss or ("" if cell.tokens is None else f"{cell.tokens:,}")


def _fill(cell: Cell) -> QColor:
    if cell.loss or cell.is_winner:
        return QColor(colours().bad_fill if cell.loss else colours().good_fill)
    fill = QColor(colours().series[4])
    fill.setAlphaF(0.55 * min(1, math.log2(max(1, cell.dearness)) / _DEAREST))
    return fill


class _Delegate(CellDelegate):
    def __init__(self, table: "GridTable") -> None:
        super().__init__(table)
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        if not (cell := self._table.cell_at(index)):
            super().paint(painter, option, index)
            return
        box = option.rect.adjusted(1, 1, -1, -1)
        painter.save()
        painter.fillRect(box, _fill(cell))
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(colours().a_edge), 2))
            painter.drawRect(box.adjusted(1, 1, -1, -1))
        box.adjust(0, 0, -4, 0)
        if below := _second_line(cell):
            ink = colours().bad if cell.loss else colours().text
            _write(painter, box.adjusted(0, box.height() // 2, 0, 0), below, 10, ink)
            box.setHeight(box.height() * 5 // 8)
        _write(
            painter, box, cell.text, 13, colours().good if cell.is_winner else colours().text, cell.is_winner
        )
        painter.restore()

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: _Index
    ) -> bool:
        if cell := self._table.cell_at(index):
            QToolTip.showText(event.globalPos(), tip(cell.detail), view)
            return True
        return super().helpEvent(event, view, option, index)


def _write(painter: QPainter, box: QRect, text: str, pixels: int, colour: str, bold: bool = False) -> None:
    painter.setFont(font(pixels, bold))
    painter.setPen(QColor(colour))
    shown = elide(painter.fontMetrics(), text, box.width())
    painter.drawText(box, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, shown)


class GridTable(DataTable):
    cell_chosen = Signal(int, object)  # the row, and the tokenizer's place in the list or None
    laid_out = Signal()

    def __init__(self, title: str, grid: Grid | None = None) -> None:
        self.grid: Grid | None = None
        super().__init__(title, [], sortable=False)
        self.title = title
        self.setItemDelegate(_Delegate(self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectItems)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.selectionModel().currentChanged.connect(self._current_changed)
        if grid:
            self.show_grid(grid)

    def show_grid(self, grid: Grid) -> None:
        self.grid = grid
        names = (shorten(row.name, 30) for row in grid.rows)
        width = max(map(QFontMetrics(font()).horizontalAdvance, names)) + 18
        columns = [
            Column(show_text(grid.title), lambda row: row.name, width=min(round(width), _FIRST_COLUMN))
        ]
        columns += [_column(place, name) for place, name in enumerate(grid.names)]
        self.set_columns(columns)
        self.set_items(grid.rows)
        self._lay_out()

    def cell_at(self, index: _Index) -> Cell | None:
        return self.items[index.row()].cells[index.column() - 1] if index.column() > 0 else None

    def choose_cell(self, row: int, tokenizer: int) -> None:
        assert self.grid is not None
        self.setCurrentIndex(self.model().index(row, 1 + self.grid.order.index(tokenizer)))

    @property
    def whole_height(self) -> int:
        return self.height_for(len(self.items))

    def copy(self, everything: bool = False) -> None:
        """With the losses, without which the figures mislead."""
        if self.grid:
            rows: list[GridRow] = list(self.items if everything else self.selected_items())
            lines = [(self.grid.title, *self.grid.names)]
            lines += [(row.name, *(cell.with_loss for cell in row.cells)) for row in rows]
            QGuiApplication.clipboard().setText(
                "\n".join("\t".join(as_text(show_text(each)) for each in line) for line in lines)
            )

    def save(self, path: Path) -> None:
        """Every row, however many are on screen."""
        whole = GridTable(self.title, self.grid)
        whole.setParent(self)  # without one, the garbage collector could delete it in the midst of an event
        whole.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        whole.resize(_FIRST_COLUMN + 130 * (whole.model().columnCount() - 1), 400)
        whole.grab()  # delivers the resize, which a hidden widget would not get
        whole.resize(whole.width(), whole.whole_height)
        whole.grab()
        try:
            save_image(whole, path, zoom=2)
        finally:
            whole.deleteLater()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._lay_out()

    def _lay_out(self) -> None:
        if not self.grid:
            return
        first, *others = self.source.columns
        room = max((self.width() - first.width - 12) // len(others), _LEAST_CELL) - 16
        titled = [replace(each, title=wrapped(each.tooltip, room)) for each in others]
        if titled != others:
            self.source.columns = [first, *titled]
            self.source.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, len(others))
            self._fit_columns()
        has_two_lines = any(_second_line(cell) for row in self.grid.rows for cell in row.cells)
        self.verticalHeader().setDefaultSectionSize(32 if has_two_lines else 25)
        self.laid_out.emit()

    def _current_changed(self, index: QModelIndex) -> None:
        if self.grid and index.isValid():
            self.cell_chosen.emit(
                index.row(), self.grid.order[index.column() - 1] if index.column() else None
            )


def _column(place: int, name: str) -> Column:
    return Column(name, lambda row: row.cells[place].text, "s", tooltip=name)
