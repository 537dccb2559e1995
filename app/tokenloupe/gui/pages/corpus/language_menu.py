"""A list of languages to tick. The choice counts when the menu closes."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QWidget, QWidgetAction

from tokenloupe.corpus.language_names import language_name
from tokenloupe.gui.widgets.text import button, column, row

_CODE = Qt.ItemDataRole.UserRole


class LanguageMenu(QMenu):
    chosen = Signal(object)  # the codes; none stands for all

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.list = QListWidget()
        self.list.setAccessibleName("Languages to compare")
        self.list.setMinimumSize(220, 320)
        self.all_button = button("All", lambda: self._tick_all(True), "link")
        self.none_button = button("None", lambda: self._tick_all(False), "link")
        content = QWidget()
        content.setLayout(
            column(self.list, row(self.all_button, self.none_button, None, button("Done", self.close)))
        )
        content.setContentsMargins(6, 6, 6, 6)
        action = QWidgetAction(self)
        action.setDefaultWidget(content)
        self.addAction(action)
        self.aboutToShow.connect(self.list.setFocus)
        self.aboutToHide.connect(self._announce)

    def offer(self, codes: Sequence[str], chosen: Sequence[str]) -> None:
        self.list.clear()
        for code in sorted(codes, key=language_name):
            item = QListWidgetItem(language_name(code), self.list)
            item.setData(_CODE, code)
            item.setCheckState(_state(code in chosen))

    def _items(self) -> list[QListWidgetItem]:
        return [self.list.item(place) for place in range(self.list.count())]

    def _tick_all(self, is_ticked: bool) -> None:
        for item in self._items():
            item.setCheckState(_state(is_ticked))

    def _announce(self) -> None:
        codes = [item.data(_CODE) for item in self._items() if item.checkState() == Qt.CheckState.Checked]
        self.chosen.emit(codes if len(codes) < self.list.count() else [])


def _state(is_ticked: bool) -> Qt.CheckState:
    return Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked
