"""The list beside the map: the rows that a search or the lasso found."""

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tokenloupe.core.wording import count
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row
from tokenloupe.vocabulary.naming import RowTraits
from tokenloupe.vocabulary.projection import Projection

NORM_TIP = "The length of the row's vector."


class RowList(QWidget):
    cleared = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.heading = Label(role="badge", wrap=True)
        self.clear_button = button("Clear", self.cleared.emit, "link")
        self.table = DataTable("Rows found", (), sortable=False)
        self.setLayout(column(row((self.heading, 1), self.clear_button), (self.table, 1), spacing=2))
        self.hide()

    def describe_with(self, traits: RowTraits | None, projection: Projection | None) -> None:
        if projection is None:
            self.table.set_columns(())
            return
        self.table.set_columns(
            (
                Column("Token", traits.texts.label if traits else "#{}".format, mono=True),
                Column("Row", int, "d", 68),
                Column("Norm", projection.norms.__getitem__, ".3g", 56, NORM_TIP),
            )
        )

    def show_rows(self, rows: np.ndarray | None, problem: str = "") -> None:
        self.setFixedWidth(270)
        self.setVisible(rows is not None)
        self.table.set_items(() if rows is None else rows)  # type: ignore[arg-type]
        if rows is not None:
            self.heading.setText(problem or (count(len(rows), "row") if len(rows) else "No row matches"))
