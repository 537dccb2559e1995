"""Whether other programs give a written model's IDs, and its conversion to GGUF."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import QHeaderView, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.gguf import Converted, convert
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.settings import settings, store
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, button, column, row, set_tone
from tokenloupe.serving.llama_cpp import LlamaCpp
from tokenloupe.serving.runtimes import Runtime

_MARKS = {"same": "✓", "differs": "!", "not-checked": "–"}
_COLOURS = {"same": "good", "differs": "warning", "not-checked": "muted"}
_COLUMNS = (
    Column("Read by", lambda runtime: runtime.name, width=150),
    Column(
        "Against the IDs of training",
        lambda runtime: f"{_MARKS[runtime.status]} {runtime.summary}",
        colour=lambda runtime: _COLOURS[runtime.status],
    ),
)


def known_checkout() -> Path | None:
    """The user's llama.cpp, if it is still where it was."""
    with suppress(InputError):
        if checkout := LlamaCpp.given(settings().llama_cpp):
            return checkout.folder
    return None


class ServingPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._model = ""
        self._data: DataSource | None = None
        self.job = Job(self, Lane.LONG)
        self.table = DataTable("Runtimes", _COLUMNS, sortable=False)
        self.table.setWordWrap(True)
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.outcome = ElidedLabel(role="muted")
        self.convert_button = button(
            "Convert to GGUF…",
            self._convert,
            tooltip="With your checkout of llama.cpp, for it and for Ollama",
        )
        choose = button(
            "Choose llama.cpp…", self._choose_checkout, tooltip="Choose your checkout of llama.cpp"
        )
        actions = row((self.outcome, 1), choose, self.convert_button)
        self.setLayout(column((self.table, 1), JobStatus(self.job, "Converting"), actions, spacing=4))
        self.job.running_changed.connect(self.convert_button.setDisabled)
        self.job.finished.connect(self._converted)

    def show_model(self, folder: str, runtimes: Sequence[Runtime], data: DataSource | None) -> None:
        if folder != self._model:
            self._model = folder
            self._data = data
            self.job.cancel()
            self.table.set_items(runtimes)
            self.outcome.show_text("")

    def _choose_checkout(self) -> Path | None:
        if folder := files.ask_folder(self, "Choose your checkout of llama.cpp"):
            try:
                store(llama_cpp=str(LlamaCpp.at(folder).folder))
            except InputError as error:
                self._session.notify(str(error))
                return None
        return folder

    def _convert(self) -> None:
        checkout, name = known_checkout() or self._choose_checkout(), f"{Path(self._model).name}.gguf"
        if checkout and (out := files.ask_output(self, "Save the GGUF file", name, "GGUF (*.gguf)")):
            self.job.start(convert, self._model, checkout, out, self._data)

    def _converted(self, result: Converted) -> None:
        others = [each for each in self.table.items if each.name not in {r.name for r in result.runtimes}]
        self.table.set_items([*others, *result.runtimes])
        written = f"Wrote {Path(result.out).name} and {Path(result.modelfile).name}."
        self.outcome.show_text(
            show_text(" ".join([written, *result.notes])), f"{result.out}\n{result.verdict}"
        )
        set_tone(self.outcome, result.tone)
        if not self.isVisible():
            self._session.notify(written)
