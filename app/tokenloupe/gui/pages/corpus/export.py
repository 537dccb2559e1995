"""The Export menu: tables as CSV, everything as JSON, charts as PNG or SVG."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from tokenloupe.core.errors import InputError
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.overwriting import note_output
from tokenloupe.gui.pages.corpus.charts import Chart
from tokenloupe.gui.pages.corpus.cost import CostTab
from tokenloupe.gui.pages.corpus.grid import GridTable
from tokenloupe.gui.pages.corpus.languages import LanguagesTab
from tokenloupe.gui.pages.corpus.more import MoreTab
from tokenloupe.gui.pages.corpus.overview import OverviewTab
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.bars import Bars
from tokenloupe.gui.widgets.report_button import Contents
from tokenloupe.report import corpus_tables as tables
from tokenloupe.report.corpus import corpus_report
from tokenloupe.report.csv import write_csv
from tokenloupe.report.json import to_json


class ExportMenu(QMenu):
    """Offers whatever has been measured so far."""

    saved = Signal(str)  # a sentence, as is the next
    failed = Signal(str)

    def __init__(
        self,
        page: QWidget,
        corpus: Callable[[], CorpusComparison | None],
        overview: OverviewTab,
        languages: LanguagesTab,
        cost: CostTab,
        more: MoreTab,
    ) -> None:
        super().__init__(page)
        self._page = page
        self._overview = overview
        self._languages = languages
        self._cost = cost
        self._more = more
        self._corpus = corpus
        self.aboutToShow.connect(self._fill)

    def report_contents(self) -> Contents | None:
        if corpus := self._corpus():
            return partial(corpus_report, [corpus], self._languages.comparison, self._cost.costs)
        return partial(corpus_report, [], self._languages.comparison) if self._languages.comparison else None

    def _fill(self) -> None:
        self.clear()
        corpus, languages = self._corpus(), self._languages.comparison
        costs, timings = (self._cost.costs, self._more.latency.timings) if corpus else ((), ())
        offered: list[tuple[str, Any, Callable[[Any], tables.Table]]] = [
            ("Measures", corpus, tables.measures_table),
            ("Parts", corpus and corpus.breakdown and corpus, tables.parts_table),
            ("Words", corpus, tables.words_table),
            ("Documents", corpus, tables.documents_table),
            ("Languages", languages, tables.languages_table),
            ("Cost", costs, tables.flat_table),
            ("Latency", timings, tables.flat_table),
            ("Bits per byte", self._more.measures.scores, tables.flat_table),
        ]
        for title, result, as_table in offered:
            if result:
                self._offer(f"{title} as CSV…", title, "CSV (*.csv)", partial(_write_table, as_table(result)))
        results: dict[str, object] = {
            "corpus": corpus,
            "parallel": languages,
            "costs": costs,
            "cost_decision": self._cost.decision if corpus else None,
            "latency": timings,
        }
        results |= {"scores": self._more.measures.scores}
        self._offer(
            "Everything as JSON…", "corpus", "JSON (*.json)", lambda path: write_text(path, to_json(results))
        )

        self.addSeparator()
        pictures: list[tuple[object, Bars | Chart | GridTable]] = [
            (corpus, self._overview.chart),
            (corpus and corpus.breakdown, self._overview.table),
            (languages, self._languages.table),
            (languages, self._languages.why.chart),
            (costs, self._cost.chart),
            *((corpus, chart) for chart in self._more.lengths.charts),
            (timings, self._more.latency.chart),
        ]
        for result, picture in pictures:
            if result:
                name = picture.accessibleName()
                self._offer(f"{name} as an image…", name, files.IMAGE_FILTERS, picture.save)

    def _offer(self, text: str, name: str, filters: str, write: Callable[[Path], None]) -> None:
        suffix = filters.split("*")[1].split(")")[0]
        suggested = name.lower().replace(",", "").replace(" ", "-") + suffix
        self.addAction(text, lambda: self._save(suggested, filters, write))

    def _save(self, suggested: str, filters: str, write: Callable[[Path], None]) -> None:
        if path := files.ask_output(self._page, "Export", suggested, filters):
            try:
                write(path)
            except InputError as error:
                self.failed.emit(str(error))
            else:
                note_output(path)
                self.saved.emit(f"Saved {path.name}")


def _write_table(table: tables.Table, path: Path) -> None:
    write_csv(path, *table)
