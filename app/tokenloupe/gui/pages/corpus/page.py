"""The page: a verdict, the choice of corpus, and the tabs."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QStackedWidget, QTabBar

from tokenloupe.core.display import show_text
from tokenloupe.corpus.cost import cost_verdict
from tokenloupe.corpus.measure import compare_on_corpus
from tokenloupe.corpus.names import letter, short_names
from tokenloupe.corpus.on_model import score_models, time_model
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.corpus.verdict import is_lossy
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.corpus.cost import CostCard, CostTab, LatencyCard
from tokenloupe.gui.pages.corpus.differences import DocumentsTab, WordsTab
from tokenloupe.gui.pages.corpus.export import ExportMenu
from tokenloupe.gui.pages.corpus.languages import LanguagesTab
from tokenloupe.gui.pages.corpus.overview import DEFAULT_CONTEXT, OverviewTab
from tokenloupe.gui.pages.corpus.tokenizer_row import MoreTokenizers
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import EmptyState, VerdictBar
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.report_button import ReportButton
from tokenloupe.gui.widgets.text import button, column, row, tip
from tokenloupe.sources import TokenizerSource
from tokenloupe.workers.messages import Problem

_TABS = ("overview", "words", "documents", "languages", "cost")  # as workspaces name them
_EXAMPLE = {"a": "openai-community/gpt2", "b": "FacebookAI/xlm-roberta-base"}

_CHAT_TEMPLATE = (
    "Count each conversation as each tokenizer's own chat template writes it, with its "
    "markers, system prompt and tools. Otherwise only the messages' text is counted."
)


class CorpusPage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._measured: tuple[list[TokenizerSource], DataSource | None] | None = None
        self._state = ""  # the verdict while there is no result
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show)
        self.job.cancelled.connect(self._cancelled)
        self.verdict = VerdictBar()
        self.status = JobStatus(self.job, "Measuring")
        self.job.failed.connect(self._failed)  # after the status line, which it takes over from
        self.picker = DataPicker(optional=False)
        self.picker.set_source(GENERAL.data)
        self.picker.changed.connect(self._measure_again)
        self.picker.show_notes_of(self.job)
        self.chat_template = QCheckBox("Chat template")
        self.chat_template.setToolTip(tip(_CHAT_TEMPLATE))
        self.chat_template.toggled.connect(self._measure_again)
        self.more = MoreTokenizers(session)
        self.more.changed.connect(self.invalidate)
        self.overview = OverviewTab(self._score, said_above=lambda: self.job.notes)
        self.empty = EmptyState()
        self.words = WordsTab(session)
        self.documents = DocumentsTab(session)
        self.languages = LanguagesTab(session)
        self.cost = CostCard()
        self.latency = LatencyCard(self._time)
        cost_tab = CostTab(self.cost, self.latency)
        self.tabs = QTabBar(drawBase=False, expanding=False)
        self._stack = QStackedWidget()
        self.tabs.setAccessibleName("Corpus results")
        for key in _TABS:
            self.tabs.addTab(key.title())
        self.export_button = button(
            "Export ▾", role="link", tooltip="Save tables as CSV or JSON, and charts as PNG or SVG"
        )
        self.export_menu = ExportMenu(self, self.overview, self.languages, self.cost, self.latency)
        self.export_menu.saved.connect(session.notify)
        self.export_menu.failed.connect(self.status.show_problem)
        self.export_button.setMenu(self.export_menu)
        for signal in (self.tabs.currentChanged, self.languages.changed, self.cost.changed):
            signal.connect(self._update)

        self.report = ReportButton(session, "corpus-report.html", self.export_menu.report_contents, "link")
        self.tabs.currentChanged.connect(self.more.dismiss_problem)
        self.verdict.line.addWidget(self.report)
        tools = row(self.tabs, None, self.chat_template, self.more, self.export_button)
        self.setLayout(
            column(
                self.verdict, self.picker, tools, self.more.status, self.status, (self._stack, 1), spacing=6
            )
        )
        for tab in (self.overview, self.words, self.documents, self.languages, cost_tab, self.empty):
            self._stack.addWidget(tab)

    @property
    def sources(self) -> list[TokenizerSource]:
        """A first, then B; the further ones wait for A, so that every letter means what it does above."""
        setup = self.session.setup
        if setup.a is None:
            return []
        main = list(setup.tokenizers.values())
        return main + [source for source in map(TokenizerSource, self.more.sources) if source not in main]

    def refresh(self) -> None:
        sources, data = self.sources, self.picker.source()
        self.latency.reset(
            short_names([each.source for each in sources]), self.session.setup.model is not None
        )
        if (sources, data) == self._measured:
            return  # only the model has changed
        if self._measured is None or sources != self._measured[0]:
            self.languages.use_sources(sources)
        self.job.cancel()
        self.status.hide()
        self._measured = sources, data
        self.overview.clear()
        if not sources and self.session.setup.b:
            self._state = "Tokenizers are measured against A, and none is open there."
            self.empty.say("Open a tokenizer as A above.", ("Use B as A", self.session.swap))
        elif not sources:
            self._state = "Which tokenizer suits your text? Open one as A, and another as B, to find out."
            self.empty.say(
                "Tokens, cost and lost text are measured on your own files or on a sample.",
                ("Try GPT-2 against XLM-R", self._open_example),
            )
        elif data is None:
            self._state = "Choose a corpus to measure."
            self.empty.say(
                "Open a file or a folder above.",
                ("Use a sample", lambda: self.picker.set_source(GENERAL.data)),
            )
        else:
            self._state = f"Measuring {show_text(Path(data.path).name)}…"
            self.empty.say("The results appear when the whole corpus has been read.")
            letters = [letter(index) for index in range(len(sources))]
            self.job.start(compare_on_corpus, sources, data, letters, self.chat_template.isChecked())
        self._update()

    def invalidate(self) -> None:
        if self._measured and self._measured[0] != self.sources and not self.isVisible():
            self.job.cancel()
            self._measured = None  # a source that was reloaded meanwhile may have changed
        super().invalidate()

    def accept_drop(self, path: Path) -> bool:
        if not is_data(path):
            return False
        if self.tabs.currentIndex() == _TABS.index("languages") and path.is_dir():
            self.languages.use_folder(str(path))
        else:
            self.picker.open(path)
        return True

    def save_state(self) -> dict[str, Any]:
        return {
            "data": self.picker.save_state(),
            "tokenizers": list(self.more.sources),
            "chat_template": self.chat_template.isChecked(),
            "tab": _TABS[self.tabs.currentIndex()],
            "context": self.overview.context.value(),
            "parallel": self.languages.folder,
            "cost": self.cost.save_state(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.picker.restore_state(state.get("data") or {"sample": GENERAL.file})
        self.more.set_sources(state.get("tokenizers", ()))
        self.chat_template.setChecked(state.get("chat_template") is True)
        self.overview.context.setValue(state.get("context", DEFAULT_CONTEXT))
        self.languages.use_folder(state.get("parallel", ""))
        self.cost.restore_state(state.get("cost", {}))
        self.tabs.setCurrentIndex(_TABS.index(state["tab"]) if state.get("tab") in _TABS else 0)

    def _measure_again(self) -> None:
        if self._measured:
            self._measured = self._measured[0], None
        self.invalidate()

    def _open_example(self) -> None:
        self.session.open("a", _EXAMPLE["a"])
        if not self.session.b.source:
            self.session.open("b", _EXAMPLE["b"])

    def _score(self) -> None:
        if data := self.picker.source():
            self.overview.scoring.start(score_models, self.sources, self.session.setup.model, data)

    def _time(self) -> None:
        if (model := self.session.setup.model) and (data := self.picker.source()):
            self.latency.job.start(time_model, self.sources, model, data)

    def _show(self, comparison: CorpusComparison) -> None:
        names = short_names([result.tokenizer for result in comparison.results])
        self.overview.show_comparison(comparison, names)
        for chart in self.overview.charts:
            chart.subject = Path(comparison.results[0].data).name
        self.words.show_comparison(comparison)
        self.documents.show_comparison(comparison)
        self.cost.show_results(names, comparison.results)
        self._update()

    def _failed(self, problem: Problem) -> None:
        self.status.hide()
        is_shown = self.picker.message.isVisible() and problem.cause in self.picker.message.text()
        detail = "The line marked ✕ above says why." if is_shown else show_text(str(problem))
        self._stopped("This corpus could not be measured.", detail)

    def _cancelled(self) -> None:
        self._stopped("Measuring was cancelled.", "Nothing was counted.")

    def _stopped(self, verdict: str, detail: str) -> None:
        self._state = verdict
        self.empty.say(detail, ("Try again", self.picker.reload))
        self._update()

    def _update(self) -> None:
        tab, comparison = _TABS[self.tabs.currentIndex()], self.overview.comparison
        on_languages = tab == "languages" and bool(self.sources)
        self._stack.setCurrentIndex(self.tabs.currentIndex() if comparison or on_languages else len(_TABS))
        self.export_button.setEnabled(bool(comparison or self.languages.comparison))
        self.picker.setEnabled(not on_languages)
        self.chat_template.setEnabled(not on_languages)
        if on_languages:
            self.languages.measure()
            languages = self.languages.comparison
            waiting = "Measuring languages…" if self.languages.job.running else "No languages were measured."
            self.verdict.say(languages.verdict if languages else waiting, "info" if languages else "")
        elif comparison is None:
            self.verdict.say(self._state)
        elif tab == "cost" and self.cost.costs:
            self.verdict.say(cost_verdict(comparison.names, comparison.results, self.cost.costs), "info")
        else:
            has_loss = any(map(is_lossy, comparison.results))
            self.verdict.say(comparison.verdict, "warning" if has_loss else "info")
