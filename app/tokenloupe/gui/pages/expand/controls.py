"""Small controls that the wizard's steps and the page's panels share."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QHeaderView, QLayout, QLineEdit, QPushButton, QWidget

from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import button, tip

DRIFTS = (
    "How far the model's predictions move from the original's (KL divergence, in nats): just after the new "
    "token, and on average along the original's answers. For an encoder, how far its hidden states move, "
    "where 1 is as far as for an unrelated word."
)


def number(
    name: str, tooltip: str, value: float, low: float, high: float, decimals: int = 0
) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setAccessibleName(name)
    box.setToolTip(tip(tooltip))
    box.setDecimals(decimals)
    box.setRange(low, high)
    box.setValue(value)
    box.setGroupSeparatorShown(True)
    box.setKeyboardTracking(False)
    return box


def line(name: str, placeholder: str) -> QLineEdit:
    edit = QLineEdit()
    edit.setAccessibleName(name)
    edit.setPlaceholderText(placeholder)
    return edit


def tick_box(text: str, tooltip: str) -> QCheckBox:
    box = QCheckBox(text)
    box.setToolTip(tip(tooltip))
    return box


def wrapping_table(name: str, columns: Sequence[Column]) -> DataTable:
    table = DataTable(name, columns, sortable=False)
    table.setWordWrap(True)
    table.setShowGrid(True)
    table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    return table


def holding(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def advanced(layout: QLayout) -> tuple[QPushButton, QWidget]:
    """A switch, and the panel that it shows."""
    switch, panel = button("Advanced", role="quiet", tooltip="Show more choices"), holding(layout)
    switch.setCheckable(True)
    switch.toggled.connect(panel.setVisible)
    panel.hide()
    return switch, panel


def ask_new_folder(parent: QWidget, name: str) -> Path | None:
    """The chosen folder if it is empty, and else `name` within it."""
    folder = files.ask_folder(parent, "Choose an empty folder, or the place for a new one")
    return folder and (folder / name if any(folder.iterdir()) else folder)
