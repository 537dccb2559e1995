"""Each row's norm, or its under-training score, along the IDs."""

import numpy as np

from tokenloupe.core.display import isolate
from tokenloupe.gui.pages.embeddings.map_marks import selected_rows
from tokenloupe.gui.pages.embeddings.options import Options
from tokenloupe.gui.pages.embeddings.plotting.cloud import Marker
from tokenloupe.gui.pages.embeddings.plotting.legend import Grouping, Legend
from tokenloupe.gui.pages.embeddings.plotting.token_plot import TokenPlot
from tokenloupe.gui.session import Selection
from tokenloupe.gui.widgets.card import Card
from tokenloupe.vocabulary.naming import RowTraits
from tokenloupe.vocabulary.traits import Kind
from tokenloupe.vocabulary.untrained import Scores

_NAMES = ("Ordinary", "Added, special", "No token", "× Under-trained")
_PALETTE = ("muted", 2, 4, "bad")
_MAX_CROSSES = 150
_MAX_LABELLED = 12


class NormPlot(Card):
    def __init__(self) -> None:
        super().__init__("Rows along the IDs")
        self.measure = Options(
            "Vertical axis",
            {"norm": "Norm", "score": "Score"},
            "The norm is a row's length: a step in it shows where tokens were added. The score is what "
            "the list below is ranked by; low is suspect.",
        )
        self.plot = TokenPlot("Row norms", "", "Norm")
        self.legend = Legend()
        self.header.setStretchFactor(self.hint, 0)
        self.header.addWidget(self.legend, 1)
        self.header.addWidget(self.measure)
        self.body.addWidget(self.plot, 1)
        self._norms: np.ndarray | None = None
        self._traits: RowTraits | None = None
        self._scores: Scores | None = None
        self._selection: Selection | None = None
        self.plot.describe = self._describe
        self.measure.changed.connect(self._draw)
        self.legend.changed.connect(self._show_marks)

    def show_rows(self, norms: np.ndarray | None, traits: RowTraits | None, scores: Scores | None) -> None:
        self._norms = norms
        self._traits = traits
        self._scores = scores
        self._draw()

    def mark(self, selection: Selection | None) -> None:
        self._selection = selection
        self._show_marks()

    def _draw(self) -> None:
        if self._norms is None:
            self.plot.set_points(np.empty((0, 2)))
            return
        scores = self._scores if self.measure.key == "score" else None
        values = scores.values if scores else self._norms
        groups = np.zeros(len(values), np.uint8)
        if self._traits:
            groups[np.isin(self._traits.kinds, (Kind.ADDED, Kind.SPECIAL))] = 1
            groups[self._traits.kinds == Kind.NO_TOKEN] = 2
        if self._scores:
            groups[list(self._scores.result.suspect_ids)] = 3
        self.plot.set_axis_labels("", "Score" if scores else "Norm")
        self.plot.set_points(np.column_stack([np.arange(len(values)), values]))
        self.legend.show_grouping(Grouping(groups, _NAMES, _PALETTE))
        self.plot.restyle(groups=groups, palette=_PALETTE, label=self._traits and self._traits.texts.label)
        self._show_marks()

    def _show_marks(self) -> None:
        rows = len(self.plot.cloud.xy)
        suspects = self._scores.result.suspect_ids[:_MAX_CROSSES] if self._scores and rows else ()
        marks = [Marker(row, "bad", "cross", place < _MAX_LABELLED) for place, row in enumerate(suspects)]
        marks = [
            *reversed(marks),
            *(Marker(row, "text", "ring") for row in selected_rows(self._selection, rows)),
        ]
        self.plot.restyle(marks=marks, emphasis=self.legend.picked(rows))

    def _describe(self, row: int) -> str:
        name = f"{isolate(self._traits.texts.label(row))}\n" if self._traits else ""
        score = f" · score {self._scores.values[row]:.3g}" if self._scores else ""
        return "" if self._norms is None else f"{name}Row {row} · norm {self._norms[row]:.3g}{score}"
