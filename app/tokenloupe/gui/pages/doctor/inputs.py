"""What Doctor may be given besides the model."""

from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QSpinBox, QWidget

from tokenloupe.checks.findings import Request
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.text import Label, button, literal, row, tip

_LONGEST = 10_000_000
BASE_HINT = "Hub ID or folder (optional)"


class SourceField(QWidget):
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


class Inputs(Card):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("What Doctor examines")
        self.base = SourceField(session, "Base", BASE_HINT, "The model that the fine-tune started from.")
        self.serving = SourceField(
            session,
            "Served with",
            "its own tokenizer",
            "The tokenizer that your server or script uses, if it is another.",
        )
        self.max_length = QSpinBox()
        self.max_length.setRange(0, _LONGEST)
        self.max_length.setSpecialValueText("not set")
        self.max_length.setKeyboardTracking(False)
        self.max_length.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.max_length.setAccessibleName("Maximum length")
        length = Label("Max length", "muted", tooltip="The number of tokens at which training cuts a sample.")
        self.data = DataPicker()
        data = Label(
            "Training data",
            "muted",
            tooltip="A sample of it is enough. Chat, prompt and completion, text or IDs.",
        )
        self.body.setContentsMargins(14, 7, 14, 7)
        self.body.addLayout(row((self.base, 1), (self.serving, 1), length, self.max_length))
        self.body.addLayout(row(data, (self.data, 1)))
        for signal in (
            self.base.changed,
            self.serving.changed,
            self.max_length.valueChanged,
            self.data.changed,
        ):
            signal.connect(self.changed)

    def request(self, model: str) -> Request:
        base, serving = self.base.source or None, self.serving.source or None
        return Request(model, base, serving, self.data.source(), self.max_length.value() or None)

    def save_state(self) -> dict[str, Any]:
        return {
            "base": self.base.source,
            "tokenizer": self.serving.source,
            "max_length": self.max_length.value(),
            "data": self.data.save_state(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.base.set_source(state.get("base"))
        self.serving.set_source(state.get("tokenizer"))
        length, data = state.get("max_length"), state.get("data")
        self.max_length.setValue(min(length, _LONGEST) if isinstance(length, int) and length > 0 else 0)
        self.data.restore_state(data if isinstance(data, dict) else {})
