"""What the models read: the session's text, a conversation, or a row of training data."""

from typing import Any

from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QPlainTextEdit, QSpinBox, QWidget

from tokenloupe.behaviour.inputs import Input, SampleAt, as_lines
from tokenloupe.behaviour.symptoms import EXAMPLE_CHAT
from tokenloupe.conversation.settings import LOSSES
from tokenloupe.core.chat import Chat
from tokenloupe.formats.data.chats import parse_chat
from tokenloupe.gui.pages.compare.editor import TextEditor
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.switch import Switch
from tokenloupe.gui.widgets.text import Label, column, row, tip

_KINDS = {
    "text": ("Text", "The same text as on Compare."),
    "conversation": ("Conversation", "Messages in JSON, through the model's chat template."),
    "sample": ("Training sample", "A row of your data, as the trainer prepares it."),
}
_PAUSE_MS = 700  # in typing, before the models run
_MOST_ROWS = 2_000_000_000


class Inputs(Card):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("What the models read")
        self._session = session
        self.kind = Switch(_KINDS, vertical=True)
        self.editor = TextEditor()
        self.editor.setPlaceholderText("Type or paste a text.")
        self.editor.setAccessibleName("Text to score")
        self.editor.show_text(session.text)
        self.special_tokens = QCheckBox("Special tokens")
        self.special_tokens.setToolTip(tip("Add BOS and the like, as the tokenizer does for the model."))
        self.special_tokens.setChecked(True)
        self.conversation = QPlainTextEdit(as_lines(EXAMPLE_CHAT))
        self.conversation.setAccessibleName("Conversation, in JSON")
        self.conversation.setTabChangesFocus(True)
        self.conversation.setAcceptDrops(False)
        self.data = DataPicker()
        self.number = QSpinBox(minimum=1, maximum=_MOST_ROWS)
        self.number.setKeyboardTracking(False)
        self.number.setAccessibleName("Sample")
        self.loss = QComboBox()
        self.loss.setAccessibleName("Loss")
        self.loss.addItem("Loss as in the run", None)
        for loss, words in LOSSES.items():
            self.loss.addItem(f"Loss {words}", loss)
        self._panes = {name: QWidget() for name in _KINDS}
        self._panes["text"].setLayout(row((self.editor, 1), column(self.special_tokens, None)))
        self._panes["conversation"].setLayout(row(self.conversation))
        choices = row(Label("Sample", "muted"), self.number, self.loss, None)
        self._panes["sample"].setLayout(column(self.data, choices, None, spacing=6))
        self.body.setContentsMargins(8, 7, 14, 7)
        self.body.addLayout(row(column(self.kind, None), *((pane, 1) for pane in self._panes.values())))

        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self.changed)
        self.editor.edited.connect(self._typed)
        self.editor.refused.connect(session.notify)
        self.conversation.textChanged.connect(self._pause.start)
        session.text_changed.connect(self._follow_session)
        self.kind.changed.connect(self._show_pane)
        self.data.changed.connect(lambda: self.number.setValue(1))
        for signal in (
            self.kind.changed,
            self.special_tokens.toggled,
            self.data.changed,
            self.number.valueChanged,
            self.loss.currentIndexChanged,
        ):
            signal.connect(self.changed)
        theme().changed.connect(self._show_pane)
        self._show_pane()

    def given(self) -> Input | None:
        """None while there is nothing to read. `InputError` if the conversation is not one."""
        if self.kind.value == "conversation":
            return parse_chat(self.conversation.toPlainText())
        return self.sample() if self.kind.value == "sample" else self._session.text or None

    def sample(self) -> SampleAt | None:
        data = self.data.source()
        return SampleAt(data, self.number.value() - 1, self.loss.currentData()) if data else None

    def give(self, given: Input) -> None:
        """Without a signal."""
        with QSignalBlocker(self):
            if isinstance(given, str):
                self._session.set_text(given)
            elif isinstance(given, Chat):
                self.conversation.setPlainText(as_lines(given))
            else:
                self.data.set_source(given.data)
                self.number.setValue(given.place + 1)
                self.loss.setCurrentIndex(max(0, self.loss.findData(given.loss)))
            self.kind.choose({str: "text", Chat: "conversation", SampleAt: "sample"}[type(given)])
            self._pause.stop()

    def _typed(self, text: str) -> None:
        self._session.set_text(text)
        self._pause.start()

    def _follow_session(self) -> None:
        if self._session.text != self.editor.text:
            self.editor.show_text(self._session.text)
            self.changed.emit()

    def _show_pane(self) -> None:
        for name, pane in self._panes.items():
            pane.setVisible(name == self.kind.value)
        for editor in (self.editor, self.conversation):
            editor.setFixedHeight(66)

    def save_state(self) -> dict[str, Any]:
        return {
            "input": self.kind.value,
            "special_tokens": self.special_tokens.isChecked(),
            "conversation": self.conversation.toPlainText(),
            "data": self.data.save_state(),
            "sample": self.number.value(),
            "loss": self.loss.currentData(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Without a signal."""
        with QSignalBlocker(self):
            self.kind.choose(state.get("input"))
            self.special_tokens.setChecked(bool(state.get("special_tokens", True)))
            self.conversation.setPlainText(state.get("conversation", as_lines(EXAMPLE_CHAT)))
            self._pause.stop()
            self.data.restore_state(state.get("data", {}))
            self.number.setValue(max(1, min(state.get("sample", 1), _MOST_ROWS)))
            self.loss.setCurrentIndex(max(0, self.loss.findData(state.get("loss"))))
