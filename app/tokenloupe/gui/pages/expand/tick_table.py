"""A table whose first column holds tick boxes."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QMenu

from tokenloupe.gui.widgets.table import Column, DataTable, ItemModel

_Index = QModelIndex | QPersistentModelIndex
_CHECK = Qt.ItemDataRole.CheckStateRole.value
IsTicked = Callable[[Any], bool | None]  # None for an item that has no box


class _TickModel(ItemModel):
    toggled = Signal(object)

    def __init__(self, columns: Sequence[Column], is_ticked: IsTicked) -> None:
        super().__init__(columns)
        self._is_ticked = is_ticked

    def data(self, index: _Index, role: int = 0) -> Any:
        if role != _CHECK or index.column():
            return super().data(index, role)
        ticked = self._is_ticked(self.items[index.row()])
        return None if ticked is None else Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked

    def flags(self, index: _Index) -> Qt.ItemFlag:
        return super().flags(index) | Qt.ItemFlag.ItemIsUserCheckable

    def setData(self, index: _Index, value: Any, role: int = 2) -> bool:
        self.toggled.emit(self.items[index.row()])
        return True


class TickTable(DataTable):
    """The owner keeps the ticks: it answers `is_ticked`, and hears of changes. Space toggles too."""

    ticks_changed = Signal(object, bool)  # the items, and their new state

    def __init__(self, name: str, columns: Sequence[Column], is_ticked: IsTicked) -> None:
        super().__init__(name, columns)
        self._is_ticked = is_ticked
        self.source = model = _TickModel(columns, is_ticked)
        self.setModel(model)
        self.set_columns(columns)
        model.toggled.connect(lambda item: self.tick([item], not is_ticked(item)))

    def tick(self, items: Sequence[Any], ticked: bool) -> None:
        self.ticks_changed.emit([item for item in items if self._is_ticked(item) is not None], ticked)
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and (items := self.selected_items()):
            self.tick(items, not any(map(self._is_ticked, items)))
        else:
            super().keyPressEvent(event)

    def fill_menu(self, menu: QMenu) -> None:
        menu.addAction("Tick", lambda: self.tick(self.selected_items(), True))
        menu.addAction("Untick", lambda: self.tick(self.selected_items(), False))
        super().fill_menu(menu)


def refill(
    table: DataTable, items: Sequence[Any], key: Callable[[Any], object], wanted: object = None
) -> Any:
    """Replace the items, keeping the scroll position. Returns the `wanted`, current or first item."""
    row = table.currentIndex().row()
    current = wanted or (key(table.items[row]) if 0 <= row < len(table.items) else None)
    position = table.verticalScrollBar().value()
    table.set_items(items)
    if not items:
        return None
    row = next((place for place, item in enumerate(table.items) if key(item) == current), 0)
    table.selectRow(row)
    table.verticalScrollBar().setValue(position)
    return table.items[row]
