"""Choosing a corpus: a file, a folder or a built-in sample, with its first rows and its field."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QComboBox, QWidget

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.corpus.samples import SAMPLES, sample_at
from tokenloupe.formats.data import DataSource, Preview, preview_data
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.theme import scaled
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, set_tone, tip

_FILTERS = "Data (*.txt *.jsonl *.ndjson *.json *.csv *.tsv *.parquet *.arrow *.gz *.bz2 *.xz);;All files (*)"
_HINT = "Or drop text, JSONL, JSON, CSV, TSV, Parquet, gzip or a folder here."


class DataPicker(QWidget):
    """`changed` gives the new `DataSource` or None, whether the user or `set_source` changed it."""

    changed = Signal(object)

    def __init__(
        self, parent: QWidget | None = None, *, show_rows: bool = False, optional: bool = True
    ) -> None:
        super().__init__(parent)
        self._source: DataSource | None = None
        self.setAccessibleName("Data")
        self.setAcceptDrops(True)

        self.choice, self.field = QComboBox(), QComboBox()
        self.field.setToolTip(tip("The field that holds the text"))
        for box, name, length in ((self.choice, "Corpus", 17), (self.field, "Field", 11)):
            box.setAccessibleName(name)
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setMinimumContentsLength(length)
        if optional:
            self.choice.addItem("No corpus", "")
        for sample in SAMPLES:
            self.choice.addItem(f"Sample: {sample.title.lower()}", sample.data.path)
        self.choice.activated.connect(lambda: self._choose(self.choice.currentData()))
        self.field.activated.connect(self._choose_field)
        self.file_button = button("File…", self._browse_file, tooltip="Open a data file")
        self.folder_button = button(
            "Folder…", self._browse_folder, tooltip="Read every data file in a folder"
        )
        self.rows_button = button("Preview", role="quiet", tooltip="Show the first rows as they are read")
        self.rows_button.setCheckable(True)
        self.rows_button.setChecked(show_rows)
        self.rows_button.toggled.connect(self._show_rows)
        self.summary = ElidedLabel(role="muted")
        self.message = Label(wrap=True)
        self.rows = DataTable(
            "First rows",
            [
                Column("Line", lambda item: item[0], ",", 56, "Where the row starts in its file"),
                Column("Text", lambda item: item[1], tooltip="What is tokenized"),
            ],
            sortable=False,
        )
        self.rows.setFixedHeight(scaled(128))
        controls = (self.choice, self.file_button, self.folder_button, self.field)
        self.setLayout(column(row(*controls, (self.summary, 1), self.rows_button), self.message, self.rows))

        self._job = Job(self)
        self._job.finished.connect(self._show_preview)
        self._job.failed.connect(self._show_problem)
        self._load()

    def source(self) -> DataSource | None:
        return self._source

    def set_source(self, source: DataSource | None) -> None:
        if source != self._source:
            self._use(source)

    def open(self, path: Path | None) -> None:
        if path:
            self._use(DataSource(str(path)))  # even if it is the same file, which may have been mended

    def reload(self) -> None:
        """For a file that has been mended since."""
        self._use(self._source)

    def save_state(self) -> dict[str, Any]:
        """A sample is saved by name, since its path depends on the installation."""
        if self._source is None:
            return {}
        sample = sample_at(self._source.path)
        return ({"sample": sample.file} if sample else {"path": self._source.path}) | {
            "field": self._source.field
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        path = next(
            (each.data.path for each in SAMPLES if each.file == state.get("sample")), state.get("path")
        )
        field = state.get("field")
        is_usable = isinstance(path, str) and isinstance(field, str | None)
        self.set_source(DataSource(str(path), field) if is_usable else None)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if files.dropped_path(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.open(files.dropped_path(event.mimeData()))
        event.acceptProposedAction()

    def _browse_file(self) -> None:
        self.open(files.ask_open_file(self, "Open data", _FILTERS))

    def _browse_folder(self) -> None:
        self.open(files.ask_folder(self, "Open a folder of data"))

    def _choose(self, path: str) -> None:
        if not self._source or path != self._source.path:
            self.set_source(DataSource(path) if path else None)

    def _choose_field(self) -> None:
        if self._source:
            self.set_source(DataSource(self._source.path, self.field.currentData()))

    def _use(self, source: DataSource | None) -> None:
        self._source = source
        self._load()
        self.changed.emit(source)

    def _load(self) -> None:
        path = self._source.path if self._source else ""
        if path and self.choice.findData(path) < 0:
            self.choice.addItem(show_text(Path(path).name or path), path)
        self.choice.setCurrentIndex(self.choice.findData(path))
        self.choice.setToolTip(tip(show_text(path)))
        self.summary.show_text("Reading the first rows…" if path else _HINT)
        self.rows_button.setVisible(bool(path))
        self.rows.set_items(())
        self._show_rows()
        self._say("")
        if not (self._source and self.field.hasFocus()):
            self.field.hide()
        if self._source:
            self._job.start(preview_data, self._source)
        else:
            self._job.cancel()

    def _show_preview(self, preview: Preview) -> None:
        assert self._source is not None
        chosen = self._source.field
        self.field.clear()
        found = " + ".join(preview.used) if not chosen and preview.used else ""
        self.field.addItem(
            show_text(f"Field: {found}") if found else "Automatic" if chosen else "Choose a field…"
        )
        for name in dict.fromkeys([*preview.fields, *([chosen] if chosen else [])]):
            self.field.addItem(show_text(name), name)
        self.field.setCurrentIndex(self.field.findData(chosen) if chosen else 0)
        self.field.setVisible(
            len(preview.fields) > 1 or bool(chosen) or bool(preview.problem and preview.fields)
        )

        facts = [
            "model-written" if sample_at(self._source.path) else "",
            wording.count(preview.files, "file") if preview.files > 1 else "",
            preview.kind,
            f"{preview.shape} rows" if preview.shape != "plain" else "",
            wording.size(preview.size),
        ]
        self.summary.show_text(" · ".join(filter(None, facts)))
        self.rows.set_items(preview.rows)
        self._show_rows()
        if preview.problem:
            problem = preview.problem
            self._say(f"✕ {Path(problem.subject).name}: {problem.cause} {problem.fix}", "bad")
        else:
            self._say(" ".join(preview.notes))

    def _show_problem(self, problem: object) -> None:
        self.summary.show_text("")
        self._say(f"✕ {problem}", "bad")

    def _say(self, message: str, tone: str = "warning") -> None:
        self.message.setText(show_text(message))
        set_tone(self.message, tone)
        self.message.setVisible(bool(message))

    def _show_rows(self) -> None:
        self.rows.setVisible(self.rows_button.isChecked() and bool(self.rows.items))
