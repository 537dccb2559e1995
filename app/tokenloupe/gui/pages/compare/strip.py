"""Where the text's IDs land along the whole matrix."""

from functools import lru_cache

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from tokenloupe.core.wording import count
from tokenloupe.gui.pages.compare.shown import Mark, Shown
from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets.text import tip
from tokenloupe.sources import Side

_SMALLEST_ZONE = 5  # pixels: 27 padding rows of 50,304 would otherwise be invisible


@lru_cache(maxsize=4)
def _zone_edges(edges: tuple[int, ...], width: int) -> np.ndarray:
    spans = np.diff(edges)
    widths = np.where(spans > 0, np.maximum(spans / edges[-1] * width, _SMALLEST_ZONE), 0)
    return np.append(0, np.cumsum(widths)) * (width - 2) / widths.sum()


class RowStrip(QWidget):
    chosen = Signal(object)  # a Mark

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Rows hit")
        self.setToolTip(
            tip(
                "The whole embedding matrix, row 0 on the left: A's hits above, B's below. Hatched rows are "
                "padding, which no token was trained into; IDs in the red zone have no row at all."
            )
        )
        self.setMinimumHeight(30)
        self._shown: Shown | None = None
        self._hits: dict[Side, np.ndarray] = {}
        self._selected: Mark | None = None
        self.named = self.rows = self.end = 1  # where padding, IDs without a row, and the strip end

    def show_comparison(self, shown: Shown | None, sizes: dict[Side, int]) -> str:
        """`sizes` are the vocabularies'. Returns what is worth saying about the far end."""
        assessment = shown.columns.comparison.assessment if shown else None
        self._shown = shown
        self._selected = None
        lanes = shown.lanes if shown else {}
        self._hits = {side: lane.distinct_ids[lane.distinct_ids >= 0] for side, lane in lanes.items()}
        longest = max([1, *sizes.values(), *(int(ids[-1]) + 1 for ids in self._hits.values() if len(ids))])
        self.named = assessment.labelled_rows if assessment else longest
        self.rows = assessment.rows if assessment else longest
        self.end = max(longest, self.rows)
        self.update()
        notes = [count(self.rows - self.named, "padding row")] if self.rows > self.named else []
        past = {side: size - self.rows for side, size in sizes.items() if size > self.rows}
        notes += [
            f"{extra:,} of {side.upper()}'s IDs {'lies' if extra == 1 else 'lie'} past the last row"
            for side, extra in past.items()
        ]
        return " · ".join(notes)

    def set_selected(self, mark: Mark | None) -> None:
        self._selected = mark
        self.update()

    def _x(self, ids: np.ndarray | list[int]) -> np.ndarray:
        edges = (0, self.named, self.rows, self.end)
        return np.interp(ids, edges, _zone_edges(edges, self.width()))

    def _tick(self, side: Side, x: float, width: float) -> QRectF:
        half = self.height() / 2
        return QRectF(x, 0 if side == "a" else half + 1, width, half - 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        scheme, height = colours(), self.height()
        _, named, rows, end = self._x([0, self.named, self.rows, self.end]).tolist()
        with QPainter(self) as painter:
            band = QRectF(0, height * 0.3, rows, height * 0.4)
            painter.fillRect(band, QColor(scheme.same))
            painter.fillRect(
                band.adjusted(named, -3, 0, 3), QBrush(QColor(scheme.muted), Qt.BrushStyle.Dense5Pattern)
            )
            if self.end > self.rows:
                painter.fillRect(
                    QRectF(rows, band.top(), end - rows + 2, band.height()), QColor(scheme.bad_fill)
                )
                painter.fillRect(QRectF(rows, 2, 2, height - 4), QColor(scheme.bad))
            for side, ids in self._hits.items():
                inks = np.where(ids < self.rows, QColor(scheme.edge(side)).rgba(), QColor(scheme.bad).rgba())
                pixels, xs = np.zeros(self.width() + 2, dtype=np.uint32), self._x(ids).astype(int)
                pixels[xs] = pixels[xs + 1] = inks
                ticks = QImage(pixels.data, len(pixels), 1, QImage.Format.Format_ARGB32_Premultiplied)
                painter.drawImage(self._tick(side, 0, len(pixels)), ticks)
            if self._shown and self._selected and (token_id := self._shown.token(self._selected).id) >= 0:
                painter.fillRect(
                    self._tick(self._selected.side, int(self._x([token_id])[0]) - 1, 4), QColor(scheme.text)
                )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        side: Side = "a" if event.position().y() < self.height() / 2 else "b"
        if self._shown and len(ids := self._hits.get(side, np.empty(0))):
            nearest = ids[np.abs(self._x(ids) - event.position().x()).argmin()]
            self.chosen.emit(Mark(side, int((self._shown.lanes[side].encoding.ids == nearest).argmax())))
