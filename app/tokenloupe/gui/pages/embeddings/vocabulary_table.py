"""The browser's table. Its items are positions in a `VocabularyTable`, sorted with numpy."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent

from tokenloupe.gui.pages.embeddings.id_plot import STATUS_NAMES
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.vocabulary.overlap import ABSENT
from tokenloupe.vocabulary.table import IN_A, IN_B, VocabularyTable
from tokenloupe.vocabulary.traits import KINDS, SCRIPTS

UNREACHABLE_TIP = "No probe text makes the tokenizer produce it, so its row was probably never trained."
_TOKEN_TIP = "By decoded bytes, so that Ġthe, ▁the and WordPiece's word-initial the are all ·the."
_STATUS_TIP = (
    "Moved: both have it, at different IDs. Repeat: a second spelling of bytes that have an entry "
    "already, such as the fallback <0x41> beside A."
)
_NEEDS_WIDTH = {"Kind": 490, "Script": 570}  # below which the token itself would be cut short
_STATUS_COLOURS = ("muted", None, "a_edge", "b_edge", "muted")


class BrowserTable(DataTable):
    def __init__(self) -> None:
        super().__init__("Vocabulary", (), sortable=False)
        self.unreachable: np.ndarray | None = None
        self._entries = np.empty(0, np.int64)
        self._sort_keys: list[np.ndarray] = []
        header = self.horizontalHeader()
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.setSectionsClickable(True)
        header.sortIndicatorChanged.connect(self._show_sorted)

    def describe(self, table: VocabularyTable | None, sides: str) -> None:
        """`sides` is "a", "b" or "ab"."""
        self._entries = np.empty(0, np.int64)
        parts = self._columns(table, sides) if table is not None else []
        self.set_columns([column for column, _ in parts])
        self._sort_keys = [key for _, key in parts]
        self._hide_what_does_not_fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._hide_what_does_not_fit()

    def _hide_what_does_not_fit(self) -> None:
        for section, column in enumerate(self.source.columns):
            self.setColumnHidden(section, self.width() < (_NEEDS_WIDTH.get(column.title, 0)))

    def show_entries(self, entries: np.ndarray) -> None:
        self._entries = entries
        self._show_sorted()

    def _columns(self, table: VocabularyTable, sides: str) -> list[tuple[Column, np.ndarray]]:
        def id_column(side: str) -> tuple[Column, np.ndarray]:
            ids, bit = (table.a_ids, IN_A) if side == "a" else (table.b_ids, IN_B)

            def text(entry: int) -> str | None:
                is_unreachable = self.unreachable is not None and self.unreachable[entry] & bit
                return None if ids[entry] == ABSENT else f"{'⊘ ' if is_unreachable else ''}{ids[entry]}"

            tooltip = f"Its ID in {side.upper()}. ⊘ is unreachable: {UNREACHABLE_TIP}"
            column = Column(f"ID in {side.upper()}", text, "s", 86, tooltip)
            return column, np.where(ids == ABSENT, np.iinfo(ids.dtype).max, ids)

        status = Column(
            "Status",
            lambda entry: STATUS_NAMES[table.statuses[entry]],
            width=76,
            tooltip=_STATUS_TIP,
            colour=lambda entry: _STATUS_COLOURS[table.statuses[entry]],
        )
        kind_tip = (
            "Added tokens are matched before the model's own rules; special ones are markers, not text."
        )
        kind = Column("Kind", lambda entry: KINDS[table.kinds[entry]], width=92, tooltip=kind_tip)
        script = Column(
            "Script",
            lambda entry: SCRIPTS[table.scripts[entry]] if table.scripts[entry] else None,
            width=78,
            tooltip="The writing system of its letters.",
        )
        return [
            (Column("Token", table.texts.label, tooltip=_TOKEN_TIP, mono=True), table.alphabetical),
            *([(status, table.statuses)] if len(sides) == 2 else []),
            (kind, table.kinds),
            (script, table.scripts),
            *map(id_column, sides),
        ]

    def _show_sorted(self) -> None:
        entries, header = self._entries, self.horizontalHeader()
        if 0 <= (section := header.sortIndicatorSection()) < len(self._sort_keys):
            keys = self._sort_keys[section][entries].astype(np.int64)
            if header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder:
                keys = np.where(keys == np.iinfo(np.int32).max, keys, -keys)  # absent IDs stay last
            # With the position as a tie-breaker, the fast unstable sort gives a stable order.
            entries = entries[np.sort(keys << 24 | np.arange(len(keys))) & 0xFFFFFF]
        self.set_items(entries)  # type: ignore[arg-type]
