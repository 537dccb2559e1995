"""The rounded panels that pages are made of."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QFrame, QWidget

from tokenloupe.gui.widgets.files import view_menu
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, literal, row, set_tone

Action = tuple[str, Callable[[], object]]


class Card(QFrame):
    """Add content to `body`, and controls to `header`, where they sit on the right."""

    def __init__(self, title: str = "", hint: str = "") -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.setAccessibleName(title)
        self.body = column(spacing=6)
        self.body.setContentsMargins(14, 10, 14, 10)
        self.setLayout(self.body)
        if title:
            self.title = Label(title, "title")
            self.hint = ElidedLabel(hint, "muted", tooltip=hint)
            self.header = row(self.title, (self.hint, 1))
            self.body.addLayout(self.header)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        view_menu(self).popup(event.globalPos())


class _NextStep:
    """A button whose text and effect change with the message beside it."""

    def __init__(self, role: str) -> None:
        self._action: Action | None = None
        self.button = button("", self._take, role)
        self.button.hide()

    def offer(self, action: Action | None) -> None:
        self._action = action
        self.button.setText(literal(action[0]) if action else "")
        self.button.setVisible(action is not None)

    def _take(self) -> None:
        if self._action:
            self._action[1]()


class VerdictBar(Card):
    """The one sentence at the top of a page."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Verdict")
        self.label = Label("", "verdict", wrap=True)
        self._next_step = _NextStep("link")
        self.action_button = self._next_step.button
        self.body.setContentsMargins(14, 8, 10, 8)
        self.line = row((self.label, 1), self.action_button, spacing=4)
        self.body.addLayout(self.line)

    def say(self, sentence: str, tone: str = "", action: Action | None = None) -> None:
        """Tones: good, warning, bad, info or "" for a plain fact."""
        self.label.setText(sentence)
        set_tone(self, tone)
        self._next_step.offer(action)


class EmptyState(QWidget):
    """Stands in for content: what is happening, and the next step."""

    def __init__(self, message: str = "", action: Action | None = None) -> None:
        super().__init__()
        self.label = Label(role="muted", wrap=True)
        self.label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._next_step = _NextStep("")
        self.action_button = self._next_step.button
        self.setLayout(column(None, self.label, row(None, self.action_button, None), None))
        self.say(message, action)

    def say(self, message: str, action: Action | None = None) -> None:
        self.label.setText(message)
        self._next_step.offer(action)
