"""A table of words in which the word leads to Compare, and each token to the side panel."""

from collections.abc import Iterator, Sequence
from functools import partial

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter
from PySide6.QtWidgets import QMenu, QStyleOptionViewItem

from tokenloupe.corpus.results import Split
from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets.chip import Chip, paint_chip
from tokenloupe.gui.widgets.table import CellDelegate, DataTable
from tokenloupe.gui.widgets.text import literal


def token_boxes(split: Split, cell: QRect) -> Iterator[tuple[QRect, int]]:
    """Where each token that fits in the cell is drawn, with its place in the split."""
    x = cell.left() + 6
    for place, label in enumerate(split.labels):
        width = Chip(label).width
        if x + width > cell.right() - (10 if place < len(split.labels) - 1 else 0):
            return
        yield QRect(x, cell.top() + 2, width, cell.height() - 4), place
        x += width + 2


class _SplitDelegate(CellDelegate):
    def __init__(self, table: "LinkTable") -> None:
        super().__init__(table)
        self._table = table

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        tokenizer = self._table.split_columns.get(index.column())
        if tokenizer is None:
            super().paint(painter, option, index)
            return
        split, cell = self._table.items[index.row()].splits[tokenizer], option.rect
        painter.save()
        boxes = list(token_boxes(split, cell))
        for box, place in boxes:
            paint_chip(painter, QRectF(box), Chip(split.labels[place]))
        if len(boxes) < len(split.ids):
            painter.setPen(QColor(colours().muted))
            left = boxes[-1][0].right() + 3 if boxes else cell.left() + 6
            painter.drawText(QRect(left, cell.top(), 12, cell.height()), Qt.AlignmentFlag.AlignVCenter, "…")
        painter.restore()


class LinkTable(DataTable):
    """A plain click in `link_column` activates the row; with Ctrl or Shift, or elsewhere, it only selects."""

    token_chosen = Signal(int, int, str)  # the tokenizer's place, the ID and the label

    def __init__(self, name: str, link_column: int) -> None:
        super().__init__(name, [])
        self._link_column = link_column
        self.split_columns: dict[int, int] = {}  # from a column to the tokenizer whose split it shows
        self.names: Sequence[str] = ()
        self.setItemDelegate(_SplitDelegate(self))
        self.setMouseTracking(True)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        is_link = self._is_on_link(event) or self._token_under(event)
        self.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor
        )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        selected = self.selected_items()
        if event.button() != Qt.MouseButton.LeftButton or event.modifiers() or len(selected) != 1:
            return
        if token := self._token_under(event):
            self.token_chosen.emit(*token)
        elif self._is_on_link(event):
            self.item_activated.emit(selected[0])

    def fill_menu(self, menu: QMenu) -> None:
        for item in self.selected_items()[:1]:
            menu.addAction("Open on Compare", partial(self.item_activated.emit, item))
            for tokenizer in self.split_columns.values():
                split, tokens = (
                    item.splits[tokenizer],
                    menu.addMenu(literal(f"Inspect a token of {self.names[tokenizer]}")),
                )
                for token in zip(split.ids, split.labels, strict=True):
                    tokens.addAction(literal(token[1]), partial(self.token_chosen.emit, tokenizer, *token))
        super().fill_menu(menu)

    def _is_on_link(self, event: QMouseEvent) -> bool:
        return self.indexAt(event.position().toPoint()).column() == self._link_column

    def _token_under(self, event: QMouseEvent) -> tuple[int, int, str] | None:
        point = event.position().toPoint()
        index = self.indexAt(point)
        if (tokenizer := self.split_columns.get(index.column())) is not None:
            split = self.items[index.row()].splits[tokenizer]
            for box, place in token_boxes(split, self.visualRect(index)):
                if box.contains(point):
                    return tokenizer, split.ids[place], split.labels[place]
        return None
