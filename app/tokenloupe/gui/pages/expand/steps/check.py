"""Step 2: what each term saves and what else it changes. Terms and variants are ticked in or out."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLineEdit, QTabWidget

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.expansion.review import Review, TermReview, review
from tokenloupe.expansion.workflow import Step, Workflow
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import number, tick_box
from tokenloupe.gui.pages.expand.steps.base import StepView
from tokenloupe.gui.pages.expand.term_detail import CHANGE_COLUMNS, TermDetail
from tokenloupe.gui.pages.expand.tick_table import TickTable, refill
from tokenloupe.gui.pages.expand.watch_panel import WatchPanel
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone, tip


def _note(item: TermReview) -> str:
    return item.warning and ("✕ " if item.status == "skipped" else "! ") + item.warning


_COLUMNS = (
    Column(
        "Term", lambda item: item.label or "(blank)", width=165, tooltip="Ticked terms are added", mono=True
    ),
    Column(
        "Today",
        lambda item: " ".join(label for _, label in item.split),
        width=190,
        tooltip="Its tokens now",
        mono=True,
    ),
    Column("Count", lambda item: item.count, ",", 58, "Uses in the mined lines of the corpus"),
    Column("Saves", lambda item: item.saving, ",", 58, "Tokens saved in those lines"),
    Column(
        "Warning",
        _note,
        tooltip="Why it is skipped, or what else it changes",
        colour=lambda item: "bad" if item.status == "skipped" else "warning",
    ),
)
_CHURN_COLUMNS = (
    *CHANGE_COLUMNS,
    Column("Because of", lambda item: ", ".join(item.terms), width=110, tooltip="The term that causes it"),
    Column(
        "Found in",
        lambda item: "general text" if item.is_general else "the corpus",
        width=95,
        tooltip="General text is a built-in, model-written sample of everyday prose",
        colour=lambda item: "warning" if item.is_general else "muted",
    ),
)


class CheckStep(StepView):
    key = Step.CHECK
    title = "Check"
    summary = "See what each term saves and which other words it would change, and tick it in or out."

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self._asked: object = None
        self._shown: Review | None = None  # it stays on screen while a tick is being checked
        self.job = Job(self, Lane.LONG)
        self.table = TickTable("Terms", _COLUMNS, self._is_ticked)
        self.churn = DataTable("Other words that change", _CHURN_COLUMNS)
        self.tabs = QTabWidget()
        self.filter = QLineEdit()
        self.tabs.addTab(self.table, "Terms")
        self.tabs.addTab(self.churn, "Side effects")
        self.watch = WatchPanel(state, session)
        self.tabs.addTab(self.watch, "Watch list")
        self.tabs.setTabToolTip(1, tip("Words that are not terms, but would be split differently."))
        self.filter.setPlaceholderText("Filter")
        self.filter.setAccessibleName("Filter terms and warnings")
        self.tabs.setCornerWidget(self.filter)
        self.whole_words = tick_box(
            "Whole words only",
            "Look words up whole instead of adding merges: one row each, and no other word changes. "
            "It needs the plain tokenizer class, and some runtimes ignore it.",
        )
        self.reuse = tick_box(
            "", "Markers take over tokens that only hold a place, so that nothing is resized"
        )
        self.pad_to = number(
            "Pad rows to a multiple of", "Some kernels are faster at 64 or 128", 1, 1, 65_536
        )
        self.pad_to.setSpecialValueText("no")
        self.notes = Label(wrap=True)
        set_tone(self.notes, "warning")
        tick_all = button(
            "Tick all", lambda: self.table.tick(self.table.items, True), "link", "All that are shown"
        )
        tick_none = button(
            "Untick all", lambda: self.table.tick(self.table.items, False), "link", "All that are shown"
        )
        self.status = JobStatus(self.job, "Reviewing")
        card = Card()
        self.detail = TermDetail(session)
        card.body.addLayout(
            column(
                (self.tabs, 1),
                self.notes,
                self.status,
                row(
                    tick_all, tick_none, None, self.reuse, self.whole_words, Label("Pad rows to"), self.pad_to
                ),
            ),
            1,
        )
        self.lay_out((row((card, 2), (self.detail, 1)), 1))

        self.job.finished.connect(self._reviewed)
        self.job.failed.connect(self._stopped)
        self.job.cancelled.connect(self._stopped)
        self.table.item_chosen.connect(self.detail.show_term)
        self.table.ticks_changed.connect(self._ticked)
        self.churn.item_activated.connect(lambda change: session.open_on_compare(change.text))
        self.detail.variants_chosen.connect(self._variants_chosen)
        self.filter.textChanged.connect(self._fill)
        self.whole_words.clicked.connect(self._options_chosen)
        self.reuse.clicked.connect(self._options_chosen)
        self.pad_to.valueChanged.connect(self._options_chosen)
        self.watch.decided.connect(self._update)
        self.watch.asked.connect(self._summarise)

    def enter(self) -> None:
        self.whole_words.setChecked(self.state.whole_words)
        self.reuse.setChecked(self.state.reuse_reserved)
        with QSignalBlocker(self.pad_to):
            self.pad_to.setValue(self.state.pad_to)
        if not self.job.running or self._asked != self.state.to_review():
            self._shown = self.state.review
            self._fill()
            self._update()

    def leave(self) -> None:
        self.watch.job.cancel()

    def reset(self) -> None:
        self.job.cancel()
        self.watch.reset()

    def _update(self) -> None:
        if self.state.review:
            self.job.cancel()
            self.watch.refresh()
        else:
            self._asked = self.state.to_review()
            self.job.start(review, *self._asked)
        self._summarise()

    def _stopped(self) -> None:
        if not self.state.review:
            self.verdict.say("The check did not finish.", "warning", ("Try again", self._update))

    def _is_ticked(self, item: TermReview) -> bool | None:
        return None if item.status == "skipped" else self.state.is_ticked(item.term.text)

    def _ticked(self, items: list[TermReview], ticked: bool) -> None:
        self.state.tick({item.term.text for item in items}, ticked)
        self._update()

    def _variants_chosen(self, term: str, variants: tuple[str, ...]) -> None:
        self.state.variants[term] = variants
        self._update()

    def _options_chosen(self) -> None:
        self.state.whole_words = self.whole_words.isChecked()
        self.state.reuse_reserved = self.reuse.isChecked()
        self.state.pad_to = int(self.pad_to.value())
        self._update()

    def _reviewed(self, result: Review) -> None:
        self.state.take_review(self._asked, result)
        self._shown = result
        self._fill()
        self._summarise()
        if self.isVisible():
            self.watch.refresh()

    def _summarise(self) -> None:
        waiting = self.watch.undecided
        self.tabs.setTabText(2, f"Watch list ({waiting:,})" if waiting else "Watch list")
        if not (result := self.state.review):
            self.verdict.say("Checking each term against the tokenizer…")
        elif not (added := sum(term.status == "added" for term in result.terms)):
            self.verdict.say("No term is left to add. Tick some, or go back for others.", "bad")
        else:
            growth, skipped = result.growth, sum(term.status == "skipped" for term in result.terms)
            rows = wording.count(growth.tokens_after - growth.tokens_before, "new row")
            saving = "" if result.saved is None else f" and {wording.percent(result.saved)} fewer tokens"
            changed, words = result.general_changed, f"{result.general_words:,} words of general text"
            churn = f"{changed:,} of {words} would change." if changed else f"None of {words} changes."
            sentence = f"{wording.count(added, 'term')}, {rows}{saving}. {churn}"
            sentence += f" {skipped:,} skipped." * bool(skipped)
            sentence += f" {wording.count(waiting, 'term')} may deserve a look." * bool(waiting)
            look = ("Watch list", lambda: self.tabs.setCurrentWidget(self.watch)) if waiting else None
            self.verdict.say(sentence, "warning" if changed else "info" if waiting else "good", look)
        self.changed.emit()

    def _fill(self) -> None:
        result, wanted = self._shown, self.filter.text().casefold()
        terms = [t for t in result.terms if wanted in f"{t.label} {t.warning}".casefold()] if result else []
        self.detail.show_term(refill(self.table, terms, lambda item: item.term.text))
        changes = result.changes if result else ()
        self.churn.set_items(
            [change for change in changes if wanted in " ".join((change.text, *change.terms)).casefold()]
        )
        self.tabs.setTabText(1, f"Side effects ({len(changes):,})" if result else "Side effects")
        for place in (2, 3):
            self.table.setColumnHidden(place, self.state.data is None)
        self.notes.setText(show_text(wording.paragraph([*result.notes, *self.job.notes])) if result else "")
        self.notes.setVisible(bool(self.notes.text()))
        self.whole_words.setVisible(self.state.whole_words or bool(result and result.offers_whole_words))
        self.reuse.setText(f"Reuse reserved tokens ({result.reserved if result else 0:,})")
        self.reuse.setVisible(self.state.reuse_reserved or bool(result and result.reserved))
