"""The tokenizers that are measured: A and B from the top of the window, and any number more."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import scaled
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import literal, row
from tokenloupe.sources import TokenizerSource, describe_tokenizer


class MoreTokenizers(QWidget):
    """A source joins the list only once it has opened, so that a typing slip costs no results."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.sources: list[str] = []
        self._trying = ""
        self._job = Job(self)
        self._job.finished.connect(self._opened)
        self.status = JobStatus(self._job, "Opening the tokenizer")  # the page gives it a place
        self.picker = SourcePicker(
            "Add a tokenizer",
            "Add a tokenizer: Hub ID or path",
            "It is measured beside A and B.",
            for_tokenizer=True,
        )
        self.picker.field.setFixedWidth(scaled(225))
        self.picker.field.textEdited.connect(self.status.hide)
        self.picker.chosen.connect(self.add)
        self.picker.menu_opening.connect(self._offer_removal)
        self.setLayout(row(self.picker))

    def add(self, source: str) -> None:
        if source:
            self._trying = source
            self._job.start(describe_tokenizer, TokenizerSource(source))

    def set_sources(self, sources: Sequence[str]) -> None:
        self.sources = list(dict.fromkeys(sources))
        self.picker.menu_button.setText(f"{len(self.sources)} added ▾" if self.sources else "▾")
        self.changed.emit()

    def remove(self, source: str) -> None:
        self.set_sources([each for each in self.sources if each != source])

    def dismiss_problem(self) -> None:
        self.status.setVisible(self._job.running)

    def _opened(self) -> None:
        self.picker.show_source("")
        if self._session.a.source and not self._session.b.source:  # results would call it B anyway
            self._session.open("b", self._trying)
        else:
            self.set_sources([*self.sources, self._trying])

    def _offer_removal(self, menu: QMenu) -> None:
        for source in self.sources:
            menu.addAction(literal(f"Remove {show_text(source)}"), partial(self.remove, source))
