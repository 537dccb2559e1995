"""Work in turns ends in the same window as work done at once."""

import random

import pytest
from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from real import DISTILGPT2, model_folder
from tokenloupe.compare.samples import BUILT_IN_SOURCES, sample_text
from tokenloupe.gui.afterwards import Afterwards
from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.theme import theme
from tokenloupe.gui.turns import REPAINT, Turns


def counting(seen, name):
    for number in range(3):
        seen.append(f"{name}{number}")
        QTimer.singleShot(0, lambda: seen.append("event"))
        yield REPAINT


def test_events_come_between_turns_and_a_new_start_drops_the_old_steps(qtbot):
    seen, owner = [], QObject()
    turns = Turns(owner)
    turns.start(counting(seen, "old"))
    turns.start(counting(seen, "new"))
    assert not dispatcher().idle
    qtbot.waitUntil(lambda: dispatcher().idle)
    assert seen == ["new0", "event", "new1", "event", "new2", "event"]


@pytest.mark.parametrize("name", PAGE_NAMES)
def test_a_page_can_be_opened_at_any_point_of_its_building(window, settle, name):
    """And everything that it will listen to may happen between any two of its steps."""
    window.session.open_all(BUILT_IN_SOURCES)
    for number, _ in enumerate(step for step in window.prepare_page(name) if step is REPAINT):
        window.session.set_text(f"text {number}")
        window.session.swap()
        theme().choose("dark" if number == 1 else "light")
        settle()
    assert name not in window.capture().pages
    page = window.show_page(name)
    settle()
    assert page.isVisible() and window.capture().pages[name] == page.save_state()


def test_opening_a_page_overtakes_the_building_after_a_launch(window, qtbot, settle):
    window.session.open("a", BUILT_IN_SOURCES["a"])
    window.show_page("compare")
    afterwards = Afterwards(window)
    qtbot.waitUntil(lambda: "doctor" in window._frames, timeout=60_000)
    assert window.show_page("doctor").empty.isVisible()
    qtbot.waitUntil(lambda: afterwards.finished, timeout=60_000)
    assert window.stack.count() == len(PAGE_NAMES) + 1
    page = window.show_page("embeddings")
    assert page.tabs.currentWidget() is page.vocabulary


@pytest.mark.parametrize("name", ["compare", "embeddings"])
def test_what_is_on_screen_in_the_end_is_the_whole_picture(window, settle, name):
    model = str(model_folder(DISTILGPT2))
    window.session.open_all({"a": model, "b": BUILT_IN_SOURCES["b"], "model": model})
    window.session.set_text(sample_text("Several scripts") * 20)
    page = window.show_page(name)
    settle()
    view = page.lanes.viewport() if name == "compare" else page.map.plot.viewport()
    middle = view.rect().adjusted(12, 12, -12, -12)
    on_screen = QApplication.primaryScreen().grabWindow(window.winId()).toImage()
    on_screen = on_screen.copy(middle.translated(view.mapTo(window, view.rect().topLeft())))
    assert on_screen.convertToFormat(on_screen.Format.Format_RGB32) == view.grab(middle).toImage()


def test_the_end_of_a_long_text_is_reached_before_and_after_all_its_lines_are_broken(window, qtbot, settle):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare("one line\n" * 3000 + "the hospital " * 9000)
    settle()
    page = window.page("compare")
    last, bar = page.shown[len(page.shown) - 1], page.lanes.verticalScrollBar()
    whole_range = bar.maximum()
    page.lanes.set_flowing(False)  # which lays it out anew
    assert bar.maximum() != whole_range
    page.marks.select(last)
    assert page.lanes.mark_at(page.lanes.rect_of(last).center()) == last
    assert bar.value() == bar.maximum() == whole_range


def test_a_long_text_keeps_its_place_when_the_window_changes(window, settle):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare("the hospital " * 9000 + "one line\n" * 3000)
    settle()
    page = window.page("compare")
    bar = page.lanes.verticalScrollBar()
    bar.setValue(position := bar.maximum() - 5000)
    window.resize(window.width() - 10, window.height())
    settle()
    assert bar.value() == position
    window.present(True)
    settle()
    page.table.scrollToBottom()
    window.present(False)
    assert len(page.table.rows_on_screen()) < 50


def test_a_verdict_always_has_the_height_of_its_sentence(window, qtbot, settle):
    window.show_page("compare")
    bar, dice = window.notice, random.Random(0)
    for _ in range(40):
        bar.setVisible(dice.random() < 0.7)
        qtbot.wait(1)
        bar.say("word " * dice.choice([3, 32, 36, 90]), "info", dice.choice([None, ("A long action", print)]))
        bar.show()
        if dice.random() < 0.3:
            window.resize(dice.randrange(1280, 1500), 900)
        settle()
        needed = bar.label.heightForWidth(bar.label.width())
        assert needed <= bar.label.height() <= max(needed, bar.action_button.sizeHint().height())


def test_an_edit_ends_a_selection_of_several_rows(window, qtbot, settle):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare("The hospital")
    settle()
    page = window.page("compare")
    qtbot.keyClick(page.table, Qt.Key.Key_A, Qt.KeyboardModifier.ControlModifier)
    assert len(page.table.selected_items()) > 1
    qtbot.keyClicks(page.editor, "A ")
    settle()
    assert page.table.selected_items() == [page.marks.selected]
