"""The tab "Trained against served", and saving a template through Repair."""

import shutil

from PySide6.QtCore import Qt

from doctor_workshop import CHATML
from tokenloupe.gui.pages.doctor.repair_dialog import open_template_repair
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
