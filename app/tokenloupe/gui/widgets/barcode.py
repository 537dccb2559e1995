"""A row's values as stripes of colour."""

import numpy as np
from PySide6.QtCore import QRect
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets.text import tip

EVIDENCE_SCALE = 1.5  # times a typical value. With one scale for all rows, an untrained one looks blank.
# Purple and teal stay apart for colour-blind readers, and are not the colours of A and B.
_BELOW = 150, 80, 180
_ABOVE = 20, 150, 135
_KEY = "Teal is above zero, purple below, and red is not a finite number."


def paint_barcode(painter: QPainter, box: QRect, values: np.ndarray, full: float | None) -> None:
    # Where there are more values than stripes, each stripe shows its largest.
    groups = np.array_split(values, min(len(values), max(1, box.width() // 2)))
    values = np.array([group[np.abs(group).argmax()] for group in groups])
    is_finite = np.isfinite(values)
    sizes = np.where(is_finite, np.abs(values), 0)
    full = full or np.sort(sizes)[int(0.95 * len(sizes))] or 1
    opacity = 255 * np.clip(sizes / full, 0, 1) ** 2
    pixels = np.column_stack([np.where(values[:, None] < 0, _BELOW, _ABOVE), opacity]).astype(np.uint8)
    bad = QColor(colours().bad)
    pixels[~is_finite] = bad.red(), bad.green(), bad.blue(), 255
    stripes = QImage(pixels.data, len(values), 1, QImage.Format.Format_RGBA8888)
    painter.fillRect(box, QColor(colours().window))
    painter.drawImage(box, stripes)


class Barcode(QWidget):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        self.values: np.ndarray = np.empty(0)
        self._full: float | None = None

    def show_values(self, values: np.ndarray, full: float | None = None) -> None:
        """`full` is the size that gets the whole colour. Give it to compare rows; else each sets its own."""
        self.values = values
        self._full = full
        self.setFixedHeight(20)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if len(self.values):
            with QPainter(self) as painter:
                paint_barcode(painter, self.rect(), self.values, self._full)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        at = int(event.position().x() / self.width() * len(self.values))
        if 0 <= at < len(self.values):
            text = f"Value {at} of {len(self.values)}: {self.values[at]:.4g}\n{_KEY}"
            QToolTip.showText(event.globalPosition().toPoint(), tip(text), self)
