"""The first tab: one sorted chart, and who wins on each part of the corpus."""

from pathlib import Path

from PySide6.QtCore import QModelIndex, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox, QScrollArea, QWidget

from tokenloupe.core import wording
from tokenloupe.core.display import shorten, show_text
from tokenloupe.corpus import parts
from tokenloupe.corpus.causes import SAMPLED
from tokenloupe.corpus.grids import PARTS_KEY, parts_grid
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.corpus.verdict import dearest_on, most_uneven
from tokenloupe.formats.data import Preview
from tokenloupe.formats.data.fields import WHOLE_LINES
from tokenloupe.gui.pages.corpus.decision_chart import DecisionChart
from tokenloupe.gui.pages.corpus.grid import GridTable
from tokenloupe.gui.pages.corpus.links import Inspect
from tokenloupe.gui.pages.corpus.why import WhyPanel
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import Label, button, column, row, tip

_WAYS = {
    parts.NOTHING: "Break down by…",
    parts.FILE: "By file",
    parts.FOLDER: "By folder",
    parts.LANGUAGE: "By language",
}


class BreakdownChoice(QComboBox):
    """`by` is None until the user chooses: the data then decides."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.by: str | None = None
        self.setAccessibleName("Break down by")
        self.setToolTip(tip("A language is read from the column of that name, or else detected"))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.activated.connect(self._choose)
        self._shown: str = parts.NOTHING
        self._offer([parts.LANGUAGE])

    def offer_for(self, preview: Preview) -> None:
        columns = [name for name in preview.fields if name not in (*preview.used, WHOLE_LINES)]
        self._offer([*[parts.FILE, parts.FOLDER] * (preview.files > 1), parts.LANGUAGE, *columns])

    def show_way(self, by: str | None) -> None:
        self._shown = by or parts.NOTHING
        if self.findData(self._shown) < 0:
            self._add(self._shown)
        self.setCurrentIndex(self.findData(self._shown))

    def _offer(self, ways: list[str]) -> None:
        self.clear()
        for way in dict.fromkeys([parts.NOTHING, *ways]):
            self._add(way)
        self.show_way(self._shown)

    def _add(self, way: str) -> None:
        self.addItem(_WAYS.get(way) or f"By column “{shorten(show_text(way), 20)}”", way)

    def _choose(self) -> None:
        self.by = self._shown = self.currentData()
        self.changed.emit()


class OverviewTab(QScrollArea):
    def __init__(self, inspect: Inspect) -> None:
        super().__init__(widgetResizable=True)
        self._comparison: CorpusComparison | None = None
        self.chart = DecisionChart(title="Tokens for the whole corpus", largest_type=17)
        self._whole = Card("Tokens for the whole corpus")
        self._whole.body.addWidget(self.chart, 1)
        self.table = GridTable("Tokens by part")
        self.table.setToolTip(tip(PARTS_KEY))
        self.table.laid_out.connect(self._fit_table)
        self.sentence = Label(role="title", wrap=True)
        self._parts = Card()
        self.why_button = button("Why?", self._toggle_why, "link", "Why a language needs its tokens")
        self._parts.body.addLayout(row((self.sentence, 1), self.why_button))
        self._parts.body.addWidget(self.table)
        self.table.cell_chosen.connect(self._explain)
        self.why = WhyPanel(inspect)
        self._why_card = Card()
        self._why_card.body.addWidget(self.why, 1)
        self._why_card.body.addWidget(Label(SAMPLED, "muted", wrap=True))
        content = QWidget()
        content.setLayout(
            row((column((self._whole, 1), self._parts, spacing=6), 3), (self._why_card, 2), spacing=6)
        )
        self.setWidget(content)

    def _fit_table(self) -> None:
        """The chart leads, so a long table scrolls instead of taking its room."""
        room = 0.46 * self.height() - self.table.height_for(0)
        rows = max(3, int(room // self.table.verticalHeader().defaultSectionSize()))
        self.table.setFixedHeight(self.table.height_for(min(rows, len(self.table.items))))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_table()

    def show_comparison(self, comparison: CorpusComparison) -> None:
        self._comparison = comparison
        self._show_why(False)
        first = comparison.results[0]
        facts = wording.count(first.documents, "document"), wording.count(first.words, "word")
        self._whole.hint.show_text(" · ".join((*facts, "fewer tokens are cheaper")))
        self.chart.title = f"Tokens for {Path(first.data).name}"
        self.chart.show_decision(comparison.decision)
        self._parts.setVisible(comparison.breakdown is not None)
        if comparison.breakdown:
            self.sentence.setText(show_text(comparison.breakdown.verdict))
            self.sentence.setVisible(bool(comparison.breakdown.verdict))
            self.table.show_grid(parts_grid(comparison))
            self.why_button.setVisible(any(part.causes for part in comparison.breakdown.parts))

    def _show_why(self, is_shown: bool) -> None:
        self._why_card.setVisible(is_shown)
        self.why_button.setText("Hide why" if is_shown else "Why?")

    def _toggle_why(self) -> None:
        """Opens on the language that differs most."""
        found = self._comparison
        self.table.setCurrentIndex(QModelIndex())
        if not self._why_card.isHidden():
            self._show_why(False)
        elif found and found.breakdown:
            part = most_uneven(found.breakdown)[0]
            self.table.choose_cell(found.breakdown.parts.index(part), dearest_on(part))

    def _explain(self, line: int, tokenizer: int | None) -> None:
        if (found := self._comparison) and found.breakdown and self.table.grid:
            part = found.breakdown.parts[line]
            self._show_why(bool(part.causes))
            if part.causes:
                shown = dearest_on(part) if tokenizer is None else tokenizer
                self.why.explain_part(found.names, part, shown, self.table.grid.order)
