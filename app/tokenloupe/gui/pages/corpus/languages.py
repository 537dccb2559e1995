"""The tab that compares languages on parallel text."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.wording import count
from tokenloupe.corpus.grids import LANGUAGES_KEY, languages_grid
from tokenloupe.corpus.languages import (
    LanguageComparison,
    LanguageResult,
    compare_languages,
    languages_renamed,
)
from tokenloupe.corpus.samples import PARALLEL
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.corpus.grid import GridTable
from tokenloupe.gui.pages.corpus.language_menu import LanguageMenu
from tokenloupe.gui.pages.corpus.links import Inspect, OpenOnCompare
from tokenloupe.gui.pages.corpus.why import WhyPanel
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row
from tokenloupe.sources import TokenizerSource


class LanguagesTab(Card):
    """The page puts `controls` where it has the choice of a corpus on the other tabs."""

    changed = Signal()

    def __init__(self, inspect: Inspect, open_on_compare: OpenOnCompare) -> None:
        super().__init__()
        self.setAccessibleName("Languages")
        self.folder = ""  # empty for the built-in sample
        self.only: list[str] = []  # empty for all
        self.comparison: LanguageComparison | None = None
        self.language: LanguageResult | None = None  # the one that is explained
        self._to_compare = open_on_compare
        self._sources: Sequence[TokenizerSource] = ()
        self._names: Sequence[str] = ()
        self._outdated = True
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show)
        self.job.failed.connect(self._stopped)
        self.job.cancelled.connect(self._stopped)

        self.menu = LanguageMenu(self)
        self.menu.chosen.connect(self._choose)
        self.choose_button = button("Choose languages")
        self.choose_button.setMenu(self.menu)
        self.folder_button = button(
            "Open a FLORES folder…", self._browse, tooltip="Or any folder with a file for each language"
        )
        self.sample_button = button("Use the sample", lambda: self.use_folder(""), "link")
        self.summary = ElidedLabel(role="muted")
        self.controls = QWidget()
        self.controls.setLayout(
            row(self.choose_button, self.folder_button, self.sample_button, (self.summary, 1))
        )

        self.table = GridTable("Tokens as a multiple of English")
        self.table.cell_chosen.connect(self._explain)
        self.table.item_activated.connect(self._open_on_compare)
        self.why = WhyPanel(inspect)
        self.key = Label(role="muted", wrap=True)
        self.compare_button = button("See it on Compare", self._open_on_compare, "link")
        self._content = QWidget()
        explanation = column((self.why, 1), row(None, self.compare_button), spacing=0)
        self._content.setLayout(
            row((column((self.table, 1), self.key, spacing=4), 3), (explanation, 2), spacing=16)
        )
        self.empty = EmptyState()
        self.status = JobStatus(self.job, "Measuring languages")
        self.body.addWidget(self.status)
        self.body.addWidget(self._content, 1)
        self.body.addWidget(self.empty, 1)

    def use_sources(self, sources: Sequence[TokenizerSource]) -> None:
        self._sources = sources
        self.use_folder(self.folder, self.only)

    def use_names(self, names: Sequence[str]) -> None:
        self._names = names
        if self.comparison and self.comparison.names != names:
            self._show(self.comparison)

    def use_folder(self, folder: str, only: Sequence[str] = ()) -> None:
        self.comparison = None
        self._outdated = False  # or the cancel would start it again, on the old folder
        self.job.cancel()
        self.folder = folder
        self.only = list(only)
        self._outdated = True
        self._content.hide()
        self.empty.show()
        self.choose_button.setEnabled(False)
        self.sample_button.setVisible(bool(folder))
        self.summary.show_text(show_text(folder))
        self.changed.emit()

    def measure(self) -> None:
        """If it has not been done for these sources."""
        if self._outdated and self._sources:
            self._outdated = False
            self.empty.say("Counting each language's tokens…")
            self.job.start(
                compare_languages, self._sources, self.folder or PARALLEL.data.path, only=self.only
            )

    def _browse(self) -> None:
        if folder := files.ask_folder(self, "Open a FLORES folder"):
            self.use_folder(str(folder))

    def _choose(self, codes: list[str]) -> None:
        if set(codes) != set(self.only):
            self.use_folder(self.folder, codes)
        elif self.comparison:
            self._offer_languages(self.comparison)

    def _stopped(self) -> None:
        title = "Try again with all languages" if self.only else "Try again"
        self.empty.say("No languages were measured.", (title, lambda: self.use_folder(self.folder)))
        self.changed.emit()

    def _offer_languages(self, found: LanguageComparison) -> None:
        self.menu.offer(found.available, [each.code for each in found.languages if each.is_chosen])
        self.choose_button.setEnabled(True)

    def _show(self, measured: LanguageComparison) -> None:
        found = self.comparison = languages_renamed(measured, self._names)
        self._offer_languages(found)
        what = show_text(Path(self.folder).name) if self.folder else "A short model-written sample"
        chosen = f"{len(self.only)} of " * bool(self.only) + count(len(found.available), "language")
        self.summary.show_text(f"{count(found.sentences, 'sentence')} in {chosen} · {what}")
        self.key.setText(show_text(f"{LANGUAGES_KEY} {found.fairness}"))
        self.table.show_grid(languages_grid(found))
        self.table.setMinimumWidth(80 + 72 * min(len(found.names), 6))
        self.empty.hide()
        self._content.show()
        codes = [each.code for each in found.languages]
        kept = self.language.code if self.language else None
        place = codes.index(kept) if kept in codes else min(1, len(codes) - 1)
        self.table.choose_cell(place + self._rows_above, found.dearest_for(found.languages[place]))
        self.changed.emit()

    @property
    def _rows_above(self) -> int:
        assert self.comparison is not None
        return len(self.table.items) - len(self.comparison.languages)

    def _explain(self, line: int, tokenizer: int | None) -> None:
        if (found := self.comparison) and self.table.grid and line >= self._rows_above:
            self.language = found.languages[line - self._rows_above]
            shown = found.dearest_for(self.language) if tokenizer is None else tokenizer
            self.why.explain(found, self.language, shown, self.table.grid.order)

    def _open_on_compare(self, *_: object) -> None:
        """The tokenizer that is explained, against the best of the others."""
        if self.language and self.table.grid:
            pair = tuple(dict.fromkeys([self.why.tokenizer, *self.table.grid.order]))[:2]
            self._to_compare(self.language.example, pair)
