"""The first tab: four charts, then every measure."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QFontMetrics, QResizeEvent
from PySide6.QtWidgets import QGridLayout, QScrollArea, QSpinBox, QWidget

from tokenloupe.core import wording
from tokenloupe.core.display import isolate, show_token
from tokenloupe.core.wording import percent
from tokenloupe.corpus.measures import MEASURES, Measure
from tokenloupe.corpus.names import letter
from tokenloupe.corpus.on_model import Score
from tokenloupe.corpus.results import CorpusComparison, CorpusResult
from tokenloupe.corpus.verdict import total_with_loss
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.corpus.charts import (
    BarChart,
    ContextChart,
    DocumentLengthChart,
    TokenLengthChart,
    caption,
)
from tokenloupe.gui.theme import font, scaled
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, tip

DEFAULT_CONTEXT = 512
_BITS = (
    "What the text costs a language model, per UTF-8 byte: unlike perplexity, it compares across tokenizers. "
    "Each tokenizer runs with the loaded model if it fits, or else with its own, on the start of the corpus."
)


@dataclass(frozen=True)
class WordedColumn(Column):
    """Sorts by its value, but shows what `words` makes of the item."""

    words: Callable[..., str] = str

    def text(self, item: object) -> str:
        return self.words(item)


def fit_height(table: DataTable) -> None:
    """As tall as its rows, with room for a scroll bar."""
    table.setFixedHeight(scaled(25) * len(table.items) + scaled(30) + 12)


class OverviewTab(QScrollArea):
    def __init__(self, score: Callable[[], object], said_above: Callable[[], Sequence[str]]) -> None:
        super().__init__()
        self._said_above = said_above
        self.comparison: CorpusComparison | None = None
        self.scores: Sequence[Score] = ()
        self._names: Sequence[str] = ()
        self.context = QSpinBox(minimum=1, maximum=100_000_000, value=DEFAULT_CONTEXT, suffix=" tokens")
        self.context.setGroupSeparatorShown(True)
        self.context.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.context.setStepType(QSpinBox.StepType.AdaptiveDecimalStepType)
        self.context.setAccessibleName("Context window")
        self.context.setToolTip(tip("The most tokens that the model reads at once"))
        self.context.valueChanged.connect(self._context_changed)
        self.totals = BarChart("Tokens in all", "Shorter is cheaper, as long as no text is lost.")
        self.fitting = ContextChart(self.context.value)
        self._lines = (DocumentLengthChart(), TokenLengthChart(), self.fitting)
        self.charts = (self.totals, *self._lines)
        self._grid = QGridLayout()
        self._columns = 0
        self._grid.setSpacing(10)
        pictures = Card()
        pictures.body.addLayout(self._grid)

        self.scoring = Job(self, Lane.LONG)
        self.scoring.finished.connect(self._show_scores)
        self.score_button = button("Measure bits per byte", score, "link", _BITS)
        self.table = DataTable("Measures", [])
        self.notes = Label(role="muted", wrap=True)
        self._numbers = Card("Measures")
        for widget in (self.score_button, Label("Context window", "muted"), self.context):
            self._numbers.header.addWidget(widget)
        for part in (JobStatus(self.scoring, "Scoring"), self.table, self.notes):
            self._numbers.body.addWidget(part)

        content = QWidget()
        content.setLayout(column((pictures, 1), self._numbers))
        self.setWidget(content)
        self.setWidgetResizable(True)
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        """Two by two, unless the page is wide and too low for that."""
        is_low = self.height() - self._numbers.sizeHint().height() < scaled(340)
        columns = 4 if is_low and self.width() > scaled(1000) else 2
        if columns != self._columns:
            self._columns = columns
            for place, chart in enumerate(self.charts):
                self._grid.removeWidget(chart)
                self._grid.addWidget(chart, *divmod(place, columns))
            for place in range(4):
                self._grid.setColumnStretch(place, int(place < columns))

    def clear(self) -> None:
        self.scoring.cancel()
        self.comparison = None
        self.scores = ()

    def show_comparison(self, comparison: CorpusComparison, names: Sequence[str]) -> None:
        self.comparison = comparison
        self._names = names
        results = comparison.results
        self.totals.show_bars(
            [(name, each.tokens, total_with_loss(each)) for name, each in zip(names, results, strict=True)]
        )
        for chart in self._lines:
            chart.show_results(names, results)
        first = results[0]
        facts = (
            wording.count(first.documents, "document"),
            wording.count(first.words, "word"),
            wording.size(first.bytes),
        )
        self._numbers.hint.show_text(" · ".join(facts))
        self._fill_table(comparison)
        self._arrange()

    def _context_changed(self) -> None:
        self.fitting.redraw()
        if self.comparison:
            self._fill_table(self.comparison)

    def _show_scores(self, scores: Sequence[Score]) -> None:
        self.scores = scores
        if self.comparison:
            self._fill_table(self.comparison)

    def _fill_table(self, comparison: CorpusComparison) -> None:
        results, context, scores = comparison.results, self.context.value(), self.scores
        columns = [Column("Tokenizer", lambda at: caption(at, self._names[at], 60), width=150)]
        columns += [self._column(measure, results) for measure in MEASURES]
        if scores:
            columns.insert(4, Column("Bits/byte", lambda at: scores[at].bits_per_byte, ".3f", 74, _BITS))
        columns += [
            WordedColumn(
                "Fit",
                lambda at: results[at].share_fitting(context),
                "%",
                56,
                f"The share of documents with at most {context:,} tokens.",
                words=lambda at: percent(results[at].share_fitting(context)),
            ),
            Column(
                "Overlap",
                comparison.overlap.__getitem__,
                ",",
                72,
                f"Vocabulary entries shared with {comparison.names[0]}, by decoded bytes.",
            ),
        ]
        self.table.set_columns(columns)
        self.table.set_items(range(len(results)))
        fit_height(self.table)
        notes = [note for note in comparison.notes if note not in self._said_above()]
        notes += [_losses(at, each) for at, each in enumerate(results) if each.most_lost]
        notes += _score_notes(scores)
        self.notes.setText("  ".join(notes))
        self.notes.setVisible(bool(notes))

    def _column(self, measure: Measure, results: Sequence[CorpusResult]) -> Column:
        is_loss = measure.key in ("lost_share", "unknown_tokens")
        return WordedColumn(
            measure.title,
            lambda at: measure.value(results[at]),
            ",",
            _width(measure.title, *map(measure.text, results)),
            measure.meaning,
            colour=lambda at: "bad" if is_loss and measure.value(results[at]) else None,
            words=lambda at: measure.text(results[at]),
        )


def _width(*texts: str) -> int:
    metrics = QFontMetrics(font(12, bold=True))
    return round(max(map(metrics.horizontalAdvance, texts))) + 20


def _losses(index: int, result: CorpusResult) -> str:
    named = {" ": "spaces", "\n": "line ends", "\t": "tabs"}
    characters = ", ".join(named.get(char) or isolate(show_token(char)) for char, _ in result.most_lost[:8])
    return f"{letter(index)} most often loses or changes: {characters}."


def _score_notes(scores: Sequence[Score]) -> list[str]:
    letters: defaultdict[str, list[str]] = defaultdict(list)
    for index, score in enumerate(scores):
        scored = f"{score.model} scored the first {wording.count(score.documents, 'document')}."
        letters[scored if score.model else score.note].append(letter(index))
    return [f"Bits per byte of {', '.join(who)}: {note}" for note, who in letters.items()]
