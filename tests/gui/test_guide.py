"""The guided examples, clicked through offline, on the built-in model."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QWidget

from behaviour_cases import copy_of_toy
from gui.clipping import SCREEN, clipped
from offensive import offensive
from served_cases import EXAMPLE
from tokenloupe.gui.guide import TOUR_TITLES
from tokenloupe.gui.slides.painting import cut_texts
from tokenloupe.gui.widgets.text import column

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def tour(window, qtbot, settle, monkeypatch, tmp_path):
    for name, value in (("HF_HUB_OFFLINE", "1"), ("HF_HOME", tmp_path), ("HF_HUB_CACHE", tmp_path)):
        monkeypatch.setenv(name, str(value))

    def click(widget):
        qtbot.mouseClick(widget, LEFT)
        settle()
        if not window.presenting:
            window.resize(*SCREEN)
            assert not clipped(window)

    def begin(number):
        window.session.open_on_compare("my own text")
        click(window.sidebar.tour_buttons[TOUR_TITLES[number]])
        assert "built-in" in window.guide.heading.text()
        return click, window.guide

    return begin


def presented(window, qtbot):
    """The example's slides, once it has run ahead to its end."""
    qtbot.mouseClick(window.guide.slides_button, LEFT)
    stage = window.stage
    qtbot.waitUntil(lambda: all(slide.state != "working" for slide in stage.slides), timeout=180_000)
    assert [slide.sentence for slide in stage.slides if slide.state != "ready" or cut_texts(slide)] == []
    assert not offensive([repr(stage.slides)])
    assert window.guide.slides(quote_data=False) == stage.slides  # nothing in it is the user's
    return stage.slides


def test_debugging_as_slides_repairs_by_itself_and_esc_shows_the_slides_page(window, tour, qtbot, settle):
    _, guide = tour(0)
    slides = presented(window, qtbot)
    assert slides[0].tone in ("warning", "bad") and slides[-1].tone == "good"
    assert float(slides[0].figures[0].value) > 1.5 * float(slides[-1].figures[0].value)
    for key in (Qt.Key.Key_Right, Qt.Key.Key_Right, Qt.Key.Key_Escape):
        qtbot.keyClick(window.stage, key)
    settle()
    assert (guide.index, window.stack.page_name) == (2, "compare")
    assert window.page("compare").verdict.property("tone") == "bad"


def test_debugging_goes_from_garbage_to_the_repair(window, tour):
    window.setGeometry(0, 0, 1280, 720)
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
    assert (
        doctor.repair_dialog.frameGeometry().top()
        > guide.text.mapToGlobal(guide.text.rect().bottomLeft()).y()
    )
    click(doctor.repair_dialog.write_button)
    click(doctor.repair_dialog.open_button)
    click(guide.next_button)
    assert window.stack.page_name == "behaviour" and "predicts exactly as" in behaviour.verdict.label.text()
    click(guide.leave_button)
    assert (window.session.text, window.session.model.source) == ("my own text", "")


def test_slides_are_the_users_own_once_they_have_opened_something(window, tour, settle, tmp_path):
    tour(1)
    window.session.open("a", copy_of_toy(tmp_path / "mine"))
    settle()
    window.present(True)
    assert window.stage.slide.key == "split" and "mine" in window.stage.slide.subject


def test_a_dialog_too_large_to_go_below_the_text_repeats_it(window, tour):
    _, guide = tour(1)
    dialog = QDialog(window)
    dialog.setLayout(column(content := QWidget()))
    content.setMinimumHeight(window.screen().size().height())
    dialog.show()
    QApplication.instance().focusWindowChanged.emit(dialog.windowHandle())
    assert dialog.findChild(QLabel).text() == guide.text.text()


def test_families_ends_on_the_languages(window, tour, qtbot):
    click, guide = tour(1)
    while guide.next_button.isVisible():
        click(guide.next_button)
    assert window.page("corpus").languages.comparison is not None
    assert window.page("corpus").languages.comparison.decision.winner in presented(window, qtbot)[-1].sentence
    qtbot.keyClick(window.stage, Qt.Key.Key_Escape)
    click(guide.stay_button)
    assert not guide.isVisible() and window.stack.page_name == "corpus"
    window.session.open("model", str(EXAMPLE))
    assert (window.session.a.source, window.session.b.source) == (str(EXAMPLE), "")


def test_expanding_ends_in_a_report(window, tour, qtbot, monkeypatch, tmp_path):
    click, guide = tour(2)
    for index in range(1, 3):
        click(guide.next_button)
        assert guide.index == index
    proof = next(slide for slide in presented(window, qtbot) if slide.key.endswith("proof"))
    assert proof.tone == window.page("expand").wizard.step.panel.result.tone
    for key in (Qt.Key.Key_End, Qt.Key.Key_Escape):
        qtbot.keyClick(window.stage, key)
    monkeypatch.setattr("tokenloupe.gui.widgets.files.ask_save_file", lambda *_: tmp_path / "report.html")
    click(window.page("expand").wizard.step.panel.report.button)
    assert "bits per byte" in (tmp_path / "report.html").read_text(encoding="utf-8").lower()
