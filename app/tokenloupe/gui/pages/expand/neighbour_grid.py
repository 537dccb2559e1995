"""Neighbours under each method, side by side."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QModelIndex, Signal

from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.preview import NEIGHBOURS, Neighbour
from tokenloupe.gui.widgets.table import Column, DataTable

ORIGINAL = "original"
_OTHER_TITLES = {ORIGINAL: "Today's pieces", "given": "Trained"}


def method_title(method: str) -> str:
    return INITIALISERS[method].title if method in INITIALISERS else _OTHER_TITLES[method]


class NeighbourGrid(DataTable):
    """A column per method, the chosen one first. Rows of figures may stand above the neighbours."""

    row_chosen = Signal(int)

    def __init__(self, name: str) -> None:
        super().__init__(name, (), sortable=False)
        self.setSelectionBehavior(DataTable.SelectionBehavior.SelectItems)
        self._columns: list[Sequence[Neighbour | str]] = []
        self.clicked.connect(self._follow)
        self.item_activated.connect(lambda _: self._follow(self.currentIndex()))

    def show_neighbours(self, cells: Mapping[str, Sequence[Neighbour | str]], chosen: str) -> None:
        methods = sorted(cells, key=lambda method: (method != ORIGINAL, method != chosen))
        self._columns = [cells[method] for method in methods]
        self.set_columns([self._column(method, cells[method], method == chosen) for method in methods])
        self.set_items(range(max(map(len, self._columns), default=NEIGHBOURS)))

    @staticmethod
    def _column(method: str, cells: Sequence[Neighbour | str], is_chosen: bool) -> Column:
        def text(rank: int) -> str:
            cell = cells[rank] if rank < len(cells) else ""
            return cell if isinstance(cell, str) else f"{cell.cosine:.2f} {cell.label}".removeprefix("0")

        title = ("★ " if is_chosen else "") + method_title(method)
        tooltip = f"{method_title(method)}: the cosine and the token, nearest first"
        return Column(
            title,
            text,
            width=146,
            tooltip=tooltip,
            mono=True,
            colour=lambda _: None if is_chosen else "muted",
        )

    def _follow(self, index: QModelIndex) -> None:
        cells = self._columns[index.column()]
        if index.row() < len(cells) and isinstance(cell := cells[index.row()], Neighbour):
            self.row_chosen.emit(cell.id)
