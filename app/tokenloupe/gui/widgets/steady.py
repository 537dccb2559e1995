"""Keeps a label that changes with every keystroke from laying out the page around it."""

from PySide6.QtCore import QEvent, QSize
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QLabel, QWidget


class Steady(QWidget):
    """The label takes the width that it is given, and the layout hears of it only when its height changes."""

    def __init__(self, label: QLabel) -> None:
        super().__init__()
        self._label = label
        self._height: int | None = None  # what the layout knows of, at this width
        label.setParent(self)
        policy = self.sizePolicy()
        policy.setHeightForWidth(label.wordWrap())
        self.setSizePolicy(policy)

    def sizeHint(self) -> QSize:
        return self._label.sizeHint()

    def minimumSizeHint(self) -> QSize:
        return self._label.minimumSizeHint()

    def heightForWidth(self, width: int) -> int:
        return self._label.heightForWidth(width)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._label.resize(event.size())
        self._height = None

    def showEvent(self, event: QShowEvent) -> None:
        self._height = None
        self.updateGeometry()  # Qt tells a hidden widget nothing of its label's changes

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            before, self._height = self._height, self.heightForWidth(self.width())
            if before != self._height:
                self.updateGeometry()
        return super().event(event)
