"""A new token in the middle of its nearest tokens. The nearer one is, the shorter its spoke."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QPushButton, QWidget

from tokenloupe.core.display import isolate
from tokenloupe.expansion.preview import NEIGHBOURS, Neighbour
from tokenloupe.gui.theme import colours, font, theme
from tokenloupe.gui.widgets.chip import Chip, paint_chip
from tokenloupe.gui.widgets.placer import Placer
from tokenloupe.gui.widgets.text import button, literal, tip

_LINES = (-0.45, 0.45, 0.9, -0.9, 0.0)  # heights of the places on each side, as they are filled


class NeighbourStar(QWidget):
    row_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Its nearest tokens")
        self.setMinimumSize(300, 144)
        self.label = ""
        self.neighbours: Sequence[Neighbour] = ()
        self._dots: list[QPointF] = []
        self.links: list[QPushButton] = [
            button("", partial(self._choose, at), "token") for at in range(NEIGHBOURS)
        ]
        for link in self.links:
            link.setParent(self)
        theme().changed.connect(self._arrange)
        self._arrange()

    def show_neighbours(self, label: str, neighbours: Sequence[Neighbour]) -> None:
        self.label = label
        self.neighbours = neighbours
        self._arrange()

    def _choose(self, at: int) -> None:
        self.row_chosen.emit(self.neighbours[at].id)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _centre(self) -> QRect:
        box = QRect(0, 0, min(Chip(self.label).width + 8, self.width() // 3), 30)
        box.moveCenter(self.rect().center())
        return box

    def _arrange(self) -> None:
        centre = self._centre()
        placer = Placer(self.width(), self.height())
        placer.reserve(centre)
        metrics = QFontMetrics(font(mono=True))
        height = 22
        half = self.width() / 2
        cosines = [neighbour.cosine for neighbour in self.neighbours] or [0]
        self._dots = []
        for link in self.links[len(self.neighbours) :]:
            link.hide()
        for at, (link, neighbour) in enumerate(zip(self.links, self.neighbours, strict=False)):
            side = (1, -1)[at % 2]
            line = _LINES[at // 2]
            far = (max(cosines) - neighbour.cosine) / max(max(cosines) - min(cosines), 1e-6)
            nearest = 22 if line else centre.width() / 2 + 12
            wanted = metrics.horizontalAdvance(neighbour.label) + 12
            reach = max(nearest, min(half * (0.24 + 0.22 * far), half - wanted - 6))
            width = int(min(wanted, half - reach - 6))
            dot = QPointF(half + side * reach, (self.height() + line * (self.height() - height)) / 2)
            self._dots.append(dot)
            text = metrics.elidedText(neighbour.label, Qt.TextElideMode.ElideRight, width - 6)
            link.setText(literal(isolate(text)))
            link.setToolTip(
                tip(f"{neighbour.label}: ID {neighbour.id}, centred cosine {neighbour.cosine:.2f}")
            )
            box = placer.place(dot.x(), dot.y(), width, height, 5, ["right" if side > 0 else "left"])
            link.setVisible(box is not None)
            link.setGeometry(box or QRect())
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.label:
            return
        box = QRectF(self._centre())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(QColor(colours().muted))
            painter.setPen(QPen(QColor(colours().border), 1.2))
            for dot in self._dots:
                painter.drawLine(box.center(), dot)
            painter.setPen(Qt.PenStyle.NoPen)
            for dot in self._dots:
                painter.drawEllipse(dot, 4, 4)
            paint_chip(painter, box, Chip(self.label, side="b"))
