"""The verdict, what the models read, and three views: tokens, answers and the worst samples."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QTabWidget

from tokenloupe.behaviour.answers import MAX_NEW_TOKENS
from tokenloupe.behaviour.inputs import Input, Request, SampleAt
from tokenloupe.behaviour.ranking import MAX_SAMPLES
from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.behaviour.against import AgainstCard
from tokenloupe.gui.pages.behaviour.answers_tab import AnswersTab
from tokenloupe.gui.pages.behaviour.inputs import Inputs
from tokenloupe.gui.pages.behaviour.ranking_tab import RankingTab
from tokenloupe.gui.pages.behaviour.tokens_tab import TokensTab
from tokenloupe.gui.pages.behaviour.view import View
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Action, EmptyState, VerdictBar
from tokenloupe.gui.widgets.report_button import Contents, ReportButton
from tokenloupe.gui.widgets.text import ElidedLabel, column, tip
from tokenloupe.report.behaviour import behaviour_report, sources_of
from tokenloupe.report.slides.behaviour import behaviour_slide
from tokenloupe.report.slides.slide import Slide, missing, working

_TABS = {
    "tokens": ("Token by token", "How surprised each model is by each token."),
    "answers": ("Answers", "Let both write, and see why each ends."),
    "ranking": ("Worst samples", "The training samples and tokens on which the model is worst."),
}
_QUESTION = "What does my fine-tune do?"


class BehaviourPage(Page):
    shown_sources = ("model",)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        session.setup_changed.disconnect(self.invalidate)  # A and B play no part here
        session.model.changed.connect(self._forget)
        self.against = AgainstCard(session)
        self.own_card = self.against
        self.against.setParent(self)  # until the window puts it beside the model's card
        self.against.hide()
        self.verdict = VerdictBar()
        self.inputs = Inputs(session)
        self.tokens = TokensTab(session)
        self.answers = AnswersTab(session)
        self.ranking = RankingTab(session)
        self._views: list[View] = [self.tokens, self.answers, self.ranking]
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("Views")
        self.tabs.tabBar().setDrawBase(False)
        self.report_button = ReportButton(
            session,
            "behaviour.html",
            self._report,
            "link",
            inputs=lambda: [source for result in self._results() for source in sources_of(result)],
        )
        self.tabs.setCornerWidget(self.report_button)
        self.empty = EmptyState(
            "Behaviour runs a model beside its base, and shows token by token\n"
            "where it is surprised, what training changed, and whether it would stop."
        )
        self.notes = ElidedLabel(role="muted")
        statuses = (view.status for view in self._views)
        self.setLayout(
            column(
                self.verdict, self.inputs, (self.tabs, 1), (self.empty, 1), self.notes, *statuses, spacing=6
            )
        )
        for view, (title, purpose) in zip(self._views, _TABS.values(), strict=True):
            self.tabs.setTabToolTip(self.tabs.addTab(view, title), tip(purpose))
            view.changed.connect(self._show_verdict)
            if layout := view.layout():
                layout.setContentsMargins(0, 6, 0, 0)
        self._lacks: tuple[str, str, Action | None] | None = None  # why the open tab cannot run
        self.against.changed.connect(self._forget)
        self.inputs.changed.connect(self.invalidate)
        self.inputs.data.changed.connect(self._data_changed)
        self.tabs.currentChanged.connect(self.invalidate)
        self.ranking.sample_chosen.connect(self._open_sample)

    @property
    def view(self) -> View:
        return self._views[self.tabs.currentIndex()]

    def open(self, given: Input | None, against: str | None = None, tab: str = "tokens") -> None:
        """None keeps what the page has."""
        if against is not None:
            self.against.set_against(against)
        if given is not None:
            self.inputs.give(given)
        self.show_tab(tab)
        self.invalidate()

    def show_tab(self, name: str) -> None:
        self.tabs.setCurrentIndex(list(_TABS).index(name))

    def _open_sample(self, place: int) -> None:
        if sample := self.inputs.sample():
            self.open(replace(sample, place=place))

    def _forget(self) -> None:
        """The same sources may now be other files."""
        for view in self._views:
            view.ask(None)
        self.against.show_base(None, is_used=False)
        self.invalidate()

    def _data_changed(self) -> None:
        for view in self._views:
            if view.request and isinstance(view.request.given, SampleAt):
                view.ask(None)
        self.invalidate()

    def refresh(self) -> None:
        """Only the open tab runs. The others keep their results while their requests stay the same."""
        self._lacks = None
        for part in (self.inputs, self.tabs):
            part.setVisible(bool(self.session.model.source))
        self.empty.setVisible(not self.session.model.source)
        for view in self._views:
            request = self._request_of(view)
            if view is self.view and request:
                for other in self._views:  # they share one worker
                    if other is not view and other.job.running:
                        other.ask(None)
            view.ask(request if view is self.view or request == view.request else None)
        self._show_verdict()

    def _request_of(self, view: View) -> Request | None:
        """None if it lacks something. For the open tab, `_lacks` then says what."""
        model, inputs = self.session.model, self.inputs
        lacks: tuple[str, str, Action | None]
        try:
            sample = inputs.sample()
            given = (sample and replace(sample, place=0)) if view is self.ranking else inputs.given()
        except InputError as error:
            given, lacks = None, (str(error), "warning", None)
        else:
            lacks = self._ask_for_input(view)
        if model.status == "ready" and given:
            is_wrapped = isinstance(given, str) and inputs.special_tokens.isChecked()
            return Request(model.source, given, self.against.against, is_wrapped)
        if model.status == "failed":
            lacks = "The model cannot be opened.", "warning", ("Why? Doctor →", self.session.open_on_doctor)
        elif model.status == "loading":
            lacks = "Opening the model…", "", None
        elif model.status == "empty":
            lacks = (
                f"{_QUESTION} Drop a checkpoint or an adapter here.",
                "",
                ("Choose a folder…", self._browse),
            )
        if view is self.view:
            self._lacks = lacks
        return None

    def _ask_for_input(self, view: View) -> tuple[str, str, Action]:
        if view is self.ranking or self.inputs.kind.value == "sample":
            return f"{_QUESTION} Drop its training data here.", "", ("Choose a file…", self._browse_data)
        action = "Try a conversation", partial(self.inputs.kind.choose, "conversation")
        return f"{_QUESTION} Give it a text to read.", "", action

    def _show_verdict(self) -> None:
        sentence, tone, action = self._lacks or self.view.says
        self.verdict.say(show_text(sentence), tone, action)
        result = self.view.result
        notes = [getattr(result, "rules", ""), *self.view.job.notes] if result else []
        self.notes.show_text(show_text(f"ⓘ {wording.paragraph(list(filter(None, notes)))}"))
        self.notes.setVisible(any(notes))
        if scored := self.tokens.result:
            self.against.show_base(scored.base, is_used=scored.other is not None, has_looked=True)

    def slides(self, quote_data: bool) -> list[Slide]:
        if self._lacks:
            is_loading = self.session.model.status == "loading"
            sentence = (
                self._lacks[0]
                .replace(f"{_QUESTION} ", "There is no result yet. Press Esc. ")
                .replace(" here.", " on the page.")
            )
            return [working("tokens", sentence) if is_loading else missing("tokens", sentence)]
        if self.view.result and self.view is not self.ranking:  # the tokens and the answers tell one story
            for tab in (self.tokens, self.answers):
                tab.ask(self._request_of(tab))
        slides = []
        for key, view in zip(_TABS, self._views, strict=True):
            if view.result and view.request:
                slides.append(
                    behaviour_slide(view.result, view.request.given, quote_data, self.tokens.result)
                )
            elif view.job.running:
                slides.append(working(key, "Running the model…"))
            elif view.request or view is self.view:
                slides.append(missing(key, f"{view.says[0]} Press Esc to go on from the page.", "warning"))
        return slides

    def _results(self) -> list[Any]:
        """The open tab's first."""
        views = sorted(self._views, key=lambda view: view is not self.view)
        return [view.result for view in views if view.result]

    def _report(self) -> Contents | None:
        return partial(behaviour_report, self._results()) if self._results() else None

    def _browse(self) -> None:
        if folder := files.ask_folder(self, "Choose a checkpoint or an adapter"):
            self.session.open("model", str(folder))

    def _browse_data(self) -> None:
        self.inputs.kind.choose("sample")
        self.inputs.data.file_button.click()

    def accept_drop(self, path: Path) -> bool:
        if wanted := is_data(path):
            self.inputs.give(SampleAt(DataSource(str(path))))
            self._data_changed()
        return wanted

    def save_state(self) -> dict[str, Any]:
        return self.inputs.save_state() | {
            "against": self.against.picker.source,
            "alone": self.against.is_alone,
            "tab": list(_TABS)[self.tabs.currentIndex()],
            "measure": self.tokens.chosen_measure,
            "answer_tokens": self.answers.length.value(),
            "ranked_samples": self.ranking.limit.value(),
            "order": self.ranking.order.value,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        try:
            self.against.set_against("" if state.get("alone") else "" + state.get("against", "") or None)
            self.inputs.restore_state(state)
            self.tokens.choose_measure(state.get("measure"))
            self.ranking.order.choose(state.get("order"))
            for box, key, default in (
                (self.answers.length, "answer_tokens", MAX_NEW_TOKENS),
                (self.ranking.limit, "ranked_samples", MAX_SAMPLES),
            ):
                with QSignalBlocker(box):
                    box.setValue(max(1, min(state.get(key, default), box.maximum())))
            self.show_tab(state.get("tab", "tokens"))
        finally:
            self._forget()
