"""The lanes, with their legend and controls."""

from PySide6.QtWidgets import QStackedWidget

from tokenloupe.gui.pages.compare.lanes_view import LanesView
from tokenloupe.gui.pages.compare.shown import Shown
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.text import button, row

_LEGEND = (
    "Filled, with an edge: A and B split this part differently.\n"
    "Underlined ID: the same split, but another ID.\n"
    "Plain: the same token and ID.\n"
    "Dashed: text that is unknown to the tokenizer, or dropped."
)
_ID_LEGEND = (
    "Filled: A and B read this ID as different tokens.\n"
    "Underlined in red: encoding the text would give other IDs here.\n"
    "Hollow: no loss, or padding.\n"
    "Dashed: no token has this ID, or the print leaves IDs out."
)


class LanesCard(Card):
    def __init__(self) -> None:
        super().__init__("Tokens")
        self.lanes = LanesView()
        self.empty = EmptyState()
        self.flow_button = button("Flowing", None, "quiet", "A and B as running text, for long documents")
        self.flow_button.setCheckable(True)
        self.flow_button.toggled.connect(self.lanes.set_flowing)
        self.rows_button = button("Rows", None, "quiet", "Make room for the rows that the model reads")
        self.rows_button.setCheckable(True)
        self.previous_button = button("‹", None, "quiet", "Previous difference (Shift+F3)")
        self.next_button = button("Next difference ›", None, "quiet", "Next difference (F3)")
        self.why_button = button("Why?", None, "link", "Follow the selected token through both pipelines")
        self.join_button = button("Make one token", None, "link", "Add the selected word to the vocabulary")
        self._differences = self.previous_button, self.next_button
        views = self.rows_button, self.flow_button
        self.header.addLayout(row(*views, *self._differences, self.why_button, self.join_button, spacing=0))
        self._stack = QStackedWidget()
        self._stack.addWidget(self.empty)
        self._stack.addWidget(self.lanes)
        self.body.setContentsMargins(14, 7, 6, 4)
        self.body.addWidget(self._stack, 1)

    @property
    def height_around_lines(self) -> int:
        margins = self.body.contentsMargins()
        inside = margins.top() + self.header.sizeHint().height() + self.body.spacing() + margins.bottom()
        return inside + 2 * self.frameWidth()

    def show_comparison(self, shown: Shown | None) -> None:
        self.lanes.show_comparison(shown)
        self._stack.setCurrentWidget(self.lanes if shown else self.empty)
        are_ids = bool(shown and shown.columns.comparison.decoded)
        self.hint.show_text(_key(shown) if shown else "", _ID_LEGEND if are_ids else _LEGEND)
        self.flow_button.setVisible(bool(shown))
        for link in (self.why_button, self.join_button):
            link.setVisible(bool(shown) and not are_ids)
        for jump in self._differences:
            jump.setVisible(bool(shown and shown.has_differences))


def _key(shown: Shown) -> str:
    if shown.columns.comparison.decoded:
        return "filled: A and B differ · red line: encodes otherwise · hollow: no loss"
    if shown.are_equal:
        return "A and B give the same tokens and IDs"
    return "filled: other split · underlined: other ID" if len(shown.lanes) == 2 else ""
