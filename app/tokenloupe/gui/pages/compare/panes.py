"""The page's height, shared by what the text and its chips need, until the user drags a handle."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QWidget

from tokenloupe.gui.pages.compare.lanes_card import LanesCard
from tokenloupe.gui.pages.compare.text_card import TextCard

_TEXT_SHARE = 0.22  # at most
_BELOW_SHARE = 0.3  # at least, for a card that the user has asked for


class Panes(QSplitter):
    """The text, the lanes, and below them one card or none. The rows give way to a long text."""

    def __init__(self, text: TextCard, lanes: LanesCard, rows: QWidget) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=8)
        self._text = text
        self._lanes = lanes
        self._rows = rows
        self._card: QWidget | None = rows
        self._below = QStackedWidget()
        self._below.addWidget(rows)
        self._is_dragged = False
        self._is_typed_in = False
        for place, widget in enumerate((text, lanes, self._below)):
            self.addWidget(widget)
            self.setStretchFactor(place, min(place, 1))
        self.splitterMoved.connect(self._dragged)
        later = QTimer(self, singleShot=True)  # the lanes are laid out in the middle of a resize
        later.timeout.connect(self.share)
        lanes.lanes.laid_out.connect(later.start)
        lanes.rows_button.toggled.connect(self.share)

    def arrange(self, below: QWidget | None, is_typed_in: bool) -> None:
        """A card that is typed in keeps its place, whatever that does to the lanes."""
        self._is_typed_in = is_typed_in
        if below and (earlier := self._below.currentWidget()) and earlier is not below:
            self._below.addWidget(below)
            self._below.removeWidget(earlier)  # a stack is as high as the highest card in it
        self._card = below
        self.share()

    def share(self) -> None:
        total = self.height() - 2 * self.handleWidth()
        text = self._text_height(total)
        has_rows = self._card is self._rows
        least = self._card.minimumSizeHint().height() if self._card else 0
        is_long = self._lanes.height_around_lines + self._lanes.lanes.content_height > total - text - least
        can_fold = has_rows and is_long and not self._is_dragged
        self._lanes.rows_button.setVisible(can_fold)
        is_folded = self._card is None or (can_fold and not self._lanes.rows_button.isChecked())
        self._below.setVisible(not is_folded)
        if self._is_dragged:
            return
        if is_folded:
            sizes = [text, total + self.handleWidth() - text, 0]
        else:
            if is_long or not has_rows:
                least = max(least, round(total * _BELOW_SHARE))
            room = total - text - least
            lanes = room if self._is_typed_in else self._lanes_height(room)
            sizes = [text, lanes, total - text - lanes]
        if sizes != self.sizes():
            self.setSizes(sizes)

    def _text_height(self, total: int) -> int:
        around = self._text.height_around_lines
        line = self._text.editor.fontMetrics().lineSpacing()
        lines = self._text.lines_of_text(max(1, int(total * _TEXT_SHARE - around) // line))
        return max(self._text.minimumSizeHint().height(), around + lines * line + 2)

    def _lanes_height(self, room: int) -> int:
        """All of them if there is room, and else whole lines of chips."""
        around, view = self._lanes.height_around_lines, self._lanes.lanes
        if around + view.content_height <= room:
            return max(self._lanes.minimumSizeHint().height(), around + view.content_height)
        return (
            room if view.flowing else around + max(1, (room - around) // view.line_height) * view.line_height
        )

    def _dragged(self) -> None:
        self._is_dragged = True

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.share()
