"""A new token in the middle of its nearest tokens. The nearer one is, the shorter its spoke."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QPushButton, QWidget

from tokenloupe.core.display import defuse, isolate
from tokenloupe.expansion.preview import NEIGHBOURS, Neighbour
from tokenloupe.gui.theme import colours, font, scaled, theme
from tokenloupe.gui.widgets.text import button, literal, tip

_LINES = (-0.45, 0.45, 0.9, -0.9, 0.0)  # heights of the places on each side, as they are filled


class NeighbourStar(QWidget):
    row_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Its nearest tokens")
        self.setMinimumSize(scaled(300), scaled(130))
        self.label = ""
        self.neighbours: Sequence[Neighbour] = ()
        self._dots: list[QPointF] = []
        self.links: list[QPushButton] = [button("", partial(self._choose, at)) for at in range(NEIGHBOURS)]
        for link in self.links:
            link.setParent(self)
        theme().changed.connect(self._arrange)
        self._arrange()

    def show_neighbours(self, label: str, neighbours: Sequence[Neighbour]) -> None:
        self.label, self.neighbours = label, neighbours
        self._arrange()

    def _choose(self, at: int) -> None:
        self.row_chosen.emit(self.neighbours[at].id)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _centre(self) -> tuple[QRectF, str]:
        metrics = QFontMetrics(font(14, bold=True, mono=True))
        text = metrics.elidedText(defuse(self.label), Qt.TextElideMode.ElideRight, self.width() // 3)
        box = QRectF(0, 0, metrics.horizontalAdvance(text) + scaled(16), scaled(30))
        box.moveCenter(QRectF(self.rect()).center())
        return box, text

    def _arrange(self) -> None:
        centre, face, height = self._centre()[0], font(13, mono=True), scaled(22)
        cosines = [neighbour.cosine for neighbour in self.neighbours] or [0]
        half, self._dots = self.width() / 2, []
        for at, link in enumerate(self.links):
            link.setVisible(at < len(self.neighbours))
        for at, (link, neighbour) in enumerate(zip(self.links, self.neighbours, strict=False)):
            side, line = (1, -1)[at % 2], _LINES[at // 2]
            far = (max(cosines) - neighbour.cosine) / max(max(cosines) - min(cosines), 1e-6)
            nearest = scaled(22) if line else centre.width() / 2 + scaled(12)
            wanted = QFontMetrics(face).horizontalAdvance(neighbour.label) + scaled(12)
            reach = max(nearest, min(half * (0.24 + 0.22 * far), half - wanted - scaled(6)))
            width = int(min(wanted, half - reach - scaled(6)))
            dot = QPointF(half + side * reach, (self.height() + line * (self.height() - height)) / 2)
            self._dots.append(dot)
            text = QFontMetrics(face).elidedText(
                neighbour.label, Qt.TextElideMode.ElideRight, width - scaled(6)
            )
            link.setText(literal(isolate(text)))
            link.setToolTip(
                tip(f"{neighbour.label}: ID {neighbour.id}, centred cosine {neighbour.cosine:.2f}")
            )
            link.setStyleSheet(
                "QPushButton { background: transparent; border-color: transparent; padding: 0; }"
                + _focus_style()
            )
            link.setFont(face)
            left = dot.x() + scaled(5) if side > 0 else dot.x() - scaled(5) - width
            link.setGeometry(int(left), int(dot.y() - height / 2), width, height)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.label:
            return
        scheme, (box, text) = colours(), self._centre()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(QColor(scheme.muted))
            for dot in self._dots:
                painter.setPen(QPen(QColor(scheme.border), 1.2))
                painter.drawLine(box.center(), dot)
                painter.setPen(Qt.PenStyle.NoPen)
                painter.drawEllipse(dot, scaled(3.5), scaled(3.5))
            painter.setPen(QColor(scheme.b_edge))
            painter.setBrush(QColor(scheme.b_fill))
            painter.drawRoundedRect(box, 6, 6)
            painter.setPen(QColor(scheme.text))
            painter.setFont(font(14, bold=True, mono=True))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, isolate(text))


def _focus_style() -> str:
    return f"QPushButton:focus {{ border-color: {colours().a_edge}; }}"
