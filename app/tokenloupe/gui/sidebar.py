"""The pages, and below them the guided examples."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QButtonGroup, QFrame

from tokenloupe.gui.guide import TOUR_TITLES
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.widgets.text import Label, button, column

_TOUR_LINKS = ("Debug a broken\nfine-tune", "Compare tokenizer\nfamilies", "Expand a\nvocabulary")
_PURPOSES = (
    "One text through two tokenizers, and the rows that it hits",
    "Why a fine-tune is broken, and its repair",
    "What a model does, token by token, against its base",
    "Vocabularies, and a map of the model's rows",
    "What each tokenizer costs on your documents",
    "Add tokens to a model without damaging it",
)


class Sidebar(QFrame):
    page_chosen = Signal(str)
    tour_chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "sidebar")
        self.setAccessibleName("Pages")
        self.page_buttons = {
            name: button(name.title(), partial(self.page_chosen.emit, name), "page", purpose)
            for name, purpose in zip(PAGE_NAMES, _PURPOSES, strict=True)
        }
        self.tour_buttons = {
            title: button(text, partial(self.tour_chosen.emit, title), "tour")
            for title, text in zip(TOUR_TITLES, _TOUR_LINKS, strict=True)
        }
        self.present_button = button("Present  F11", None, "tour", "Show this page's result as slides")
        group = QButtonGroup(self)
        for link in self.page_buttons.values():
            link.setCheckable(True)
            group.addButton(link)
        brand, examples = Label("tokenloupe", "brand"), Label("Show me how to", "muted")
        brand.setContentsMargins(6, 0, 0, 14)
        examples.setIndent(7)
        layout = column(
            brand,
            *self.page_buttons.values(),
            self.present_button,
            None,
            examples,
            *self.tour_buttons.values(),
            spacing=4,
        )
        layout.setContentsMargins(7, 20, 7, 12)
        self.setLayout(layout)
        self.setFixedWidth(134)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFocus()  # or the first button would look selected from the start
