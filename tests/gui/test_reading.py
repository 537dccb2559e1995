"""Questions and notes about files, on the pages that read them."""

import json

from PySide6.QtCore import QPoint, Qt

from tokenloupe.checks.selection import MAX_SAMPLES

LEFT = Qt.MouseButton.LeftButton


def test_an_unclear_list_is_asked_about_and_can_be_read_again(window, qtbot, settle, tmp_path):
    window.session.open("model", "example:model")
    page = window.show_page("expand")
    settle()
    page.open_wizard(["mine"])
    step = page.wizard.steps[0]
    (path := tmp_path / "codes.csv").write_text("code,meaning\nE11.9,Diabetes\nI10,Hypertension\n")
    step.accept_drop(path)
    settle()
    assert step.dialog.isVisible() and not step.dialog.import_button.isEnabled()
    qtbot.keyClick(step.dialog.picker.reading.field, Qt.Key.Key_Down)
    settle()
    qtbot.mouseClick(step.dialog.import_button, LEFT)
    settle()
    assert step.editor.toPlainText().split() == ["mine", "E11.9", "I10"]

    path.write_text("Drug\nmetformin\n")
    step.accept_drop(path)
    settle()
    assert "may be a header" in step.notes.text() and "Drug" in step.editor.toPlainText()
    qtbot.mouseClick(step.reread_button, LEFT)
    settle()
    qtbot.keyClick(step.dialog.picker.reading.header, Qt.Key.Key_Down)
    settle()
    qtbot.mouseClick(step.dialog.import_button, LEFT)
    settle()
    assert step.editor.toPlainText().split() == ["mine", "E11.9", "I10", "metformin"]
    assert not step.notes.isVisible()


def test_doctor_says_what_it_sampled_and_offers_all(window, qtbot, settle, tmp_path):
    total = MAX_SAMPLES + 100
    (path := tmp_path / "train.json").write_text(json.dumps([{"input_ids": [5, 6]}] * total))
    window.session.open("model", "example:model")
    page = window.show_page("doctor")
    assert page.accept_drop(path) and not page.accept_drop(tmp_path / "model.safetensors")
    settle()
    assert f"of the data's {total:,} rows" in page.verdict.label.text()
    assert "an even sample" in page.inputs.data.message.text()
    qtbot.mouseClick(page.inputs.all_rows, LEFT, pos=QPoint(8, page.inputs.all_rows.height() // 2))
    settle()
    assert page.diagnosis.rows_checked == total and not page.inputs.data.message.text()


def test_corpus_shows_what_only_the_whole_reading_finds(window, settle, tmp_path):
    late = "Zażółć gęślą jaźń, gorączka i ból żołądka.\n".encode("cp1250")
    (path := tmp_path / "a.txt").write_bytes((b"plain words " * 100 + b"\n") * 300 + late * 3)
    window.session.open("a", "example:model")
    page = window.show_page("corpus")
    page.accept_drop(path)
    settle()
    assert "cp1250" in page.picker.message.text() and page.picker.reading.encoding.isVisible()
