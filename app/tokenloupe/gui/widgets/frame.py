"""What happens to content when the window is too small for it."""

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QScrollArea, QWidget

from tokenloupe.gui.widgets.text import Item, row


class Frame(QScrollArea):
    """Holds a page at the size of the window, and scrolls only when it cannot shrink that far."""

    # `widgetResizable` would give a page with a wrapped label its preferred height, not the window's.
    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self._content = content
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidget(content)

    def _fit(self) -> None:
        self._content.resize(self.viewport().size().expandedTo(self._content.minimumSizeHint()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()
        super().resizeEvent(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._fit()
        return super().eventFilter(watched, event)


class RowOrColumn(QWidget):
    """A row that becomes a column where it would be too wide, as it may be beside the side panel."""

    def __init__(self, *items: Item) -> None:
        super().__init__()
        self._box = row(*items)
        self._box.setSizeConstraint(QBoxLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(self._box)

    def _least_widths(self) -> list[int]:
        items = (self._box.itemAt(place) for place in range(self._box.count()))
        return [item.minimumSize().width() for item in items if item]

    def minimumSizeHint(self) -> QSize:
        return QSize(max(self._least_widths()), super().minimumSizeHint().height())

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            widths = self._least_widths()
            is_row = sum(widths) + self._box.spacing() * (len(widths) - 1) <= self.width()
            directions = QBoxLayout.Direction
            self._box.setDirection(directions.LeftToRight if is_row else directions.TopToBottom)
        return super().event(event)


class IfItFits(QWidget):
    """Gives its content whatever height is left, and hides it rather than clip it."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self._content = content
        content.setParent(self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._content.resize(self.size())
        self._content.setVisible(self.height() >= self._content.minimumHeight())
