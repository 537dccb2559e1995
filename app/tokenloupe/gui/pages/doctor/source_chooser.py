"""The control in which Doctor is given a further model or tokenizer."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.text import Label, button, literal, row, tip


class SourceChooser(QWidget):
    """A source that is typed, dropped, browsed for, or taken from A or B."""

    changed = Signal()

    def __init__(self, session: Session, name: str, placeholder: str, tooltip: str) -> None:
        super().__init__()
        self._session, self.source = session, ""
        self.setAcceptDrops(True)
        self.edit = QLineEdit()
        self.edit.setAccessibleName(name)
        self.edit.setPlaceholderText(placeholder)
        self.edit.setToolTip(tip(tooltip))
        self.edit.setAcceptDrops(False)
        self.edit.editingFinished.connect(lambda: self.set_source(self.edit.text()))
        self.choices: list[tuple[str, str]] = []  # further entries of the menu
        self._menu = QMenu(self)
        self._menu.aboutToShow.connect(self._fill_menu)
        more = button("▾", role="quiet", tooltip=f"Choose: {name.lower()}")
        more.setMenu(self._menu)
        self.setLayout(row(Label(name, "muted", tooltip=tooltip), (self.edit, 1), more, spacing=4))

    def set_source(self, source: object) -> None:
        text = str(source or "").strip()
        self.edit.setText(text)
        if text != self.source:
            self.source = text
            self.changed.emit()

    def _fill_menu(self) -> None:
        self._menu.clear()
        self._menu.addAction(
            "Folder…", lambda: self.set_source(files.ask_folder(self, "Choose a folder") or self.source)
        )
        self._menu.addAction(
            "File…", lambda: self.set_source(files.ask_open_file(self, "Choose a file") or self.source)
        )
        slots = [
            (f"{slot.name.upper()}: {slot.source}", slot.source)
            for slot in (self._session.a, self._session.b)
            if slot.source
        ]
        for label, source in (*slots, *self.choices, ("None", "")):
            self._menu.addAction(literal(label), partial(self.set_source, source))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if files.dropped_path(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.set_source(files.dropped_path(event.mimeData()))
        event.acceptProposedAction()
