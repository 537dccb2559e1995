"""One line before and after an expansion."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from tokenloupe.core.wording import count
from tokenloupe.expansion.example import Example
from tokenloupe.gui.pages.expand.chips import Chip, Chips
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.text import Label


class ExampleView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.before, self.after = Chips(session, "Before"), Chips(session, "After")
        self._captions = Label(role="muted"), Label(role="muted")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for line, (caption, chips) in enumerate(zip(self._captions, (self.before, self.after), strict=True)):
            grid.addWidget(caption, line, 0, Qt.AlignmentFlag.AlignVCenter)
            grid.addWidget(chips, line, 1)
        grid.setColumnStretch(1, 1)

    def show_example(self, example: Example) -> None:
        self.before.show_chips(Chip(t.label, t.id, "a" if t.differs else "") for t in example.before)
        self.after.show_chips(
            Chip(t.label, None, "b") if t.is_new else Chip(t.label, t.id) for t in example.after
        )
        self._captions[0].setText(f"Before: {count(len(example.before), 'token')}")
        self._captions[1].setText(f"After: {count(len(example.after), 'token')}")
