"""One row in the side panel: its values as a barcode, and its neighbours as bars."""

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QWidget

from tokenloupe.compare.inspection import RowView
from tokenloupe.core.display import isolate
from tokenloupe.core.neighbours import Metric
from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets.barcode import Barcode
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone

METRIC_MEANINGS = {
    "cosine": "How nearly two rows point the same way: 1 is the same direction, 0 is unrelated.",
    "dot": "The dot product: direction and length together, as the output head scores tokens.",
    "euclidean": "The straight-line distance between two rows; smaller is nearer.",
}
_SIGNS = {"right": "✓ ", "wrong": "✕ ", "out-of-range": "✕ ", "unknown": "? "}


class _Bars(QStyledItemDelegate):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.lengths: list[float] = []
        self.side = ""

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        cell = QRectF(option.rect)
        bar = QRectF(cell.x(), cell.center().y() - 5, cell.width() * self.lengths[index.row()], 10)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colours().fill(self.side) if self.side else colours().border))
        painter.drawRoundedRect(bar, 3, 3)
        painter.restore()


class RowSection(QWidget):
    walked = Signal(int)  # the neighbour that was clicked

    def __init__(self) -> None:
        super().__init__()
        self.view: RowView | None = None
        self.heading = ElidedLabel(role="mono")
        self._norm = Label(role="muted", tooltip="The row's length as a vector.")
        self.barcode = Barcode("The row's values")
        self.table = DataTable("Nearest rows", [], sortable=False)
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self._bars = _Bars(self.table)
        self.table.setItemDelegateForColumn(1, self._bars)
        self.table.clicked.connect(lambda index: self.walked.emit(self.table.items[index.row()].id))
        self.table.item_activated.connect(lambda neighbour: self.walked.emit(neighbour.id))
        self.setLayout(column(row((self.heading, 1), self._norm), self.barcode, self.table, spacing=4))

    def show_row(self, view: RowView, metric: Metric, count: int) -> None:
        self.view = view
        owner = f"{view.side.upper()}  " if view.side else ""
        noun = "ID" if view.values is None else "row"
        self.heading.show_text(
            f"{owner}{noun} {view.id}  {_SIGNS.get(view.verdict or '', '')}{isolate(view.label)}"
        )
        set_tone(self.heading, view.side or "")
        self._norm.setText("" if view.norm is None else f"norm {view.norm:.2f}")
        self.barcode.show_values(np.empty(0) if view.values is None else view.values)
        scores = np.array([neighbour.score for neighbour in view.neighbours[:count]])
        full = 1 if metric == "cosine" else np.abs(scores).max(initial=1e-30)
        self._bars.lengths = np.clip(scores / full, 0, 1).tolist()
        self._bars.side = view.side or ""
        self.table.set_columns(
            [
                Column("Nearest rows", lambda near: near.label, mono=True, tooltip="Click one to walk on."),
                Column("", lambda near: "", width=64),
                Column(
                    "distance" if metric == "euclidean" else metric,
                    lambda near: near.score,
                    ".2f" if full < 1000 else ".0f",
                    72,
                    METRIC_MEANINGS[metric],
                    mono=True,
                    colour=lambda near: "muted",
                ),
            ]
        )
        self.table.set_items(view.neighbours[:count])
        header = self.table.horizontalHeader().sizeHint().height()
        self.table.setFixedHeight(header + len(scores) * self.table.verticalHeader().defaultSectionSize())
        self.barcode.setVisible(view.values is not None)
        self.table.setVisible(bool(view.neighbours))
