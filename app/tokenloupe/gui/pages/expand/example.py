"""One line before and after an expansion."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from tokenloupe.core.wording import count
from tokenloupe.expansion.example import Example
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.text import Label


class ExampleView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.before = ChipFlow("Before", session.show_token)
        self.after = ChipFlow("After", session.show_token)
        self._captions = Label(role="muted"), Label(role="muted")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for line, (caption, chips) in enumerate(zip(self._captions, (self.before, self.after), strict=True)):
            grid.addWidget(caption, line, 0, Qt.AlignmentFlag.AlignVCenter)
            grid.addWidget(chips, line, 1)
        grid.setColumnStretch(1, 1)

    def show_example(self, example: Example) -> None:
        self.show_chips(
            [Chip(t.label, t.id, "a" if t.differs else "") for t in example.before],
            [Chip(t.label, None if t.is_new else t.id, "b" if t.differs else "") for t in example.after],
        )

    def show_chips(self, before: list[Chip], after: list[Chip]) -> None:
        self.before.show_chips(before)
        self.after.show_chips(after)
        self._captions[0].setText(f"Before: {count(len(before), 'token')}")
        self._captions[1].setText(f"After: {count(len(after), 'token')}")
        self.setVisible(bool(before))
