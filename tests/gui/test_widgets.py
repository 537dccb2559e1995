"""The widgets that every page shares."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QApplication

from tokenloupe.gui.pages.expand.preview.neighbour_star import NeighbourStar
from tokenloupe.gui.theme import colours
from tokenloupe.gui.widgets.barcode import Barcode
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.placer import Placer
from tokenloupe.gui.widgets.source_picker import SourcePicker


@pytest.fixture
def show(window):
    def add(widget, width, height=30):
        widget.setParent(window)
        widget.resize(width, height)
        widget.show()
        return widget

    return add


def test_chips_wrap_within_the_width_and_those_left_out_are_counted(show):
    flow = show(ChipFlow("Tokens", print, most=5), 120)
    flow.show_chips(Chip(label) for label in ("a", "x" * 99, "שלום", "中文" * 9, "b", "c", "d"))
    assert flow.chips[-1].label == "+2 more"
    assert all(flow.rect().contains(box) for box in flow.boxes)
    assert not any(one.intersects(other) for one, other in combinations(flow.boxes, 2))


def test_only_a_chip_with_an_id_is_a_link(show, qtbot):
    chosen = []
    flow = show(ChipFlow("Tokens", lambda *token: chosen.append(token)), 300)
    flow.show_chips([Chip("zero", 0, "a"), Chip("new", side="b"), Chip("last", 7)])
    picture = flow.grab().toImage()
    fills = [picture.pixelColor(box.topLeft() + QPoint(8, 3)).name() for box in flow.boxes]
    assert fills == [colours().a_fill, colours().b_fill, colours().same]
    for box in flow.boxes[:2]:
        qtbot.mouseClick(flow, Qt.MouseButton.LeftButton, pos=box.center())
    for _ in range(2):
        qtbot.keyClick(flow, Qt.Key.Key_Right)
    assert chosen == [(0, "zero"), (7, "last")]


def test_a_typed_source_counts_on_enter_or_on_moving_on_but_not_halfway(show, qtbot):
    picker, chosen = show(SourcePicker("Base", ""), 300), []
    picker.chosen.connect(chosen.append)

    def leave(reason):
        QApplication.sendEvent(picker.field, QFocusEvent(QFocusEvent.Type.FocusOut, reason))

    qtbot.keyClicks(picker.field, ' "/my ')
    leave(Qt.FocusReason.ActiveWindowFocusReason)
    leave(Qt.FocusReason.PopupFocusReason)
    qtbot.keyClicks(picker.field, 'model" ')
    assert chosen == []
    leave(Qt.FocusReason.TabFocusReason)
    leave(Qt.FocusReason.MouseFocusReason)
    assert chosen == ["/my model"]

    qtbot.keyClicks(picker.field, "slip")
    qtbot.keyClick(picker.field, Qt.Key.Key_Escape)
    qtbot.keyClick(picker.field, Qt.Key.Key_Return)
    assert chosen == ["/my model", "/my model"]


def test_a_label_takes_the_first_side_with_room():
    placer = Placer(100, 40)
    boxes = [placer.place(80, 20, 30, 10, 5, ["right", "left", "above"]) for _ in range(3)]
    assert boxes == [QRect(45, 15, 30, 10), QRect(65, 5, 30, 10), None]


@pytest.mark.parametrize("label", ["ab", "pseudopseudohypoparathyroidism"])
def test_the_smallest_star_has_room_for_every_neighbour(show, label):
    star = show(NeighbourStar(), 0, 0)
    star.show_neighbours(label, [SimpleNamespace(id=at, label=label, cosine=1 - at / 10) for at in range(10)])
    assert all(link.isVisible() for link in star.links)


def test_a_barcode_can_share_a_scale_and_shows_what_is_not_finite(show):
    barcode = show(Barcode("Row"), 90)

    def stripes(full):
        barcode.show_values(np.array([1e-4, -1e-4, np.nan]), full)
        picture = barcode.grab().toImage()
        return [picture.pixelColor(x, 5).name() for x in (15, 45, 75)]

    assert stripes(None) == ["#149687", "#9650b4", colours().bad]
    assert stripes(1) == [colours().window, colours().window, colours().bad]
