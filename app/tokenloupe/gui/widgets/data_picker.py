"""Choosing a file, a folder or a built-in sample, with its first rows and how they are read."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QComboBox, QWidget

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.corpus.samples import SAMPLES, sample_at
from tokenloupe.formats.data import DataSource, Preview, preview_data
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.frame import RowOrColumn
from tokenloupe.gui.widgets.reading_choices import ReadingChoices
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, set_tone, tip

_FILTERS = (
    "Data (*.txt *.md *.jsonl *.ndjson *.json *.csv *.tsv *.xlsx *.parquet *.arrow *.gz *.bz2 *.xz);;"
    "All files (*)"
)
_HINT = "Or drop text, code, JSON, CSV, xlsx, Parquet or a folder here."
_SAVED = {"field": str, "encoding": str, "documents": str, "header": bool, "split": str}


class DataPicker(QWidget):
    """`changed` gives the new `DataSource` or None, whether the user or `set_source` changed it."""

    changed = Signal(object)
    previewed = Signal(object)  # a `Preview`

    def __init__(
        self,
        parent: QWidget | None = None,
        *,
        show_rows: bool = False,
        optional: bool = True,
        are_terms: bool = False,
    ) -> None:
        super().__init__(parent)
        self._source: DataSource | None = None
        self._are_terms = are_terms
        self._preview_notes: tuple[str, ...] = ()
        self._job_notes: tuple[str, ...] = ()
        self.setAccessibleName("Data")
        self.setAcceptDrops(True)

        self.choice = QComboBox()
        self.choice.setAccessibleName("Corpus")
        self.choice.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.choice.setMinimumContentsLength(17)
        self.reading = ReadingChoices(self)
        self.reading.chosen.connect(self.set_source)
        if optional:
            self.choice.addItem("No corpus", "")
        for sample in () if are_terms else SAMPLES:
            self.choice.addItem(f"Sample: {sample.title.lower()}", sample.data.path)
        self.choice.activated.connect(lambda: self._choose(self.choice.currentData()))
        self.file_button = button("File…", self._browse_file, tooltip="Open a data file")
        self.folder_button = button(
            "Folder…", self._browse_folder, tooltip="Read every data file in a folder"
        )
        self.rows_button = button(
            "Preview", role="quiet", tooltip="Show the first rows, and choose how they are read"
        )
        self.rows_button.setCheckable(True)
        self.rows_button.setChecked(show_rows)
        self.rows_button.toggled.connect(self._show_rows)
        self.summary = ElidedLabel(role="muted")
        self.message = Label(wrap=True)
        self.rows = DataTable(
            "First rows",
            [
                Column("Line", lambda item: item[0], ",", 56, "Where the row starts in its file"),
                Column("Term" if are_terms else "Text", lambda item: item[1], tooltip="What is tokenized"),
            ],
            sortable=False,
        )
        self.rows.setFixedHeight(128)
        reading = self.reading
        self._details = QWidget()
        self._details.setLayout(row((self.message, 1), reading.split, reading.header, reading.encoding))
        which = row(self.choice, self.file_button, self.folder_button, None)
        how = row(reading.field, reading.documents, (self.summary, 1), self.rows_button)
        self.setLayout(column(RowOrColumn(which, (how, 1)), self._details, self.rows))
        self.folder_button.setVisible(not are_terms)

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

    def show_notes_of(self, job: Job) -> None:
        """A job that reads all the data finds more to note than the first rows show."""
        job.finished.connect(lambda: self._note(job.notes))

    def save_state(self) -> dict[str, Any]:
        """A sample is saved by name, since its path depends on the installation."""
        if self._source is None:
            return {}
        sample = sample_at(self._source.path)
        chosen = {name: value for name in _SAVED if (value := getattr(self._source, name)) is not None}
        return ({"sample": sample.file} if sample else {"path": self._source.path}) | {"field": None} | chosen

    def restore_state(self, state: dict[str, Any]) -> None:
        path = next(
            (each.data.path for each in SAMPLES if each.file == state.get("sample")), state.get("path")
        )
        chosen = {name: state[name] for name, kind in _SAVED.items() if isinstance(state.get(name), kind)}
        with suppress(InputError):  # edited by hand
            self.set_source(DataSource(path, **chosen) if isinstance(path, str) else None)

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

    def _use(self, source: DataSource | None) -> None:
        is_same_file = source and self._source and source.path == self._source.path
        self._source = source
        self._load(keep_choices=bool(is_same_file))
        self.changed.emit(source)

    def _load(self, keep_choices: bool = False) -> None:
        path = self._source.path if self._source else ""
        if path and self.choice.findData(path) < 0:
            self.choice.addItem(show_text(Path(path).name or path), path)
        self.choice.setCurrentIndex(self.choice.findData(path))
        self.choice.setToolTip(tip(show_text(path)))
        self.summary.show_text("Reading the first rows…" if path else _HINT)
        self.rows_button.setVisible(bool(path) and not self._are_terms)
        self.rows.set_items(())
        self._preview_notes = self._job_notes = ()
        if not keep_choices:  # one of them has the focus
            self.reading.hide()
            self._say("")
        if self._source:
            self._job.start(preview_data, self._source, self._are_terms)
        else:
            self._job.cancel()

    def _show_preview(self, preview: Preview) -> None:
        assert self._source is not None
        self.reading.offer(self._source, preview, self._are_terms)
        facts = [
            "model-written" if sample_at(self._source.path) else "",
            wording.count(preview.files, "file") if preview.files > 1 else "",
            preview.kind,
            f"{preview.shape} rows" if preview.shape != "plain" else "",
            wording.size(preview.size),
        ]
        self.summary.show_text(" · ".join(filter(None, facts)))
        self.rows.set_items(preview.rows)
        if preview.problem:
            problem = preview.problem
            self._say(f"✕ {Path(problem.subject).name}: {problem.cause} {problem.fix}", "bad")
        else:
            self._preview_notes = preview.notes
            self._note(self._job_notes)
        self.previewed.emit(preview)

    def _note(self, job_notes: tuple[str, ...]) -> None:
        self._job_notes = job_notes
        if self._source:
            self._say(wording.paragraph(list(dict.fromkeys([*self._preview_notes, *job_notes]))))

    def _show_problem(self, problem: object) -> None:
        self.summary.show_text("")
        self._say(f"✕ {problem}", "bad")

    def _say(self, message: str, tone: str = "warning") -> None:
        self.message.setText(show_text(wording.without_flags(message)))
        set_tone(self.message, tone)
        self._show_rows()

    def _show_rows(self) -> None:
        is_open = self.rows_button.isChecked() and self._source is not None
        self.rows.setVisible(is_open and bool(self.rows.items))
        self._details.setVisible(is_open or bool(self.message.text()))
