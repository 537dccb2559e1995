"""Choosing a model or a tokenizer: by typing it, dropping it, or from a menu."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QFocusEvent, QKeyEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QCompleter, QLineEdit, QMenu, QStyle, QStyleOptionFrame, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.errors import Choice
from tokenloupe.formats.hub.cache import cached_repositories
from tokenloupe.gui.settings import settings
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.text import button, literal, row, tip

_LEFT_BY_THE_USER = (
    Qt.FocusReason.TabFocusReason,
    Qt.FocusReason.BacktabFocusReason,
    Qt.FocusReason.MouseFocusReason,
)


class SourcePicker(QWidget):
    """What is typed counts on Enter, or when the user moves on to another control. Esc takes it back.

    `suggest` gives the menu's first entries. `for_tokenizer` also offers OpenAI's encodings.
    """

    chosen = Signal(str)  # empty when the source is cleared
    menu_opening = Signal(QMenu)  # for the owner to add entries

    def __init__(
        self,
        name: str,
        placeholder: str,
        tooltip: str = "",
        *,
        for_tokenizer: bool = False,
        suggest: Callable[[], Iterable[Choice]] = tuple,
    ) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.source = ""
        self._name = name
        self._tooltip = tooltip
        self._for_tokenizer = for_tokenizer
        self._suggest = suggest
        self.field = _Field()
        self.field.setAccessibleName(f"{name}: Hub ID, folder or file")
        self.field.setPlaceholderText(placeholder)
        self.field.returnPressed.connect(self._choose_typed)
        self.field.left.connect(self.take_typed)
        self.field.escaped.connect(self._show_again)
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.menu_button = button("▾", role="quiet", tooltip=f"{name}: browse, or choose a recent one")
        self.menu_button.setMenu(self.menu)
        self.setLayout(row((self.field, 1), self.menu_button, spacing=2))
        self._show_again()

    def choose(self, source: str) -> None:
        """As if the user had. Choosing the same source again is how it is opened anew."""
        self.source = source
        self._show_again()
        self.chosen.emit(source)

    def set_source(self, source: object) -> None:
        """Choose a saved value, unless it is the source already."""
        if (text := str(source or "")) != self.source:
            self.choose(text)

    def show_source(self, source: str) -> None:
        """Without a signal. What the user is typing stays, unless the source has changed."""
        if source != self.source or not self.field.isModified():
            self.source = source
            self._show_again()

    def take_typed(self) -> None:
        if self.field.isModified() and self.field.text() != self.source:
            self._choose_typed()

    def _choose_typed(self) -> None:
        self.choose(_unquoted(self.field.text()))

    def _show_again(self) -> None:
        self.field.setText(self.source)
        self.field.setToolTip(tip("\n".join(filter(None, (self.source, self._tooltip)))))

    def _fill_menu(self) -> None:
        from tokenloupe.formats.tokenizers import ENCODING_NAMES

        for submenu in self.menu.findChildren(QMenu):
            submenu.deleteLater()
        self.menu.clear()
        for choice in self._suggest():
            self.menu.addAction(literal(show_text(choice.label)), partial(self.choose, choice.source))
        self.menu.addSeparator()
        self.menu.addAction("Open a folder…", partial(self._browse, folder=True))
        self.menu.addAction("Open a file…", partial(self._browse, folder=False))
        self._add_submenu("Recent", settings().recent_sources)
        self._add_submenu("Already downloaded", cached_repositories())
        if self._for_tokenizer:
            self._add_submenu("OpenAI encodings", list(ENCODING_NAMES))
        self.menu.addSeparator()
        self.menu_opening.emit(self.menu)
        if self.source:
            self.menu.addAction("Clear", partial(self.choose, ""))

    def _add_submenu(self, title: str, sources: Sequence[str]) -> None:
        submenu = self.menu.addMenu(title)
        submenu.setEnabled(bool(sources))
        for source in sources:
            submenu.addAction(literal(show_text(source)), partial(self.choose, source))

    def _browse(self, folder: bool) -> None:
        if path := files.ask_folder(self, self._name) if folder else files.ask_open_file(self, self._name):
            self.choose(str(path))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasUrls() or event.mimeData().hasText())

    def dropEvent(self, event: QDropEvent) -> None:
        self.choose(str(files.dropped_path(event.mimeData()) or _unquoted(event.mimeData().text())))
        event.accept()


def _unquoted(text: str) -> str:
    """File managers and shells put quotes around a path that is copied."""
    return text.strip().strip("\"'")


class _Field(QLineEdit):
    left = Signal()  # for another control; not for a menu or another program
    escaped = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(False)
        self.textEdited.connect(self._offer_completions)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() in _LEFT_BY_THE_USER:
            self.left.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.isModified():
            self.escaped.emit()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Out of focus, a long path shows its end, which says more than its start."""
        option = QStyleOptionFrame()
        self.initStyleOption(option)
        room = self.style().subElementRect(QStyle.SubElement.SE_LineEditContents, option, self)
        room.adjust(2, 0, -2, 0)
        shown = self.fontMetrics().elidedText(
            show_text(self.text()), Qt.TextElideMode.ElideLeft, room.width()
        )
        if self.hasFocus() or shown == self.text():
            super().paintEvent(event)
            return
        with QPainter(self) as painter:
            self.style().drawPrimitive(QStyle.PrimitiveElement.PE_PanelLineEdit, option, painter, self)
            painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, shown)

    def _offer_completions(self) -> None:
        if self.completer() is None:
            known = QStringListModel(
                list(dict.fromkeys([*settings().recent_sources, *cached_repositories()])), self
            )
            completer = QCompleter(known, self)
            completer.setFilterMode(Qt.MatchFlag.MatchContains)
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            self.setCompleter(completer)
