from PySide6.QtCore import Qt

from tokenloupe.gui.cache_dialog import CacheDialog


def test_one_item_is_cleared_and_then_all(qtbot, settle, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENLOUPE_HOME", str(tmp_path))
    files = {
        tmp_path / "cache/hub-v1/models--org--big/ranges/rows": 3_000_000,
        tmp_path / "cache/layouts/map.npz": 20_000,
        tmp_path / "config/settings.json": 2,
    }
    for path, size in files.items():
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(size))
    dialog = CacheDialog(None)
    qtbot.addWidget(dialog)
    dialog.show()
    settle()
    assert "holds 3.0 MB in 2 items" in dialog.verdict.label.text()
    assert not dialog.clear_selected_button.isEnabled()

    first = dialog.table.model().index(0, 0)
    assert (first.data(), first.siblingAtColumn(2).data()) == ("org/big", "3.0 MB")
    qtbot.mouseClick(
        dialog.table.viewport(), Qt.MouseButton.LeftButton, pos=dialog.table.visualRect(first).center()
    )
    qtbot.mouseClick(dialog.clear_selected_button, Qt.MouseButton.LeftButton)
    settle()
    assert dialog.verdict.label.text().startswith("Freed 3.0 MB. The cache holds 20.0 kB")
    assert [path.exists() for path in files] == [False, True, True]

    qtbot.mouseClick(dialog.clear_all_button, Qt.MouseButton.LeftButton)
    settle()
    assert dialog.empty.isVisible() and not dialog.clear_all_button.isEnabled()
    assert [path.exists() for path in files] == [False, False, True]
