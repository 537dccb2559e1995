"""A drop-down whose entries have stable keys, for saved state."""

from collections.abc import Mapping
from typing import Any, cast

from PySide6.QtCore import Signal
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QComboBox, QListView

from tokenloupe.gui.widgets.text import tip


class Options(QComboBox):
    changed = Signal()

    def __init__(self, name: str, entries: Mapping[str, str], tooltip: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setToolTip(tip(tooltip))
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        for key, text in entries.items():
            self.addItem(text, key)
        self.currentIndexChanged.connect(lambda: self.changed.emit())

    @property
    def key(self) -> Any:
        return self.currentData()

    def choose(self, key: object) -> None:
        """An unknown key, as from another version's workspace, changes nothing."""
        if isinstance(key, str) and (index := self.findData(key)) >= 0:
            self.setCurrentIndex(index)

    def offer(self, key: str, offered: bool) -> None:
        """Hide an entry that has nothing to show; if it was chosen, the first takes its place."""
        index = self.findData(key)
        cast(QListView, self.view()).setRowHidden(index, not offered)
        cast(QStandardItemModel, self.model()).item(index).setEnabled(offered)
        if not offered and index == self.currentIndex():
            self.setCurrentIndex(0)
