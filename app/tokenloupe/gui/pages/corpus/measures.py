"""Every measure in one table, and the histograms."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtWidgets import QSpinBox

from tokenloupe.core import wording
from tokenloupe.core.display import isolate, show_text, show_token
from tokenloupe.corpus.grids import Cell, Grid, GridRow
from tokenloupe.corpus.measures import MEASURES
from tokenloupe.corpus.on_model import Score
from tokenloupe.corpus.results import CorpusComparison, CorpusResult
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.corpus.charts import ContextChart, DocumentLengthChart, TokenLengthChart
from tokenloupe.gui.pages.corpus.grid import GridTable
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import Label, button, row, tip

DEFAULT_CONTEXT = 512
_BITS = (
    "What the text costs a language model, per UTF-8 byte: unlike perplexity, it compares across tokenizers. "
    "Each tokenizer runs with the open model if that is its own, or else with the weights that it came with."
)


class MeasuresCard(Card):
    def __init__(self, said_above: Callable[[], Sequence[str]]) -> None:
        super().__init__("Measures", "Point at a figure for its meaning")
        self._said_above = said_above
        self._comparison: CorpusComparison | None = None
        self.scores: Sequence[Score] = ()
        self.scoring = Job(self, Lane.LONG)
        self.scoring.finished.connect(self._show_scores)
        self.score_button = button("Measure bits per byte", None, "link", _BITS)
        self.header.addWidget(self.score_button)
        self.table = GridTable("Measures")
        self.notes = Label(role="muted", wrap=True)
        for widget, stretch in ((JobStatus(self.scoring, "Scoring"), 0), (self.table, 1), (self.notes, 0)):
            self.body.addWidget(widget, stretch)

    def clear(self) -> None:
        self.scoring.cancel()
        self.scores = ()

    def show_comparison(self, comparison: CorpusComparison) -> None:
        self._comparison = comparison
        names, results = comparison.names, comparison.results
        rows = [
            GridRow(measure.title, tuple(Cell(measure.text(each), measure.meaning) for each in results))
            for measure in MEASURES
        ]
        shared = f"Vocabulary entries shared with {names[0]}, by decoded bytes."
        rows.append(GridRow("Overlap", tuple(Cell(f"{each:,}", shared) for each in comparison.overlap)))
        if self.scores:
            bits = (
                "–" if each.bits_per_byte is None else f"{each.bits_per_byte:.3f}" for each in self.scores
            )
            rows.insert(1, GridRow("Bits/byte", tuple(Cell(text, _BITS) for text in bits)))
        self.table.show_grid(Grid("Measure", "", names, tuple(range(len(names))), tuple(rows)))
        notes = [note for note in comparison.notes if note not in self._said_above()]
        notes += [_losses(name, each) for name, each in zip(names, results, strict=True) if each.most_lost]
        notes += _score_notes(names, self.scores)
        self.notes.setText("  ".join(notes))
        self.notes.setVisible(bool(notes))

    def _show_scores(self, scores: Sequence[Score]) -> None:
        self.scores = scores
        if self._comparison:
            self.show_comparison(self._comparison)


class LengthsCard(Card):
    def __init__(self) -> None:
        super().__init__("Lengths")
        self.context = QSpinBox(minimum=1, maximum=100_000_000, value=DEFAULT_CONTEXT, suffix=" tokens")
        self.context.setGroupSeparatorShown(True)
        self.context.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.context.setStepType(QSpinBox.StepType.AdaptiveDecimalStepType)
        self.context.setAccessibleName("Context window")
        self.context.setToolTip(tip("The most tokens that the model reads at once"))
        self.header.addWidget(Label("Context window", "muted"))
        self.header.addWidget(self.context)
        self.within = ContextChart(self.context.value)
        self.context.valueChanged.connect(self.within.redraw)
        self.charts = (DocumentLengthChart(), TokenLengthChart(), self.within)
        self.body.addLayout(row(*((chart, 1) for chart in self.charts)), 1)

    def show_comparison(self, comparison: CorpusComparison) -> None:
        for chart in self.charts:
            chart.subject = Path(comparison.results[0].data).name
            chart.show_results(comparison.names, comparison.results)


def _losses(name: str, result: CorpusResult) -> str:
    named = {" ": "spaces", "\n": "line ends", "\t": "tabs"}
    characters = ", ".join(named.get(char) or isolate(show_token(char)) for char, _ in result.most_lost[:8])
    return f"{show_text(name)} most often loses or changes: {characters}."


def _score_notes(names: Sequence[str], scores: Sequence[Score]) -> list[str]:
    scored_by: defaultdict[str, list[str]] = defaultdict(list)
    for name, score in zip(names, scores, strict=False):
        scored = f"{score.model} scored the first {wording.count(score.documents, 'document')}."
        scored_by[scored if score.model else score.note].append(name)
    return [f"Bits per byte of {', '.join(who)}: {note}" for note, who in scored_by.items()]
