"""Which points get a label, and drawing the labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter

from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.pages.embeddings.plotting.raster import PixelFrame
from tokenloupe.gui.theme import colours, font
from tokenloupe.gui.widgets.placer import Direction, Placer

_MAX_CHARS = 22
_ALL_UP_TO = 250  # with so few points in view, each is offered a label
_CELL = 130, 56  # otherwise one point in each cell of this size is
_GAP = 5
_DIRECTIONS: tuple[Direction, ...] = ("right", "left", "above", "below")


@dataclass(frozen=True)
class PlacedLabel:
    text: str
    box: QRectF
    colour: str
    fill: str | None
    anchor: tuple[float, float] | None  # a dot for a point that has no mark of its own


def label_font() -> QFont:
    return font(11, mono=True)


def candidates(x: np.ndarray, y: np.ndarray, ranks: np.ndarray, frame: PixelFrame) -> np.ndarray:
    """Positions in `x` of the points to offer a label, best first."""
    chosen = np.arange(len(x))
    if len(x) > _ALL_UP_TO:
        # The grid is fixed to the data, so that panning does not reshuffle the labels.
        width, height = _CELL
        across = ((x + frame.left * frame.x_scale % width) / width).astype(np.intp)
        down = ((y + -frame.top * frame.y_scale % height) / height).astype(np.intp)
        cells = down * (frame.width // width + 3) + across
        best = np.full(cells.max() + 1, ranks.max())
        np.minimum.at(best, cells, ranks)
        chosen = np.flatnonzero(best[cells] == ranks)
    return chosen[np.argsort(ranks[chosen])]


class Labeller:
    """Collects the labels that have room."""

    def __init__(self, frame: PixelFrame) -> None:
        self._placer = Placer(frame.width, frame.height)
        self._metrics = QFontMetrics(label_font())
        self.placed: list[PlacedLabel] = []

    def reserve(self, x: float, y: float) -> None:
        """Keep labels off this point."""
        self._placer.reserve(QRect(int(x) - 4, int(y) - 4, 8, 8))

    def place(
        self, text: str, x: float, y: float, colour: str, marked: bool, fill: str | None = None
    ) -> None:
        if not marked and self._placer.is_taken(x, y):
            return
        text = isolate(shorten(text, _MAX_CHARS))
        size = self._metrics.horizontalAdvance(text) + 4, self._metrics.height()
        if box := self._placer.place(
            x, y, *size, _GAP + 2 * marked, _DIRECTIONS if marked else _DIRECTIONS[:2]
        ):
            self.reserve(x, y)
            self.placed.append(PlacedLabel(text, QRectF(box), colour, fill, None if marked else (x, y)))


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
