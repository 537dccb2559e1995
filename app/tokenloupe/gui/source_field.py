"""The line in which a source is typed."""

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QCompleter, QLineEdit

from tokenloupe.core.display import show_text
from tokenloupe.formats.hub.cache import cached_repositories
from tokenloupe.gui.settings import recent_sources
from tokenloupe.gui.widgets.text import tip


class SourceField(QLineEdit):
    """Completes what is typed from recent and downloaded sources."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setProperty("role", "source")
        self.setAccessibleName(f"{title}: Hub ID, folder or file")
        self.setPlaceholderText(f"{title}: Hub ID, folder or file")
        self.setAcceptDrops(False)
        self._source = ""
        self.textEdited.connect(self._offer_completions)
        self.editingFinished.connect(self._show_again)

    def show_source(self, source: str) -> None:
        if source != self._source or not self.isModified():
            self._source = source
            self._show_again()

    def _show_again(self) -> None:
        self.setText(self._source)
        self.setToolTip(tip(self._source))

    def paintEvent(self, event: QPaintEvent) -> None:
        # The end of a long path says more than its start.
        shown = self.fontMetrics().elidedText(
            show_text(self.text()), Qt.TextElideMode.ElideLeft, self.width() - 6
        )
        if self.hasFocus() or shown == self.text():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            painter.drawText(self.rect().adjusted(3, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, shown)

    def _offer_completions(self) -> None:
        if self.completer() is None:
            known = QStringListModel(list(dict.fromkeys([*recent_sources(), *cached_repositories()])), self)
            completer = QCompleter(known, self)
            completer.setFilterMode(Qt.MatchFlag.MatchContains)
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            self.setCompleter(completer)
