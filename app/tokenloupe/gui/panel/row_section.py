"""One row in the side panel: its values as a barcode, and its neighbours as bars."""

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QToolTip, QWidget

from tokenloupe.compare.inspection import RowView
from tokenloupe.core.display import isolate
from tokenloupe.core.neighbours import Metric
from tokenloupe.gui.theme import colours, scaled
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone, tip

METRIC_MEANINGS = {
    "cosine": "How nearly two rows point the same way: 1 is the same direction, 0 is unrelated.",
    "dot": "The dot product: direction and length together, as the output head scores tokens.",
    "euclidean": "The straight-line distance between two rows; smaller is nearer.",
}
_BELOW, _ABOVE = (150, 80, 180), (20, 150, 135)  # purple and teal stay apart for colour-blind readers
_SIGNS = {"right": "✓ ", "wrong": "✕ ", "out-of-range": "✕ ", "unknown": "? "}


class ValuesBarcode(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("The row's values")
        self.setMouseTracking(True)
        self.values: np.ndarray = np.empty(0, dtype=np.float32)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not len(self.values):
            return
        # Where there are more values than stripes, each stripe shows its largest.
        groups = np.array_split(np.nan_to_num(self.values), min(len(self.values), max(1, self.width() // 2)))
        values = np.array([max(group.tolist(), key=abs) for group in groups])
        strength = (
            np.clip(np.abs(values) / (np.sort(np.abs(values))[int(0.95 * len(values))] or 1), 0, 1) ** 2
        )
        pixels = np.column_stack([np.where(values[:, None] < 0, _BELOW, _ABOVE), 255 * strength]).astype(
            np.uint8
        )
        with QPainter(self) as painter:
            painter.drawImage(
                self.rect(), QImage(pixels.tobytes(), len(values), 1, QImage.Format.Format_RGBA8888).copy()
            )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = int(event.position().x() / self.width() * len(self.values))
        if 0 <= at < len(self.values):
            text = (
                f"Value {at} of {len(self.values)}: {self.values[at]:.4g}\nTeal is above zero, purple below."
            )
            QToolTip.showText(event.globalPosition().toPoint(), tip(text), self)


class _Bars(QStyledItemDelegate):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.lengths: list[float] = []
        self.side = ""

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        cell = QRectF(option.rect)
        bar = QRectF(
            cell.x(), cell.center().y() - scaled(5), cell.width() * self.lengths[index.row()], scaled(10)
        )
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
        self.barcode = ValuesBarcode()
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
        self.barcode.values = np.empty(0) if view.values is None else view.values
        self.barcode.setFixedHeight(scaled(20))
        self.barcode.update()
        scores = np.array([neighbour.score for neighbour in view.neighbours[:count]])
        full = 1 if metric == "cosine" else np.abs(scores).max(initial=1e-30)
        self._bars.lengths, self._bars.side = np.clip(scores / full, 0, 1).tolist(), view.side or ""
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
