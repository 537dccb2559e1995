"""Every page's way to save its result as an HTML or PDF report."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QCheckBox, QWidget

from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.text import button, row, tip

if TYPE_CHECKING:
    from tokenloupe.report.document import Document

Contents = Callable[..., "Document"]  # a `partial` of a report's builder, to be called in a worker
_FILTERS = "HTML (*.html);;PDF (*.pdf)"
_TITLE = "Report…"
QUOTE_TIP = "Let reports, saved slides and copied findings quote your data. Leave it off for what you share."


class ReportButton(QWidget):
    """`contents` gives what to report when the button is pressed, or None while there is nothing.

    With `can_quote`, the builder takes `quote_data`. `inputs` are those that the workspace does not name.
    """

    def __init__(
        self,
        session: Session,
        name: str,
        contents: Callable[[], Contents | None],
        role: str = "",
        *,
        can_quote: bool = True,
        inputs: Callable[[], Sequence[str]] = tuple,
    ) -> None:
        super().__init__()
        self._session = session
        self._name = name
        self._contents = contents
        self._inputs = inputs
        self.job = Job(self, Lane.SOLO)
        self.button = button(
            _TITLE, self.ask, role, "Save this as one HTML file or a PDF, for people to read"
        )
        self.setLayout(line := row(self.button))
        self.quote_box = QCheckBox("Quote data") if can_quote else None
        if box := self.quote_box:  # one choice, shown on each page that it matters to
            box.setToolTip(tip(QUOTE_TIP))
            box.setChecked(session.quote_data)
            box.clicked.connect(session.set_quote_data)
            session.quote_data_changed.connect(box.setChecked)
            line.addWidget(box)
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
        elif path := files.ask_output(self, "Save the report", self._name, _FILTERS, *self._inputs()):
            if self.quote_box:
                contents = partial(contents, quote_data=self._session.quote_data)
            self.job.start(save_report, path, contents)

    def _saved(self, path: Path) -> None:
        self._session.notify(f"Saved {path}")
