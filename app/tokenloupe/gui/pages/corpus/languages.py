"""The tab that compares languages on parallel text."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QScrollArea, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.corpus.languages import LanguageComparison, compare_languages
from tokenloupe.corpus.names import letter, short_names
from tokenloupe.corpus.samples import PARALLEL
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.corpus.heat_map import HeatMap
from tokenloupe.gui.pages.corpus.splits import LinkTable
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column
from tokenloupe.gui.widgets.text import button, row
from tokenloupe.sources import TokenizerSource


class LanguagesTab(Card):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__("Parallel text")
        self.folder = ""  # empty for the built-in sample
        self.comparison: LanguageComparison | None = None
        self._sources: Sequence[TokenizerSource] = ()
        self._outdated = True
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show)
        self.job.failed.connect(self._stopped)
        self.job.cancelled.connect(self._stopped)
        self.sample_button = button("Use the sample", lambda: self.use_folder(""), "link")
        self.folder_button = button(
            "Open a FLORES folder…", self._browse, tooltip="Or any folder with a file for each language"
        )
        self.header.addWidget(self.sample_button)
        self.header.addWidget(self.folder_button)

        self.heat_map = HeatMap()
        scroll = QScrollArea(widgetResizable=True)
        scroll.setAccessibleName("Heat map")
        scroll.setWidget(self.heat_map)
        self.table = LinkTable("Tokens by language", link_column=0)
        self.table.item_activated.connect(lambda language: session.open_on_compare(language.example))
        self._content = QWidget()
        self.empty = EmptyState()
        self._content.setLayout(row((scroll, 2), (self.table, 1), spacing=16))
        self.status = JobStatus(self.job, "Measuring languages")
        self.body.addWidget(self.status)
        self.body.addWidget(self._content, 1)
        self.body.addWidget(self.empty, 1)

    def use_sources(self, sources: Sequence[TokenizerSource]) -> None:
        self._sources = sources
        self.use_folder(self.folder)

    def use_folder(self, folder: str) -> None:
        self.job.cancel()
        self.folder = folder
        self.comparison = None
        self._outdated = True
        self._content.hide()
        self.empty.show()
        self.sample_button.setVisible(bool(folder))
        self.hint.show_text(show_text(folder))
        if self.isVisible():
            self.measure()
        self.changed.emit()

    def measure(self) -> None:
        """If it has not been done for these sources."""
        if self._outdated and self._sources:
            self._outdated = False
            self.empty.say("Counting each language's tokens…")
            names = [letter(index) for index in range(len(self._sources))]
            self.job.start(compare_languages, self._sources, self.folder or PARALLEL.data.path, names)

    def _browse(self) -> None:
        if folder := files.ask_folder(self, "Open a FLORES folder"):
            self.use_folder(str(folder))

    def _stopped(self) -> None:
        self.empty.say("No languages were measured.", ("Try again", lambda: self.use_folder(self.folder)))
        self.changed.emit()

    def _show(self, comparison: LanguageComparison) -> None:
        self.comparison = comparison
        self.heat_map.show_comparison(replace(comparison, names=short_names(comparison.tokenizers)))
        what = show_text(Path(self.folder).name) if self.folder else "A short model-written sample"
        self.hint.show_text(
            f"{what}: {comparison.sentences:,} sentences in {len(comparison.languages)} languages"
        )
        link = Column(
            "Language",
            lambda each: each.name,
            tooltip="Click to open it on Compare",
            colour=lambda _: "a_edge",
        )
        self.table.set_columns([link, *map(_tokens_column, range(len(comparison.names)))])
        self.table.set_items(comparison.languages)
        self.empty.hide()
        self._content.show()
        self.changed.emit()


def _tokens_column(index: int) -> Column:
    return Column(letter(index), lambda each: each.tokens[index], ",", 68, f"Tokens under {letter(index)}")
