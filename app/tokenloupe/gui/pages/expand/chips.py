"""Tokens as a wrapping row of chips. Those with a row in the model are links to the side panel."""

from collections.abc import Iterable
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import colours, font, scaled, theme
from tokenloupe.gui.widgets.text import Label, button

_MOST = 40
_GAP = 3


class Chip(NamedTuple):
    label: str
    id: int | None = None
    side: str = ""  # "a" for the pieces that are replaced, "b" for new tokens, "none" for a sign between them


class Chips(QWidget):
    def __init__(self, session: Session, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._session = session
        self.chips: list[Chip] = []
        self.widgets: list[QWidget] = []
        theme().changed.connect(self._rebuild)

    def show_chips(self, chips: Iterable[Chip]) -> None:
        self.chips = list(chips)
        self._rebuild()

    def _rebuild(self) -> None:
        for widget in self.widgets:
            widget.hide()
            widget.deleteLater()
        shown = self.chips if len(self.chips) <= _MOST else [*self.chips[:_MOST], Chip("…")]
        self.widgets = [self._make(chip) for chip in shown]
        self._arrange()

    def _make(self, chip: Chip) -> QWidget:
        text = isolate(shorten(chip.label, 40))
        widget: QWidget
        if chip.side == "none":
            (widget := Label(chip.label, "muted")).setParent(self)
            widget.show()
            return widget
        if (token_id := chip.id) is None:
            widget = Label(text, tooltip="A new token" if chip.side == "b" else "")
            widget.setAlignment(Qt.AlignmentFlag.AlignCenter)
        else:
            widget = button(text, lambda: self._session.select_row(token_id), tooltip=f"ID {token_id}")
        scheme = colours()
        edge = scheme.edge(chip.side) if chip.side else scheme.same
        weight = "bold" if chip.side == "b" else "normal"
        look = f"background: {scheme.fill(chip.side)}; border: 1px solid {edge}; border-radius: 5px"
        widget.setStyleSheet(
            f"QPushButton, QLabel {{ {look}; padding: 0 5px; font-weight: {weight}; }}"
            f"QPushButton:focus, QPushButton:hover {{ border-color: {scheme.text}; }}"
        )
        widget.setParent(self)
        widget.setFont(font(mono=True, bold=chip.side == "b"))
        widget.show()
        return widget

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        x, y, height = 0, 0, scaled(24)
        for widget in self.widgets:
            width = widget.sizeHint().width()
            if x and x + width > self.width():
                x, y = 0, y + height + _GAP
            widget.setGeometry(x, y, width, height)
            x += width + _GAP
        self.setFixedHeight(y + height)
