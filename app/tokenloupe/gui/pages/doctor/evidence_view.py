"""A finding's evidence as widgets. Every token in it is a link."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from tokenloupe.checks.evidence import Cell, Evidence, FitCurve, Rows, Split, Table, Token
from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.pages.doctor.charts import FitChart
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.barcode import EVIDENCE_SCALE, Barcode
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row

_VISIBLE_ROWS = 8
_MEANINGS = {
    "Distance": "To the other row, to the mean or to zero, where 1 is as far as an ordinary row lies.",
    "Use": "Why the model will meet this token.",
    "Labels": "Tokens that carry loss.",
    "Once loaded": "The ID that the token really gets.",
}


def evidence_view(session: Session, evidence: Evidence) -> QWidget:
    view = QWidget()
    view.setAccessibleName(evidence.title)
    header = row((ElidedLabel(evidence.title, "badge", tooltip=evidence.title), 1))
    layout = column(header, spacing=4)
    if isinstance(evidence, Table):
        layout.addWidget(_table(session, evidence))
    elif isinstance(evidence, FitCurve):
        layout.addWidget(FitChart(evidence))
    elif isinstance(evidence, Rows):
        layout.addLayout(_rows(session, evidence))
    else:
        header.addWidget(button("Open on Compare →", lambda: _open_on_compare(session, evidence), "link"))
        layout.addLayout(_split(session, evidence))
    view.setLayout(layout)
    return view


def _table(session: Session, table: Table) -> DataTable:
    def describe(place: int, header: str) -> Column:
        cells = [item[place] for item in table.rows if item[place] is not None]
        is_token = any(isinstance(cell, Token) for cell in cells)
        is_number = bool(cells) and all(isinstance(cell, int | float) for cell in cells)
        number_format = ".3f" if any(isinstance(cell, float) for cell in cells) else "d"
        return Column(
            header,
            _getter(place, as_text=not is_number),
            number_format if is_number else "",
            max(70, 8 * len(header) + 20) if is_number else 0,
            _MEANINGS.get(header, ""),
            mono=is_token,
            colour=(lambda _: "a_edge") if is_token else None,
        )

    def choose(item: tuple[Cell, ...]) -> None:
        if token := next((cell for cell in item if isinstance(cell, Token)), None):
            session.show_token(token.id, token.label)

    view = DataTable(table.title, [describe(*each) for each in enumerate(table.headers)])
    view.set_items(table.rows)
    view.setFixedHeight(view.height_for(min(len(table.rows), _VISIBLE_ROWS)))
    view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    view.item_chosen.connect(choose)
    return view


def _getter(place: int, as_text: bool) -> Callable[[tuple[Cell, ...]], Cell]:
    return lambda item: str(item[place]) if as_text and item[place] is not None else item[place]


def _rows(session: Session, rows: Rows) -> QGridLayout:
    grid = QGridLayout()
    grid.setVerticalSpacing(3)
    for place, strip in enumerate(rows.strips):
        label = isolate(shorten(strip.token.label, 22))
        link = button(
            label,
            partial(session.show_token, strip.token.id, strip.token.label),
            "link",
            f"ID {strip.token.id}",
        )
        grid.addWidget(link, place, 0, Qt.AlignmentFlag.AlignLeft)
        barcode = Barcode(f"The row of {strip.token.label}")
        barcode.show_values(np.array(strip.values, dtype=float), EVIDENCE_SCALE)
        barcode.setMinimumWidth(96)
        grid.addWidget(barcode, place, 1)
        grid.addWidget(ElidedLabel(strip.note, "muted", tooltip=strip.note), place, 2)
    grid.setColumnStretch(1, 1)
    grid.setColumnStretch(2, 1)
    return grid


def _split(session: Session, split: Split) -> QGridLayout:
    grid = QGridLayout()
    grid.setVerticalSpacing(4)
    for place, line in enumerate(split.lines):
        side = "a" if place == 0 and len(split.lines) == 2 else "b"
        flow = ChipFlow(line.name, session.show_token, most=None)
        flow.show_chips(
            Chip(token.label, token.id, side if at in line.marked else "", str(token.id))
            for at, token in enumerate(line.tokens)
        )
        name = Label(line.name, "muted", wrap=True)
        name.setFixedWidth(96)
        grid.addWidget(name, place, 0)
        grid.addWidget(flow, place, 1)
    grid.setColumnStretch(1, 1)
    return grid


def _open_on_compare(session: Session, split: Split) -> None:
    session.open("a", split.a)
    if split.b_through_transformers:
        session.open("b", split.b, "transformers")
    elif split.b != split.a:
        session.open("b", split.b)
    session.open_on_compare(split.text)
