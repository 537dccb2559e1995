"""The page's height, shared so that no line of chips is cut, until the user drags a handle."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from tokenloupe.gui.pages.compare.lanes_card import LanesCard
from tokenloupe.gui.theme import scaled

_TEXT_HEIGHT = 88
_CHAT_HEIGHT = 130
_LANES_SHARE = 0.55  # of what the text leaves


class Panes(QSplitter):
    """The text, the lanes, and below them one card at a time."""

    def __init__(self, text: QWidget, lanes: LanesCard) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=8)
        self._text = text
        self._lanes = lanes
        self._below = QStackedWidget()
        self._is_dragged = False
        self._text_height = _TEXT_HEIGHT
        for place, widget in enumerate((text, lanes, self._below)):
            self.addWidget(widget)
            self.setStretchFactor(place, min(place, 1))
        self.splitterMoved.connect(self._dragged)

    def arrange(self, below: QWidget, is_chat: bool) -> None:
        if (earlier := self._below.currentWidget()) is not below:
            self._below.addWidget(below)
            if earlier:  # a stack is as high as the highest card in it
                self._below.removeWidget(earlier)
        self._text_height = _CHAT_HEIGHT if is_chat else _TEXT_HEIGHT
        self.share()

    def share(self) -> None:
        if self._is_dragged:
            return
        total = self.height() - 2 * self.handleWidth()
        spare = total - self._below.minimumSizeHint().height()
        least = self._text.minimumSizeHint().height()
        around, line = self._lanes.height_around_lines, self._lanes.lanes.line_height
        lines = max(2, round(((total - scaled(self._text_height)) * _LANES_SHARE - around) / line))
        lines = max(1, min(lines, (spare - least - around) // line))
        lanes = around + lines * line
        text = max(least, min(scaled(self._text_height), (total - lanes) * 2 // 5, spare - lanes))
        if (sizes := [text, lanes, total - text - lanes]) != self.sizes():
            self.setSizes(sizes)

    def _dragged(self) -> None:
        self._is_dragged = True

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.share()
