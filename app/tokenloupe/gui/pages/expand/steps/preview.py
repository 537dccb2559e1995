"""Step 3: what each new token means to the model, and the ways to change that."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QTabWidget

from tokenloupe.core.display import show_text
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.prepared import Added, Prepared
from tokenloupe.expansion.preparing import Stage
from tokenloupe.expansion.preview import TokenPreview, preview_term
from tokenloupe.expansion.workflow import Step, Workflow, preview
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import holding
from tokenloupe.gui.pages.expand.preview.meaning_view import MeaningView
from tokenloupe.gui.pages.expand.preview.methods_panel import MethodsPanel
from tokenloupe.gui.pages.expand.preview.start_editor import StartEditor
from tokenloupe.gui.pages.expand.preview.training_panel import TrainingPanel
from tokenloupe.gui.pages.expand.steps.base import StepView
from tokenloupe.gui.pages.expand.tick_table import refill
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Action, Card, EmptyState
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import column, row

_WAITING = (
    "The model first reads its own words, to learn which of them each term is like. That is done once for a "
    "model; terms that you add later are shown at once."
)


class PreviewStep(StepView):
    key = Step.PREVIEW
    title = "Preview"
    summary = "See each new token among its neighbours, and hear whether the model still knows what it is."

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self.shown: TokenPreview | None = None
        self._made: Prepared | None = None
        self._term = ""
        self._until: Stage = "distil"
        self.preparing = Job(self, Lane.LONG)
        self.looking = Job(self)
        self.status = JobStatus(self.preparing, "Reading the terms")
        columns = (
            Column("New token", lambda added: added.label, tooltip="Choose one to see it", mono=True),
            Column("Meaning", self._summary, width=84, tooltip="From the model's answers", colour=self._tone),
        )
        self.table = DataTable("New tokens", columns)
        terms = Card()
        terms.setFixedWidth(260)
        terms.body.addWidget(self.table)

        self.pieces = ChipFlow("Its pieces, and the new token", session.show_token)
        self.editor = StartEditor(state)
        self.meaning = MeaningView(session)
        self.methods = MethodsPanel(state)
        self.training = TrainingPanel(state)
        self.waiting = EmptyState()
        self._views = QStackedWidget()
        self._views.addWidget(self.waiting)
        self._views.addWidget(
            holding(column(row((self.pieces, 1), self.editor), (self.meaning, 1), spacing=6))
        )
        self.tabs = QTabWidget()
        detail = Card()
        for view, title in (
            (self._views, "Meaning"),
            (self.methods, "Other methods"),
            (self.training, "Training"),
        ):
            view.setContentsMargins(0, 6, 0, 0)
            self.tabs.addTab(view, title)
        detail.body.setContentsMargins(14, 4, 14, 10)
        detail.body.addWidget(self.tabs)
        self.lay_out((row(terms, (detail, 1)), 1), self.status)

        self.preparing.partial.connect(self._take)
        self.preparing.finished.connect(self._take)
        self.preparing.running_changed.connect(self._summarise)
        self.looking.finished.connect(self._show_preview)
        self.table.item_chosen.connect(self._choose)
        self.tabs.currentChanged.connect(self._tab_chosen)
        self.meaning.described.connect(self._describe)
        for part in (self.editor, self.methods, self.training):
            part.changed.connect(self.enter)

    def enter(self) -> None:
        summary, made = self.session.model_summary, self.state.prepared
        self.methods.refresh()
        self.training.refresh(can_script=not summary or summary.kind == "decoder")
        if self.state.blocker(Step.PREVIEW):
            self.preparing.cancel()
        elif not (made and made.is_final):
            self._prepare()
        self._show_rows()

    def _prepare(self) -> None:
        """Jobs take turns, so the long work waits while the methods are being compared."""
        self.methods.stop()
        self._until = "start" if self.tabs.currentWidget() is self.methods else "distil"
        self.preparing.start(preview, self.state.order(), self.state.earlier, self._until)

    def leave(self) -> None:
        self.methods.stop()
        for job in (self.preparing, self.looking):
            job.cancel()

    def reset(self) -> None:
        self.leave()
        self._term = ""

    def _take(self, result: Prepared | list[Meaning]) -> None:
        self.state.take_rows(result)
        if isinstance(result, Prepared):
            self._show_rows()
        else:
            self._made = self.state.earlier
            self.table.viewport().update()
            self._show_meaning()

    def _meaning(self, term: str) -> Meaning | None:
        return self._made.meanings.get(term) if self._made else None

    def _summary(self, added: Added) -> str:
        meaning = self._meaning(added.token.term)
        if meaning and meaning.status == "untried" and self.preparing.running:
            return "…"
        return meaning.summary if meaning else "marker"

    def _tone(self, added: Added) -> str:
        meaning = self._meaning(added.token.term)
        return meaning.tone if meaning and meaning.status != "untried" else "muted"

    def _show_rows(self) -> None:
        self._made = made = self.state.prepared
        self._views.setCurrentIndex(bool(made and made.terms))
        self.training.show_training(made.training if made else None)
        if made is None:
            self.table.set_items(())
            self.looking.cancel()
        elif added := refill(self.table, list(made.terms.values()), lambda each: each.token.term, self._term):
            self._choose(added)
        self._summarise()

    def _choose(self, added: Added) -> None:
        assert self._made is not None
        if added.token.term != self._term:
            self._show_preview(None)
        self._term = added.token.term
        rows = self._made.rows
        self.editor.edit([self._term])
        self.meaning.show_term(added)
        self.looking.start(
            preview_term, self.state.model, added, rows.embedding[added.place], rows.methods[added.place]
        )
        self._show_meaning()
        self._compare()

    def _tab_chosen(self) -> None:
        if self.tabs.currentWidget() is self.methods:
            if self._made:
                self.preparing.cancel()
            self._compare()
        elif not self.preparing.running or self._until == "start":
            self.methods.stop()
            self.enter()

    def _compare(self) -> None:
        if self.tabs.currentWidget() is self.methods and self._made and self._term in self._made.terms:
            self.methods.compare(self._term)

    def _show_preview(self, shown: TokenPreview | None) -> None:
        self.shown = shown
        self.meaning.show_preview(shown)
        pieces = [Chip(piece.label, piece.id, "a") for piece in shown.pieces] if shown else []
        self.pieces.show_chips(
            [*pieces, Chip("→", fill="card"), Chip(shown.label, side="b", tooltip="The new token")]
            if shown
            else []
        )

    def _show_meaning(self) -> None:
        meaning = self._meaning(self._term)
        if meaning is None:
            otherwise = "A marker has no meaning until it is trained, so the model is not asked about it."
        else:
            otherwise = "Asking the model…" if self.preparing.running else "The model was not asked about it."
        self.meaning.show_meaning(meaning, otherwise)

    def _describe(self, text: str) -> None:
        self.state.describe(self._term, text)
        self.enter()

    def _summarise(self) -> None:
        state, made = self.state, self.state.prepared
        if blocker := state.blocker(Step.PREVIEW):
            self.verdict.say(blocker)
            self.waiting.say(_WAITING if state.waits_for_model else blocker)
        elif self.preparing.running:
            self.verdict.say(made.doing if made else "Working on the new rows…")
            self.waiting.say("Reading the terms…")
        elif made is None:
            self.verdict.say(
                "The preview did not finish. Your choices are kept.", "warning", ("Try again", self.enter)
            )
            self.waiting.say("There are no rows to show yet.", ("Try again", self.enter))
        else:
            verdict = made.verdict
            self.verdict.say(show_text(verdict.sentence), verdict.tone, self._remedy(made))
        self.table.viewport().update()
        self._show_meaning()
        self.changed.emit()

    def _remedy(self, made: Prepared) -> Action | None:
        if not self.state.runs_network:
            return "Run the model", self._run_after_all
        if made.seconds_short:
            return "Raise the budget", self._show_budget
        if made.is_final and (made.problem or not made.is_asked):
            return "Try again", self._go_on
        if not made.is_final:
            return "Go on", self._go_on
        return (
            ("Show the worst", self._show_worst)
            if any(each.tone != "good" for each in made.meanings.values())
            else None
        )

    def _run_after_all(self) -> None:
        self.state.runs_network = True
        self.enter()

    def _go_on(self) -> None:
        self.tabs.setCurrentIndex(0)
        self._prepare()

    def _show_budget(self) -> None:
        self.tabs.setCurrentWidget(self.training)
        self.training.minutes.setFocus(Qt.FocusReason.TabFocusReason)

    def _show_worst(self) -> None:
        assert self._made is not None
        self._term = min(self._made.meanings.values(), key=lambda meaning: meaning.rank).term
        self.tabs.setCurrentIndex(0)
        self._show_rows()
        self.table.scrollTo(self.table.currentIndex())
