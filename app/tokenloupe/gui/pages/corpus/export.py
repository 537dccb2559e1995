"""The Export menu: tables as CSV, everything as JSON, charts as PNG or SVG."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QMenu

from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.overwriting import note_output
from tokenloupe.gui.pages.corpus.charts import Chart
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.report_button import Contents
from tokenloupe.report import corpus_tables as tables
from tokenloupe.report.corpus import corpus_report
from tokenloupe.report.csv import write_csv
from tokenloupe.report.json import to_json

if TYPE_CHECKING:
    from tokenloupe.gui.pages.corpus.page import CorpusPage


class ExportMenu(QMenu):
    """Offers whatever has been measured so far."""

    def __init__(self, page: "CorpusPage") -> None:
        super().__init__(page)
        self._page = page
        self.aboutToShow.connect(self._fill)

    def report_contents(self) -> Contents | None:
        page = self._page
        if corpus := page.overview.comparison:
            return corpus_report, [corpus], page.languages.comparison, page.cost.costs
        return (corpus_report, [], page.languages.comparison) if page.languages.comparison else None

    def _fill(self) -> None:
        self.clear()
        page = self._page
        corpus, languages = page.overview.comparison, page.languages.comparison
        costs, timings = (page.cost.costs, page.latency.timings) if corpus else ((), ())
        offered: list[tuple[str, Any, Callable[[Any], tables.Table]]] = [
            ("Measures", corpus, tables.measures_table),
            ("Words", corpus, tables.words_table),
            ("Documents", corpus, tables.documents_table),
            ("Languages", languages, tables.languages_table),
            ("Cost", costs, tables.flat_table),
            ("Latency", timings, tables.flat_table),
            ("Bits per byte", page.overview.scores, tables.flat_table),
        ]
        for title, result, as_table in offered:
            if result:
                self._offer(f"{title} as CSV…", title, "CSV (*.csv)", partial(_write_table, as_table(result)))
        results: dict[str, object] = {
            "corpus": corpus,
            "parallel": languages,
            "costs": costs,
            "latency": timings,
        }
        results |= {"scores": page.overview.scores}
        self._offer(
            "Everything as JSON…", "corpus", "JSON (*.json)", lambda path: write_text(path, to_json(results))
        )

        self.addSeparator()
        charts: list[Chart] = [*page.overview.charts] if corpus else []
        for result, chart in (
            (languages, page.languages.heat_map),
            (costs, page.cost.chart),
            (timings, page.latency.chart),
        ):
            charts += [chart] if result else []
        for chart in charts:
            self._offer(f"{chart.title} as an image…", chart.title, files.IMAGE_FILTERS, chart.save)

    def _offer(self, text: str, name: str, filters: str, write: Callable[[Path], None]) -> None:
        suffix = filters.split("*")[1].split(")")[0]
        suggested = name.lower().replace(",", "").replace(" ", "-") + suffix
        self.addAction(text, lambda: self._save(suggested, filters, write))

    def _save(self, suggested: str, filters: str, write: Callable[[Path], None]) -> None:
        if path := files.ask_output(self._page, "Export", suggested, filters):
            try:
                write(path)
            except InputError as error:
                self._page.status.show_problem(str(error))
            else:
                note_output(path)
                self._page.session.notify(f"Saved {path.name}")


def _write_table(table: tables.Table, path: Path) -> None:
    write_csv(path, *table)
