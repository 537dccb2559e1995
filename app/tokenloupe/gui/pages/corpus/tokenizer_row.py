"""The tokenizers that are measured: A and B from the top of the window, and any number more."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import button, literal, row, tip
from tokenloupe.sources import TokenizerSource, describe_tokenizer


class MoreTokenizers(QWidget):
    """A source joins the list only once it has opened, so that a typing slip costs no results."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.sources: list[str] = []
        self._trying = ""
        self._job = Job(self)
        self._job.finished.connect(self._opened)
        self.status = JobStatus(self._job, "Opening the tokenizer")  # the page gives it a place
        self.entry = QLineEdit(placeholderText="Add a tokenizer: Hub ID or path")
        self.entry.setAccessibleName("Add a tokenizer")
        self.entry.setToolTip(tip("Press Enter to measure it beside A and B"))
        self.entry.setFixedWidth(215)
        self.entry.returnPressed.connect(lambda: self.add(self.entry.text().strip()))
        self.entry.textEdited.connect(self.status.hide)
        self.menu = QMenu(self)
        self.menu_button = button("", role="link", tooltip="Add a tokenizer from disk, or remove one")
        self.menu_button.setAccessibleName("Further tokenizers")
        self.menu_button.setMenu(self.menu)
        self.setLayout(row(self.entry, self.menu_button, spacing=2))
        self._fill_menu()

    def add(self, source: str) -> None:
        if source:
            self._trying = source
            self._job.start(describe_tokenizer, TokenizerSource(source))

    def set_sources(self, sources: Sequence[str]) -> None:
        self.sources = list(dict.fromkeys(sources))
        self._fill_menu()
        self.changed.emit()

    def remove(self, source: str) -> None:
        self.set_sources([each for each in self.sources if each != source])

    def dismiss_problem(self) -> None:
        self.status.setVisible(self._job.running)

    def _opened(self) -> None:
        self.entry.clear()
        self.set_sources([*self.sources, self._trying])

    def _fill_menu(self) -> None:
        self.menu.clear()
        self.menu.addAction(
            "Add a file…", lambda: self.add(str(files.ask_open_file(self, "Add a tokenizer") or ""))
        )
        self.menu.addAction(
            "Add a folder…", lambda: self.add(str(files.ask_folder(self, "Add a tokenizer") or ""))
        )
        self.menu.addSeparator()
        for source in self.sources:
            self.menu.addAction(literal(f"Remove {show_text(source)}"), partial(self.remove, source))
        self.menu_button.setText(f"{len(self.sources)} added ▾" if self.sources else "Browse ▾")
