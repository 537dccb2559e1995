"""The lists that say how a data file is read: field, documents, split, header and encoding."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QComboBox

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.formats.data import DataSource, Preview
from tokenloupe.formats.data.files import CODE
from tokenloupe.gui.widgets.text import tip

_HEADERS = {"Header: automatic": None, "Has a header": True, "No header": False}
_DOCUMENTS = {
    "A document per line": "line",
    "A document per paragraph": "paragraph",
    "A document per file": "file",
}
_ENCODINGS = {
    "Encoding: detect": None,
    "UTF-8": "utf-8",
    "UTF-16 LE": "utf-16-le",
    "UTF-16 BE": "utf-16-be",
    "Western (1252)": "cp1252",
    "Western (Mac)": "mac-roman",
    "Central European (1250)": "cp1250",
    "Central European (ISO)": "iso8859-2",
    "Cyrillic (1251)": "cp1251",
    "Cyrillic (KOI8-R)": "koi8-r",
    "Greek (1253)": "cp1253",
    "Turkish (1254)": "cp1254",
    "Hebrew (1255)": "cp1255",
    "Arabic (1256)": "cp1256",
    "Baltic (1257)": "cp1257",
    "Vietnamese (1258)": "cp1258",
    "Thai (874)": "cp874",
    "Japanese (Shift JIS)": "cp932",
    "Japanese (EUC)": "euc-jp",
    "Korean (949)": "cp949",
    "Chinese (GB 18030)": "gb18030",
    "Chinese (Big5)": "cp950",
}


class ReadingChoices(QObject):
    """The owner lays the lists out. Each is visible only while it applies to the file."""

    chosen = Signal(object)  # the `DataSource` with the user's choice

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._source = DataSource("")
        self._boxes: list[QComboBox] = []
        self.field = self._box("field", "The field to read", 11)
        self.documents = self._box("documents", "What counts as one document", 16)
        self.split = self._box("split", "The list or sheet to read", 12)
        self.header = self._box("header", "Whether the first row names the columns", 14)
        self.encoding = self._box("encoding", "Choose it if the letters look wrong", 14)

    def _box(self, name: str, tooltip: str, length: int) -> QComboBox:
        box = QComboBox()
        box.setAccessibleName(name.capitalize())
        box.setToolTip(tip(tooltip))
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(length)
        box.activated.connect(partial(self._choose, name, box))
        self._boxes.append(box)
        return box

    def _choose(self, name: str, box: QComboBox, _index: int) -> None:
        source = replace(self._source, field=None) if name == "header" else self._source  # the names change
        self.chosen.emit(replace(source, **{name: box.currentData()}))

    def hide(self) -> None:
        for box in self._boxes:
            box.hide()

    def offer(self, source: DataSource, preview: Preview, are_terms: bool) -> None:
        self._source = source
        found = f"Field: {preview.used[0]}" if preview.used else "Choose a field…"
        found = wording.count(len(preview.used), "field") if preview.used[1:] else found
        fields = {"Automatic" if source.field else found: None} | {name: name for name in preview.fields}
        _fill(self.field, fields, source.field, len(fields) > 2 or bool(source.field))
        usual = "file" if preview.kind == CODE else "line"
        is_prose = preview.kind in ("text", CODE) and not are_terms
        _fill(self.documents, _DOCUMENTS, source.documents or usual, is_prose)
        splits = {"Split: automatic": None} | {name: name for name in preview.splits}
        _fill(self.split, splits, source.split, len(preview.splits) > 1)
        _fill(self.header, _HEADERS, source.header, preview.kind in ("CSV", "TSV", "workbook"))
        _fill(
            self.encoding, _ENCODINGS, source.encoding, preview.kind not in ("Parquet", "Arrow", "workbook")
        )


def _fill(box: QComboBox, items: Mapping[str, object], current: object, applies: bool) -> None:
    listed = dict(items) if current in items.values() else {**items, str(current): current}
    box.clear()
    for label, value in listed.items():
        box.addItem(show_text(label), value)
    box.setCurrentIndex(list(listed.values()).index(current))
    box.setVisible(applies)
