"""A legend whose entries also pick out their points, so that colour is never the only way to find them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtWidgets import QPushButton, QWidget

from tokenloupe.core.wording import count
from tokenloupe.gui.pages.embeddings.plotting.cloud import Colour, resolve
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.text import button, row


@dataclass(frozen=True)
class Grouping:
    groups: np.ndarray  # each point's place in `names` and `palette`
    names: Sequence[str]
    palette: Sequence[Colour]


class Legend(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Legend")
        self.grouping: Grouping | None = None
        self.buttons: dict[int, QPushButton] = {}
        self._row = row(None, spacing=0)
        self.setLayout(self._row)
        theme().changed.connect(self._paint_swatches)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def show_grouping(self, grouping: Grouping) -> None:
        for old in self.buttons.values():
            self._row.removeWidget(old)
            old.hide()
            old.deleteLater()
        self.grouping = grouping
        self.buttons = {}
        for group, points in enumerate(np.bincount(grouping.groups).tolist()):
            if points:
                hint = f"{grouping.names[group]}: {count(points, 'point')}. Click to pick them out."
                self.buttons[group] = entry = button(grouping.names[group], self.changed.emit, "quiet", hint)
                entry.setCheckable(True)
                self._row.insertWidget(self._row.count() - 1, entry)
        self._paint_swatches()

    def picked(self, points: int) -> np.ndarray | None:
        """A mask of the entries that are pressed; None when none is, or the legend is of other points."""
        pressed = [group for group, entry in self.buttons.items() if entry.isChecked()]
        if not pressed or self.grouping is None or len(self.grouping.groups) != points:
            return None
        return np.isin(self.grouping.groups, pressed)

    def _paint_swatches(self) -> None:
        for group, entry in self.buttons.items():
            assert self.grouping is not None
            swatch = QPixmap(32, 32)
            swatch.fill(Qt.GlobalColor.transparent)
            with QPainter(swatch) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(resolve(self.grouping.palette[group])))
                painter.drawEllipse(4, 4, 24, 24)
            entry.setIcon(QIcon(swatch))
            entry.setIconSize(QSize(12, 12))
