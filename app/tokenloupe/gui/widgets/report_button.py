"""Every page's way to save its result as an HTML or PDF report."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.text import button, row

Contents = tuple[Any, ...]  # a report's builder, then its arguments
_TITLE = "Report…"


class ReportButton(QWidget):
    """`contents` gives what to report when the button is pressed, or None while there is nothing."""

    def __init__(
        self, session: Session, name: str, contents: Callable[[], Contents | None], role: str = ""
    ) -> None:
        super().__init__()
        self._session, self._name, self._contents = session, name, contents
        self.job = Job(self, Lane.SOLO)
        self.button = button(
            _TITLE, self.ask, role, "Save this as one HTML file or a PDF, for people to read"
        )
        self.setLayout(row(self.button))
        self.job.running_changed.connect(
            lambda running: self.button.setText("Cancel report" if running else _TITLE)
        )
        self.job.finished.connect(self._saved)

    def ask(self) -> None:
        from tokenloupe.report.writing import save_report

        if self.job.running:
            self.job.cancel()
        elif (contents := self._contents()) is None:
            self._session.notify("There is nothing to report yet.")
        elif path := files.ask_save_file(self, "Save the report", self._name, "HTML (*.html);;PDF (*.pdf)"):
            self.job.start(save_report, path, *contents)

    def _saved(self, path: Path) -> None:
        self._session.notify(f"Saved {path}")
