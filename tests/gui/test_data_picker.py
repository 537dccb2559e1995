from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from tokenloupe.corpus.samples import GENERAL
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.data_picker import DataPicker

LEFT = Qt.MouseButton.LeftButton


def shown(qtbot, **options):
    picker = DataPicker(**options)
    qtbot.addWidget(picker)
    picker.show()
    return picker


def test_browse_then_choose_the_field(qtbot, settle, tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text("id;title;body\n1;A b c;<b>D</b> e f\n")
    monkeypatch.setattr(files, "ask_open_file", lambda *_: path)
    picker, heard = shown(qtbot), []
    picker.changed.connect(heard.append)
    qtbot.mouseClick(picker.file_button, LEFT)
    settle()
    assert "Several of its fields" in picker.message.text() and picker.reading.field.isVisible()

    qtbot.keyClick(picker.reading.field, Qt.Key.Key_End)
    settle()
    qtbot.mouseClick(picker.rows_button, LEFT)
    assert heard == [DataSource(str(path)), DataSource(str(path), "body")]
    assert picker.rows.isVisible() and list(picker.rows.items) == [(2, "<b>D</b> e f")]
    assert not picker.message.text()


def test_drop_samples_and_state(qtbot, settle, tmp_path):
    picker, data = shown(qtbot, show_rows=True), QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(tmp_path))])
    picker.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier)
    )
    settle()
    assert picker.source() == DataSource(str(tmp_path)) and "no data files" in picker.message.text()

    qtbot.keyClick(picker.choice, Qt.Key.Key_Home)
    assert picker.source() is None
    qtbot.keyClick(picker.choice, Qt.Key.Key_Down)
    settle()
    assert "model-written" in picker.summary.text() and len(picker.rows.items) == 20
    other = shown(qtbot)
    other.restore_state(picker.save_state())
    assert other.source() == GENERAL.data


def test_documents_header_split_and_encoding_are_chosen_and_saved(qtbot, settle, tmp_path):
    picker = shown(qtbot)
    reading = picker.reading
    for name, content, box, key, before, after in (
        ("a.py", b"a\nb", reading.documents, Qt.Key.Key_Home, ["a\nb"], ["a", "b"]),
        ("a.csv", b"Drug\nsoma", reading.header, Qt.Key.Key_Down, ["Drug", "soma"], ["soma"]),
        ("a.json", b'{"train": ["a"], "test": ["b"]}', reading.split, Qt.Key.Key_End, ["a"], ["b"]),
        (
            "a.txt",
            "żołądek wątroba".encode("cp1250"),
            reading.encoding,
            Qt.Key.Key_W,
            None,
            ["¿o³¹dek w¹troba"],
        ),
    ):
        (tmp_path / name).write_bytes(content)
        picker.open(tmp_path / name)
        settle()
        assert before is None or [text for _, text in picker.rows.items] == before
        assert box.isVisible() and name in picker.message.text() and "--" not in picker.message.text()
        qtbot.keyClick(box, key)
        settle()
        assert [text for _, text in picker.rows.items] == after
        other = shown(qtbot)
        other.restore_state(picker.save_state())
        assert other.source() == picker.source()
