"""Presentation mode in the real window: keys, live results, and the PDF."""

import json

import pytest
from pypdf import PdfReader
from PySide6.QtCore import Qt

from behaviour_cases import copy_of_toy
from tokenloupe.compare.samples import BUILT_IN_SOURCES
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.slides.painting import cut_texts

Key = Qt.Key
CONTROL = Qt.KeyboardModifier.ControlModifier
TEXT = "The doctors at the zqzq hospital said"


@pytest.fixture
def present(window, qtbot):
    """Start presenting, and wait for every result."""

    def start():
        window.present(True)
        window.stage.refresh()
        qtbot.waitUntil(
            lambda: all(slide.state != "working" for slide in window.stage.slides), timeout=180_000
        )
        assert not [text for slide in window.stage.slides for text in cut_texts(slide)]
        return window.stage

    return start


@pytest.fixture
def save(window, qtbot, monkeypatch, tmp_path):
    """Press Ctrl+S, and give each page's text."""

    def pages(path=tmp_path / "slides.pdf"):
        monkeypatch.setattr("tokenloupe.gui.widgets.files.ask_save_file", lambda *_: path)
        path.unlink(missing_ok=True)
        qtbot.keyClick(window.stage, Key.Key_S, CONTROL)
        qtbot.waitUntil(path.exists, timeout=180_000)
        return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]

    return pages


@pytest.fixture
def comparing(window):
    window.session.open_all(BUILT_IN_SOURCES)
    window.session.open_on_compare(TEXT)
    return window


def test_keys_move_through_the_slides_and_leave(comparing, present, qtbot):
    stage = present()
    assert stage.geometry() == comparing.rect() and stage.index == 0
    first = stage.grab().toImage()
    for key, index in (
        (Key.Key_Left, 0),
        (Key.Key_Right, 1),
        (Key.Key_Right, 1),
        (Key.Key_Home, 0),
        (Key.Key_End, 1),
    ):
        qtbot.keyClick(stage, key)
        assert stage.index == index
    assert stage.slide.tone == "bad" and stage.grab().toImage() != first
    qtbot.keyClick(stage, Key.Key_Escape)
    assert not comparing.presenting and not comparing.isFullScreen() and comparing.session.text == TEXT


def test_only_the_pages_shortcuts_reach_the_window(comparing, present, qtbot):
    with qtbot.waitActive(comparing):
        comparing.activateWindow()
    stage = present()
    qtbot.keyClick(comparing.windowHandle(), Key.Key_X, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert comparing.session.a.source == BUILT_IN_SOURCES["a"]
    qtbot.keyClick(comparing.windowHandle(), Key.Key_4, CONTROL)
    qtbot.waitUntil(lambda: stage.slide.key == "families")
    qtbot.keyClick(comparing.windowHandle(), Key.Key_F11)
    assert not comparing.presenting


def test_a_slide_waits_for_its_result_and_follows_it(comparing, present, qtbot):
    comparing.present(True)
    assert comparing.stage.slide.state == "working"
    stage = present()
    before = stage.slide.picture
    comparing.session.set_text("the hospital")
    qtbot.waitUntil(lambda: stage.slide.picture not in (None, before))
    tokens = len(comparing.session.setup.a.open().encode_ids(["the hospital"])[0])
    assert stage.slide.picture.lanes[0].total == f"{tokens} tokens"


def test_every_empty_page_says_what_to_do(window, present, qtbot):
    for name in PAGE_NAMES:
        window.show_page(name)
        (slide,) = present().slides
        assert slide.state == "missing" and "Press Esc" in slide.detail, name
    qtbot.keyClick(window.stage, Key.Key_S, CONTROL)
    assert "no result" in window.stage.message.text()


def test_the_pdf_waits_for_the_results_and_has_a_slide_a_page(comparing, save):
    comparing.present(True)
    pages = save()
    assert len(pages) == len(comparing.stage.slides) == 2
    for page, slide in zip(pages, comparing.stage.slides, strict=True):
        assert slide.sentence.replace(" ", "") in page.replace(" ", "")


def test_the_pdf_replaces_no_input(window, present, monkeypatch, tmp_path):
    model = copy_of_toy(tmp_path / "model")
    window.session.open("model", model)
    window.session.open_on_compare(TEXT)
    config = tmp_path / "model" / "config.json"
    monkeypatch.setattr("tokenloupe.gui.widgets.files.ask_save_file", lambda *_: config)
    present().save_button.click()
    assert json.loads(config.read_text()) and "replace" in window.stage.message.text()


def test_a_broken_model_reads_broken(window, present, tmp_path):
    window.session.open("model", copy_of_toy(tmp_path / "model", config={"vocab_size": 99}))
    page = window.show_page("doctor")
    verdict, cause, *_, fix = present().slides
    assert (verdict.tone, cause.tone) == ("bad", "bad") and "broken" in verdict.sentence
    assert page.diagnosis.findings[0].title in cause.sentence and "repair" in fix.sentence


def test_the_pdf_quotes_a_text_only_when_asked(window, present, save, qtbot):
    window.session.open("model", BUILT_IN_SOURCES["model"])
    window.session.open_on_behaviour(text=TEXT, against="")
    stage = present()
    assert [slide.key for slide in stage.slides] == ["tokens", "answers"]
    assert "hospital" not in " ".join(save()) and "left out" in stage.message.text()
    qtbot.keyClick(stage, Key.Key_D, CONTROL)
    assert all("hospital" in page for page in save()) and "left out" not in stage.message.text()
