"""The tab that shows how each tokenizer splits a number and an indented line."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QScrollArea

from tokenloupe.core.display import shorten, show_text
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.gui.pages.corpus.links import Inspect
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.text import Label, column, set_tone

_TITLES = ("A number: 1234567", "A line of code, indented by 8 spaces")


class HabitsTab(QScrollArea):
    def __init__(self, inspect: Inspect) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Numbers and code")
        self._inspect = inspect

    def show_comparison(self, comparison: CorpusComparison) -> None:
        grid = QGridLayout()
        grid.setHorizontalSpacing(24)
        grid.setVerticalSpacing(12)
        for place, title in enumerate(_TITLES, 1):
            grid.addWidget(Label(title, "title"), 0, place)
            grid.setColumnStretch(place, 1 + place)
        for line, (name, habits) in enumerate(zip(comparison.names, comparison.habits, strict=True), 1):
            grid.addWidget(Label(shorten(show_text(name), 28), "title"), line, 0, Qt.AlignmentFlag.AlignTop)
            for place, habit in enumerate(habits, 1):
                chips = ChipFlow(f"{habit.topic} under {name}", partial(self._chosen, line - 1))
                chips.show_chips(map(Chip, habit.labels, habit.ids))
                finding = Label(habit.finding, "muted", wrap=True)
                set_tone(finding, "bad" if "lost" in habit.finding else "")
                grid.addLayout(column(chips, finding, spacing=2), line, place)
        sheet = Card()
        sheet.body.addLayout(grid)
        sheet.body.addStretch()
        self.setWidget(sheet)

    def _chosen(self, tokenizer: int, token_id: int, _: str) -> None:
        self._inspect(tokenizer, token_id)
