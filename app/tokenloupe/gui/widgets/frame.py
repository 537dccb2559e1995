"""What happens to content when the window is too small for it."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QScrollArea, QWidget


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


class IfItFits(QWidget):
    """Gives its content whatever height is left, and hides it rather than clip it."""

    def __init__(self, content: QWidget) -> None:
        super().__init__()
        self._content = content
        content.setParent(self)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._content.resize(self.size())
        self._content.setVisible(self.height() >= self._content.minimumHeight())
