"""Choosing and placing labels so that none overlaps another."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.pages.embeddings.plotting.raster import Frame
from tokenloupe.gui.theme import colours, font, scaled

_MAX_CHARS = 22
_ALL_UP_TO = 250  # with so few points in view, each is offered a label
_CELL = 130, 56  # otherwise one point in each cell of this size is
_GAP = 5


@dataclass(frozen=True)
class PlacedLabel:
    text: str
    box: QRectF
    colour: str
    fill: str | None
    anchor: tuple[float, float] | None  # a dot for a point that has no mark of its own


def label_font() -> QFont:
    return font(11, mono=True)


def candidates(x: np.ndarray, y: np.ndarray, ranks: np.ndarray, frame: Frame) -> np.ndarray:
    """Positions in `x` of the points to offer a label, best first."""
    chosen = np.arange(len(x))
    if len(x) > _ALL_UP_TO:
        # The grid is fixed to the data, so that panning does not reshuffle the labels.
        width, height = scaled(_CELL[0]), scaled(_CELL[1])
        across = ((x + frame.left * frame.x_scale % width) / width).astype(np.intp)
        down = ((y + -frame.top * frame.y_scale % height) / height).astype(np.intp)
        cells = down * (frame.width // width + 3) + across
        best = np.full(cells.max() + 1, ranks.max())
        np.minimum.at(best, cells, ranks)
        chosen = np.flatnonzero(best[cells] == ranks)
    return chosen[np.argsort(ranks[chosen])]


class Placer:
    """Gives each label the first free side of its point, or no place."""

    def __init__(self, frame: Frame) -> None:
        self._taken = np.zeros((frame.height, frame.width), dtype=bool)
        self._metrics = QFontMetrics(label_font())
        self.placed: list[PlacedLabel] = []

    def reserve(self, x: float, y: float) -> None:
        self._taken[max(0, int(y) - 4) : int(y) + 4, max(0, int(x) - 4) : int(x) + 4] = True

    def place(
        self, text: str, x: float, y: float, colour: str, marked: bool, fill: str | None = None
    ) -> None:
        text = isolate(shorten(text, _MAX_CHARS))
        width, height = self._metrics.horizontalAdvance(text) + 4, self._metrics.height()
        gap, (rows, columns) = _GAP + 2 * marked, self._taken.shape
        if not marked and self._taken[int(y), int(x)]:
            return
        corners: list[tuple[float, float]] = [(gap, -height / 2), (-gap - width, -height / 2)]
        corners += [(-width / 2, -gap - height), (-width / 2, gap)] if marked else []
        for dx, dy in corners:
            left, top = int(x + dx), int(y + dy)
            if left < 0 or top < 0 or left + width > columns or top + height > rows:
                continue
            area = self._taken[top : top + height, left : left + width]
            if not area.any():
                area[:] = True
                self.reserve(x, y)
                box = QRectF(left, top, width, height)
                self.placed.append(PlacedLabel(text, box, colour, fill, None if marked else (x, y)))
                return


def draw_labels(painter: QPainter, labels: Iterable[PlacedLabel], visible: QRectF) -> None:
    backing = QColor(colours().card)
    backing.setAlpha(205)
    centred = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextForceLeftToRight.value
    painter.setFont(label_font())
    for label in labels:
        if label.box.intersects(visible):
            colour = QColor(label.colour)
            painter.fillRect(label.box, QColor(label.fill) if label.fill else backing)
            if label.anchor:
                painter.fillRect(QRectF(int(label.anchor[0]) - 1, int(label.anchor[1]) - 1, 3, 3), colour)
            painter.setPen(colour)
            painter.drawText(label.box, centred, label.text)
