"""A few buttons of which one is chosen."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QWidget

from tokenloupe.gui.widgets.text import button, column, row


class Switch(QWidget):
    """`choices` has a title and a tooltip for each value. The first is chosen at the start."""

    changed = Signal()

    def __init__(self, choices: Mapping[str, tuple[str, str]], vertical: bool = False) -> None:
        super().__init__()
        self.buttons = {
            value: button(title, partial(self.choose, value), "quiet", tooltip)
            for value, (title, tooltip) in choices.items()
        }
        group = QButtonGroup(self)
        for each in self.buttons.values():
            each.setCheckable(True)
            each.setProperty("listed", vertical)
            group.addButton(each)
        self.value = next(iter(choices))
        self.buttons[self.value].setChecked(True)
        self.setLayout((column if vertical else row)(*self.buttons.values(), spacing=0))

    def choose(self, value: object) -> None:
        """What is not among the choices stands for the first."""
        value = next((each for each in self.buttons if each == value), next(iter(self.buttons)))
        self.buttons[value].setChecked(True)
        if value != self.value:
            self.value = value
            self.changed.emit()
