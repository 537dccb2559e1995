"""The page: which tokenizer wins, the list of them, the choice of corpus, and the tabs."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QCheckBox, QStackedWidget, QTabBar

from tokenloupe.compare.inspection import Selection
from tokenloupe.core.display import show_text
from tokenloupe.corpus.decision import Decision
from tokenloupe.corpus.measure import compare_on_corpus
from tokenloupe.corpus.on_model import score_models, time_model
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.corpus.verdict import renamed
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.corpus.cost import CostTab
from tokenloupe.gui.pages.corpus.export import ExportMenu
from tokenloupe.gui.pages.corpus.habits import HabitsTab
from tokenloupe.gui.pages.corpus.languages import LanguagesTab
from tokenloupe.gui.pages.corpus.measures import DEFAULT_CONTEXT
from tokenloupe.gui.pages.corpus.more import MoreTab
from tokenloupe.gui.pages.corpus.overview import BreakdownChoice, OverviewTab
from tokenloupe.gui.pages.corpus.tokenizer_list import TokenizerList
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import EmptyState, VerdictBar
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.report_button import ReportButton
from tokenloupe.gui.widgets.text import button, column, row, tip
from tokenloupe.report.slides.corpus import corpus_slides, languages_slides
from tokenloupe.report.slides.slide import Slide, missing, working
from tokenloupe.sources import TokenizerSource
from tokenloupe.workers.messages import Problem

_TABS = {  # by their names in workspaces
    "overview": "Overview",
    "languages": "Languages",
    "habits": "Numbers and code",
    "cost": "Cost",
    "more": "More",
}
_EXAMPLE = ("openai-community/gpt2", "FacebookAI/xlm-roberta-base")
_CHAT_TEMPLATE = (
    "Count each conversation as each tokenizer's own chat template writes it, with its "
    "markers, system prompt and tools. Otherwise only the messages' text is counted."
)


class CorpusPage(Page):
    shown_sources = ()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.comparison: CorpusComparison | None = None  # under the names that the list shows
        self._sources: list[TokenizerSource] = []  # those that the results are of, or will be
        self._is_measured = False
        self._data_path = GENERAL.data.path
        self._state = ""  # the verdict while there is no result
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show)
        self.job.cancelled.connect(self._cancelled)
        self.verdict = VerdictBar()
        self.status = JobStatus(self.job, "Measuring")
        self.job.failed.connect(self._failed)  # after the status line, which it takes over from
        self.tokenizers = TokenizerList(session)
        self.tokenizers.changed.connect(self.invalidate)
        self.tokenizers.renamed.connect(self.invalidate)
        self.picker = DataPicker(optional=False)
        self.picker.set_source(GENERAL.data)
        self.picker.changed.connect(self._data_changed)
        self.picker.show_notes_of(self.job)
        self.chat_template = QCheckBox("Chat template")
        self.chat_template.setToolTip(tip(_CHAT_TEMPLATE))
        self.chat_template.toggled.connect(self._measure_again)
        self.breakdown = BreakdownChoice()
        self.breakdown.changed.connect(self._measure_again)
        self.picker.previewed.connect(self.breakdown.offer_for)

        self.overview = OverviewTab(self._inspect)
        self.languages = LanguagesTab(self._inspect, self._open_on_compare)
        self.habits = HabitsTab(self._inspect)
        self.cost = CostTab()
        self.more = MoreTab(session, self._inspect, self._open_on_compare, lambda: self.job.notes)
        self.more.measures.score_button.clicked.connect(self._score)
        self.more.latency.button.clicked.connect(self._time)
        self.empty = EmptyState()
        self.tabs = QTabBar(drawBase=False, expanding=False)
        self.tabs.setAccessibleName("Corpus results")
        for title in _TABS.values():
            self.tabs.addTab(title)
        self.export_button = button(
            "Export ▾", role="link", tooltip="Save tables as CSV or JSON, and charts as PNG or SVG"
        )
        self.export_menu = ExportMenu(
            self, lambda: self.comparison, self.overview, self.languages, self.cost, self.more
        )
        self.export_menu.saved.connect(session.notify)
        self.export_menu.failed.connect(self.status.show_problem)
        self.export_button.setMenu(self.export_menu)
        for signal in (self.tabs.currentChanged, self.languages.changed, self.cost.changed):
            signal.connect(self._update)

        self.report = ReportButton(session, "corpus-report.html", self.export_menu.report_contents, "link")
        self.verdict.line.addWidget(self.report)
        self._stack = QStackedWidget()
        tools = row(self.tabs, None, self.breakdown, self.chat_template, self.export_button)
        inputs = (self.tokenizers, self.picker, self.languages.controls)
        self.setLayout(column(self.verdict, *inputs, tools, self.status, (self._stack, 1), spacing=6))
        for tab in (self.overview, self.languages, self.habits, self.cost, self.more, self.empty):
            self._stack.addWidget(tab)

    @property
    def tab(self) -> str:
        return list(_TABS)[self.tabs.currentIndex()]

    def show_tab(self, name: str) -> None:
        """One of the tabs, or of the views under More."""
        if name in self.more.switch.buttons:
            self.more.switch.choose(name)
            name = "more"
        self.tabs.setCurrentIndex(list(_TABS).index(name) if name in _TABS else 0)

    def refresh(self) -> None:
        ready = self.tokenizers.sources
        is_waiting = self.tokenizers.is_loading and ready != self._sources
        sources = [] if is_waiting else ready  # a winner among half of them would mislead
        if sources != self._sources:
            self._sources = sources
            self._is_measured = False
            self.languages.use_sources(sources)
        if sources:
            self.languages.use_names(self.tokenizers.names)
        if not (self._is_measured and sources):
            self._measure(self.picker.source())
        elif self.comparison and self.comparison.names != self.tokenizers.names:
            self._show(self.comparison)
        self._update()

    def invalidate(self) -> None:
        if self._sources and self._sources != self.tokenizers.sources and not self.isVisible():
            self._sources = []  # a source that was reloaded meanwhile may have changed
            self.languages.use_sources([])
            self._forget()
        super().invalidate()

    def slides(self, quote_data: bool) -> list[Slide]:
        if self.comparison:
            slides = corpus_slides(self.comparison, self.cost.decision, quote_data)
        elif self.job.running or self.tokenizers.is_loading:
            slides = [working("winner", self._state)]
        else:
            slides = [missing("winner", f"{self._state} Press Esc to go back to the page.")]
        self.languages.measure()
        languages = languages_slides(self.languages.comparison) if self.languages.comparison else []
        if self.languages.job.running:
            languages = [working("languages", "Measuring languages…")]
        return languages + slides if self.tab == "languages" else slides + languages

    def accept_drop(self, path: Path) -> bool:
        if not is_data(path):
            self.tokenizers.add(str(path))
        elif self.tab == "languages" and path.is_dir():
            self.languages.use_folder(str(path))
        else:
            self.picker.open(path)
        return True

    def save_state(self) -> dict[str, Any]:
        return self.tokenizers.save_state() | {
            "data": self.picker.save_state(),
            "chat_template": self.chat_template.isChecked(),
            "by": self.breakdown.by,
            "tab": self.more.switch.value if self.tab == "more" else self.tab,
            "context": self.more.lengths.context.value(),
            "model": self.more.latency.picker.source,
            "parallel": self.languages.folder,
            "languages": list(self.languages.only),
            "cost": self.cost.save_state(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.tokenizers.restore_state(state)
        self.picker.restore_state(state.get("data") or {"sample": GENERAL.file})
        self.chat_template.setChecked(state.get("chat_template") is True)
        by = state["by"] if isinstance(state.get("by"), str) else None
        if by != self.breakdown.by:
            self.breakdown.by = by
            self._measure_again()
        self.more.lengths.context.setValue(state.get("context", DEFAULT_CONTEXT))
        self.more.latency.picker.set_source(state.get("model"))
        self.languages.use_folder(
            state.get("parallel", ""), [str(code) for code in state.get("languages", ())]
        )
        self.cost.restore_state(state.get("cost", {}))
        self.show_tab(state.get("tab", ""))

    def _forget(self) -> None:
        self.comparison = None
        self._is_measured = False
        self.job.cancel()
        self.status.hide()
        self.more.clear()

    def _measure(self, data: DataSource | None) -> None:
        self._forget()
        if not self._sources and self.tokenizers.is_loading:
            self._state = "Opening the tokenizers…"
            self.empty.say("They are measured together, once all have opened.")
        elif not self._sources:
            self._state = "Which tokenizer suits your text? Add two or more to find out."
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
            self._is_measured = True
            self._state = f"Measuring {show_text(Path(data.path).name)}…"
            self.empty.say("The results appear when the whole corpus has been read.")
            self.breakdown.show_way(self.breakdown.by)
            with_chats = self.chat_template.isChecked()
            self.job.start(compare_on_corpus, self._sources, data, (), with_chats, self.breakdown.by)

    def _data_changed(self, data: DataSource | None) -> None:
        if data and data.path != self._data_path:
            self._data_path = data.path
            self.breakdown.by = None  # another corpus has other columns
        self._measure_again()

    def _measure_again(self) -> None:
        self._forget()
        self.invalidate()

    def _open_example(self) -> None:
        for source in _EXAMPLE:
            self.tokenizers.add(source)

    def _inspect(self, tokenizer: int, token_id: int) -> None:
        source = self._sources[tokenizer]
        if sides := [side for side, each in self.session.setup.tokenizers.items() if each == source]:
            self.session.select_token(sides[0], token_id)
        else:
            self.session.select(Selection(token_of=(source, token_id)))

    def _open_on_compare(self, text: str, tokenizers: tuple[int, ...]) -> None:
        """With these tokenizers in its lanes, unless it has them already."""
        wanted = [self._sources[index] for index in tokenizers]
        if not set(wanted) <= set(self.session.setup.tokenizers.values()):
            self.tokenizers.stop_following()
            for slot, source in zip((self.session.a, self.session.b), wanted, strict=False):
                self.session.open(slot.name, source.source, source.loader)
        self.session.open_on_compare(text)

    def _score(self) -> None:
        if data := self.picker.source():
            self.more.measures.scoring.start(score_models, self._sources, self.more.latency.model, data)

    def _time(self) -> None:
        if (model := self.more.latency.model) and (data := self.picker.source()):
            self.more.latency.job.start(time_model, self._sources, model, data)

    def _show(self, measured: CorpusComparison) -> None:
        comparison = self.comparison = renamed(measured, self.tokenizers.names)
        self.breakdown.show_way(comparison.breakdown.by if comparison.breakdown else None)
        for tab in (self.overview, self.habits, self.cost, self.more):
            tab.show_comparison(comparison)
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
        on_languages = self.tab == "languages" and bool(self._sources)
        self._stack.setCurrentIndex(
            self.tabs.currentIndex() if self.comparison or on_languages else len(_TABS)
        )
        self.export_button.setEnabled(bool(self.comparison or self.languages.comparison))
        self.picker.setVisible(not on_languages)
        self.chat_template.setVisible(not on_languages)
        self.breakdown.setVisible(self.tab == "overview")
        self.languages.controls.setVisible(on_languages)
        if on_languages and self.isVisible():
            self.languages.measure()
        if on_languages and (languages := self.languages.comparison):
            self._say(languages.decision)
        elif on_languages:
            self.verdict.say(
                "Measuring languages…" if self.languages.job.running else "No languages were measured."
            )
        elif self.comparison:
            self._say((self.tab == "cost" and self.cost.decision) or self.comparison.decision)
        else:
            self.verdict.say(self._state)

    def _say(self, decision: Decision) -> None:
        self.verdict.say(show_text(decision.sentence), "good" if decision.loses_nothing else "warning")
