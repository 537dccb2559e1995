"""The guided examples, clicked through offline, on the built-in model."""

import pytest
from PySide6.QtCore import Qt

from tokenloupe.gui.guide import TOUR_TITLES

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def tour(window, qtbot, settle, monkeypatch, tmp_path):
    for name, value in (("HF_HUB_OFFLINE", "1"), ("HF_HOME", tmp_path), ("HF_HUB_CACHE", tmp_path)):
        monkeypatch.setenv(name, str(value))

    def click(widget):
        qtbot.mouseClick(widget, LEFT)
        settle()

    def begin(number):
        window.session.open_on_compare("my own text")
        click(window.sidebar.tour_buttons[TOUR_TITLES[number]])
        assert "built-in" in window.guide.heading.text()
        return click, window.guide

    return begin


def test_debugging_goes_from_garbage_to_the_repair(window, tour):
    click, guide = tour(0)
    behaviour, compare = window.page("behaviour"), window.page("compare")
    broken, sound = behaviour.tokens.result.bits_per_byte
    assert behaviour.verdict.property("tone") and broken > 1.5 * sound
    click(guide.next_button)
    assert len({answer.text for answer in behaviour.answers.result.answers}) == 2
    click(guide.next_button)
    assert compare.verdict.property("tone") == "bad"
    click(guide.next_button)
    doctor = window.page("doctor")
    assert "wrong-tokenizer" in {finding.code for finding in doctor.diagnosis.findings}
    click(guide.next_button)
    click(guide.next_button)
    assert guide.index == 4 and "Repair" in guide.unmet.text()
    click(doctor.repair_dialog.write_button)
    click(doctor.repair_dialog.open_button)
    click(guide.next_button)
    assert window.stack.page_name == "behaviour" and "predicts exactly as" in behaviour.verdict.label.text()
    click(guide.leave_button)
    assert (window.session.text, window.session.model.source) == ("my own text", "")


def test_families_ends_on_the_languages(window, tour):
    click, guide = tour(1)
    while guide.next_button.isVisible():
        click(guide.next_button)
    assert window.page("corpus").languages.comparison is not None
    click(guide.stay_button)
    assert not guide.isVisible() and window.stack.page_name == "corpus"


def test_expanding_ends_in_a_report(window, tour, monkeypatch, tmp_path):
    click, guide = tour(2)
    for index in range(1, 6):
        click(guide.next_button)
        assert guide.index == index
    monkeypatch.setattr("tokenloupe.gui.widgets.files.ask_save_file", lambda *_: tmp_path / "report.html")
    click(window.page("expand").wizard.step.panel.report.button)
    assert "bits per byte" in (tmp_path / "report.html").read_text(encoding="utf-8").lower()
