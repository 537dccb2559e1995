"""The tab "What is served", and saving a template through Repair."""

import shutil

import pytest
from PySide6.QtCore import Qt

from doctor_workshop import CHATML
from served_cases import (
    EXAMPLE,
    GO_LLAMA,
    asking,
    like_vllm,
    mock_server,
    model_copy,
    write_gguf,
    write_modelfile,
)
from tokenloupe.gui.pages.doctor.repair_dialog import open_template_repair
from tokenloupe.gui.pages.doctor.served_tab import ServedTab
from tokenloupe_resources import ROOT

LEFT = Qt.MouseButton.LeftButton


def test_a_template_is_saved_and_the_copy_takes_the_sources_place(qtbot, window, settle, tmp_path):
    source = str(shutil.copytree(ROOT / "example" / "other-tokenizer", tmp_path / "words"))
    window.session.open("a", "example:model")
    window.session.open("b", source)
    dialog = open_template_repair(window, window.session, source, CHATML)
    settle()
    assert dialog.changes.items[0].place == "the chat template"
    qtbot.mouseClick(dialog.write_button, LEFT)
    settle()
    assert "The chat template is saved" in dialog.verdict.label.text()
    qtbot.mouseClick(dialog.open_button, LEFT)
    settle()
    assert (window.session.a.source, window.session.b.source) == ("example:model", f"{source}-repaired")
    assert (tmp_path / "words-repaired" / "chat_template.jinja").read_text() == CHATML


@pytest.fixture
def tab(qtbot, window, settle):
    window.session.open("model", str(EXAMPLE))
    made = ServedTab(window.session)
    qtbot.addWidget(made)
    made.resize(1100, 420)
    made.show()
    made.show_request(asking(EXAMPLE))
    settle()
    return made


def test_what_is_typed_or_found_is_shown_in_two_lanes(qtbot, window, settle, tab, tmp_path):
    assert "Choose a GGUF" in tab.empty.label.text() and not tab.verdict.isVisible()
    model = model_copy(tmp_path / "model")
    weights = write_gguf(model / "tiny.gguf", CHATML.replace("{{ m.role }}\n", "{{ m.role }}: "))
    qtbot.keyClicks(tab.picker.field, str(weights))
    with qtbot.waitSignal(tab.changed):
        qtbot.keyClick(tab.picker.field, Qt.Key.Key_Return)
    settle()
    assert tab.served == str(weights) and tab.verdict.property("tone") == "bad"
    assert "trained on ↵" in tab.difference.text() and "served :" in tab.difference.text()
    flow = tab.sent.flow
    place, chip = next((place, chip) for place, chip in enumerate(flow.chips) if chip.side)
    qtbot.mouseClick(flow, LEFT, pos=flow.boxes[place].center())
    assert (chip.label, window.session.selection.row) == (":", chip.id)
    assert "<|im_end|>" in [each.label for each in tab.sent.stops.chips]

    write_modelfile(model / "Modelfile", "tiny.gguf", GO_LLAMA)
    tab.picker.choose("")
    tab.show_request(asking(model))
    settle()
    assert (tab.which.currentText(), tab.sent.title.text()) == ("Modelfile", "In the template")
    qtbot.keyClick(tab.which, Qt.Key.Key_Down)
    assert tab.verdict.label.text().startswith("tiny.gguf sends other tokens")


def test_a_restored_address_is_asked_only_after_a_click(qtbot, settle, tab):
    with mock_server(like_vllm(lambda messages: [5, 6])) as (address, asked):
        tab.restore_state({"address": address})
        tab.show_request(asking(EXAMPLE, server=address))
        settle()
        assert tab.server is None and not asked and tab.save_state()["address"] == address
        qtbot.mouseClick(tab.ask_button, LEFT)
        settle()
        assert tab.server == address and [chip.id for chip in tab.sent.flow.chips] == [5, 6]
        qtbot.keyClick(tab.address, Qt.Key.Key_Backspace)
        settle()
        assert tab.server is None and not tab.verdict.isVisible()
