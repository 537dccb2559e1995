"""No number is cut: the detector can fail, and the shared widgets give it no cause."""

import re

import pyqtgraph as pg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QTableWidget, QTableWidgetItem, QTabWidget, QWidget

from gui.clipping import clipped
from tokenloupe.core.display import shorten
from tokenloupe.gui.slides.canvas import Canvas, Style
from tokenloupe.gui.theme import font, theme
from tokenloupe.gui.widgets.column_widths import share_width
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, elide, row


@pytest.fixture
def place(qtbot):
    """Put a widget at a fixed place in a window of 400 x 300."""
    theme().choose("light")
    top = QWidget()
    top.setStyleSheet(theme().sheet)
    top.resize(400, 300)
    qtbot.addWidget(top)

    def put(widget, *box):
        widget.setParent(top)
        widget.setGeometry(*box)
        widget.show()
        top.show()
        return top

    return put


class Painted(QWidget):
    def __init__(self, box, elides=False):
        super().__init__()
        self.box = box
        self.elides = elides

    def paintEvent(self, event):
        text = "After: 14,257,000"
        if self.elides:
            text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, self.box.width())
        with QPainter(self) as painter:
            painter.drawText(self.box, Qt.AlignmentFlag.AlignLeft, text)


def plain_table():
    table = QTableWidget(1, 1)
    table.setWordWrap(False)
    table.verticalHeader().hide()
    table.setItem(0, 0, QTableWidgetItem("1,234,567,890,123,456"))
    table.horizontalHeader().setStretchLastSection(True)
    return table


def chart():
    plot = pg.PlotWidget()
    label = pg.TextItem("7.46 times as many")
    plot.addItem(label, ignoreBounds=True)
    plot.setRange(xRange=(0, 1), yRange=(0, 1))
    label.setPos(0.4, 0.5)
    return plot


def tabs():
    widget = QTabWidget()
    for title in ("Findings", "What is served"):
        widget.addTab(QWidget(), title)
    return widget


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda: Label("Before: 14 tokens, after: 11"), "too narrow"),
        (lambda: Label("word " * 60, wrap=True), "cut off"),
        (lambda: ElidedLabel("byte-level BPE · 50,257 tokens"), "loses a number"),
        (lambda: button("Write the repaired copy"), "too small"),
        (lambda: Frame(button("Write the repaired copy")), "scrolls"),
        (plain_table, "cuts the cell"),
        (chart, "cuts the label"),
        (tabs, "hides its tab"),
        (lambda: Painted(QRect(20, 0, 200, 30)), "runs off"),
    ],
)
def test_the_detector_tells_a_tight_place_from_a_roomy_one(place, make, fault):
    widget = make()
    top = place(widget, 0, 0, 390, 280)
    assert clipped(top) == []
    widget.resize(90, 90)
    assert fault in " ".join(clipped(top))


def test_the_detector_finds_painted_numbers_lost_buttons_and_large_windows(place):
    place(Painted(QRect(0, 0, 60, 30)), 0, 0, 300, 30)
    place(Painted(QRect(0, 0, 80, 30), elides=True), 0, 40, 300, 30)
    top = place(button("Export"), 20, 290, 100, 30)
    top.resize(1300, 300)
    found = " ".join(clipped(top))
    for fault in ("larger than its box", "ends inside a number", "1300 x 300", "'Export' is partly outside"):
        assert fault in found


def test_the_detector_finds_a_number_that_a_slide_leaves_out(place):
    class Slide(QWidget):
        def paintEvent(self, event):
            with QPainter(self) as painter:
                Canvas(painter).write(QRectF(0, 0, 60, 30), "Before: 14 tokens", Style(20))

    assert clipped(place(Slide(), 0, 0, 300, 30)) == ["A slide cuts 'Before: 14 tokens'"]


def test_a_table_widens_for_numbers_that_scroll_into_view(place):
    columns = [Column("Name", lambda _: "a long name " * 9, width=300), Column("N", lambda n: n, ",", 30)]
    table = DataTable("Counts", columns)
    table.set_items([1] * 50 + [123_456_789_012])
    top = place(table, 0, 0, 340, 120)
    narrow = table.columnWidth(1)
    table.scrollToBottom()
    assert clipped(top) == [] and table.columnWidth(1) > narrow + 40


def test_a_label_gives_up_words_and_keeps_its_numbers(place):
    pair, line = QWidget(), "50,257 × 768 · float32 · tied head"
    pair.setLayout(row((ElidedLabel(line), 1), (ElidedLabel("no number here " * 9), 9)))
    assert clipped(place(pair, 0, 0, 200, 30)) == []


@given(
    st.lists(st.sampled_from(["tokens", "50,257", "7.46x", "14", "99.9%"]), max_size=6), st.integers(8, 200)
)
def test_shortened_text_holds_only_whole_numbers(qapp, words, room):
    text = " ".join(["of", *words])
    for shown in (elide(QFontMetrics(font()), text, room), shorten(text, room // 4)):
        numbers = re.findall(r"[\d.,]+", shown)
        assert numbers == re.findall(r"[\d.,]+", text)[: len(numbers)]


@given(
    st.integers(0, 900), st.lists(st.tuples(st.sampled_from([0, 40, 300]), st.integers(20, 200)), max_size=6)
)
def test_columns_get_what_they_need_and_overflow_only_if_that_is_too_much(room, columns):
    wanted, needed = [wish for wish, _ in columns], [need for _, need in columns]
    widths = share_width(room, wanted, needed)
    assert all(width >= need for width, need in zip(widths, needed, strict=True))
    assert sum(widths) <= max(room, sum(needed))
