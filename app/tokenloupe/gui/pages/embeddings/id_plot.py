"""Each shared token's ID in A against its ID in B: a diagonal, a step, or a cloud."""

import numpy as np

from tokenloupe.core.display import isolate
from tokenloupe.gui.pages.embeddings.options import Options
from tokenloupe.gui.pages.embeddings.plotting.cloud import Marker
from tokenloupe.gui.pages.embeddings.plotting.legend import Grouping, Legend
from tokenloupe.gui.pages.embeddings.plotting.token_plot import TokenPlot
from tokenloupe.gui.widgets.card import Card
from tokenloupe.vocabulary.overlap import ABSENT, Status
from tokenloupe.vocabulary.table import VocabularyTable

STATUS_NAMES = ("Same ID", "Moved", "Only A", "Only B", "Repeat")
_PALETTE = ("muted", 3, "a_edge", "b_edge")
_MARGIN = 0.04  # how far outside the plot the tokens of only one side lie


class IdPlot(Card):
    def __init__(self) -> None:
        super().__init__("IDs")
        self.axis = Options(
            "Vertical axis",
            {"id": "ID in B", "shift": "B − A"},
            "B − A shows a shift by even one ID as a step. Tokens of only one side lie along the edges.",
        )
        self.plot = TokenPlot("ID plot", "ID in A", "ID in B")
        self.legend = Legend()
        self.header.addWidget(self.axis)
        self.body.addWidget(self.plot, 1)
        self.body.addWidget(self.legend)
        self._table: VocabularyTable | None = None
        self._listed: np.ndarray | None = None
        self.plot.describe = self._describe
        self.axis.changed.connect(self._place_points)
        self.legend.changed.connect(self._show_emphasis)

    def show_table(self, table: VocabularyTable | None) -> None:
        self._table = table
        self._listed = None
        if table is None:
            self.plot.set_points(np.empty((0, 2)))
            return
        shifts = np.abs(table.b_ids - table.a_ids)[table.statuses == Status.MOVED]
        # A small shift would hide in the diagonal's own thickness.
        is_small = len(shifts) > 0 and np.median(shifts) < 0.01 * table.overlap.size_a
        self.axis.choose("shift" if is_small else "id")
        self._place_points()
        # Second spellings are not drawn, so they must not bring an entry of their own into the legend.
        groups = np.where(table.statuses == Status.SECOND_SPELLING, table.statuses.min(), table.statuses)
        self.legend.show_grouping(Grouping(groups, STATUS_NAMES, _PALETTE))
        self.plot.restyle(groups=groups, palette=_PALETTE, label=table.texts.label, emphasis=None, marks=())

    def emphasise(self, entries: np.ndarray | None) -> None:
        self._listed = entries
        self._show_emphasis()

    def mark(self, entry: int) -> None:
        self.plot.restyle(marks=[Marker(entry, "text", "ring")])

    def _show_emphasis(self) -> None:
        points = len(self.plot.cloud.xy)
        emphasis = self.legend.picked(points)
        if self._listed is not None:
            listed = np.zeros(points, dtype=bool)
            listed[self._listed] = True
            emphasis = listed if emphasis is None else emphasis & listed
        self.plot.restyle(emphasis=emphasis)

    def _place_points(self) -> None:
        if (table := self._table) is None:
            return
        a, b = table.a_ids.astype(np.float64), table.b_ids.astype(np.float64)
        not_in_a, not_in_b = table.a_ids == ABSENT, table.b_ids == ABSENT
        if self.axis.key == "id":
            x, y = np.where(not_in_a, -_MARGIN * a.max(), a), np.where(not_in_b, -_MARGIN * b.max(), b)
        else:
            shifts = np.append((b - a)[~not_in_a & ~not_in_b], 0)
            gap = max(0.5, 2 * _MARGIN * np.ptp(shifts))
            x = np.where(not_in_a, b, a)
            y = np.select([not_in_b, not_in_a], [shifts.min() - gap, shifts.max() + gap], b - a)
        y[table.statuses == Status.SECOND_SPELLING] = np.nan
        self.plot.set_axis_labels("ID in A", "ID in B" if self.axis.key == "id" else "ID in B − ID in A")
        self.hint.show_text("a cloud is a shuffle" if self.axis.key == "id" else "a step is a shift")
        self.plot.set_points(np.column_stack([x, y]))

    def _describe(self, entry: int) -> str:
        if (table := self._table) is None:
            return ""
        ids = (("A", table.a_ids[entry]), ("B", table.b_ids[entry]))
        where = " · ".join(f"not in {side}" if i == ABSENT else f"{side} {i}" for side, i in ids)
        return f"{isolate(table.texts.label(entry))}\n{where}"
