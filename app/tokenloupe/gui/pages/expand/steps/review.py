"""Step 2: what each term saves and what else it changes. Terms and variants are ticked in or out."""

from PySide6.QtWidgets import QCheckBox, QLineEdit, QTabWidget

from tokenloupe.core import wording
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.review import Review, TermReview, review
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.state import WizardState
from tokenloupe.gui.pages.expand.steps.base import Step
from tokenloupe.gui.pages.expand.term_detail import CHANGE_COLUMNS, TermDetail
from tokenloupe.gui.pages.expand.tick_table import TickTable, refill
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


class ReviewStep(Step):
    title = "Review"
    summary = "See what each term saves and which other words it would change, and tick it in or out."

    def __init__(self, state: WizardState, session: Session) -> None:
        super().__init__(state, session)
        self._asked: tuple[Recipe, frozenset[str]] | None = None
        self.job = Job(self, Lane.LONG)
        self.table = TickTable("Terms", _COLUMNS, self._is_ticked)
        self.churn = DataTable("Other words that change", _CHURN_COLUMNS)
        self.tabs, self.filter = QTabWidget(), QLineEdit()
        self.tabs.addTab(self.table, "Terms")
        self.tabs.addTab(self.churn, "Churn")
        self.tabs.setTabToolTip(1, tip("Churn: words that are not terms, but would be split differently."))
        self.filter.setPlaceholderText("Filter")
        self.filter.setAccessibleName("Filter terms and warnings")
        self.tabs.setCornerWidget(self.filter)
        self.whole_words = QCheckBox("Match whole words only")
        self.whole_words.setToolTip(
            tip(
                "Look words up whole instead of adding merges: one row each, and no other word changes. "
                "It needs the plain tokenizer class, and some runtimes ignore it."
            )
        )
        self.notes = Label(wrap=True)
        set_tone(self.notes, "warning")
        tick_all = button(
            "Tick all", lambda: self.table.tick(self.table.items, True), "link", "All that are shown"
        )
        tick_none = button(
            "Untick all", lambda: self.table.tick(self.table.items, False), "link", "All that are shown"
        )
        self.status = JobStatus(self.job, "Reviewing")
        card, self.detail = Card(), TermDetail(session)
        card.body.addLayout(
            column(
                (self.tabs, 1),
                self.notes,
                row(tick_all, tick_none, (self.status, 100), None, self.whole_words),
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
        self.whole_words.clicked.connect(self._whole_words_chosen)

    def _wanted(self) -> tuple[Recipe, frozenset[str]]:
        return self.state.review_recipe(), self.state.left_out

    def enter(self) -> None:
        self.whole_words.setChecked(self.state.whole_words)
        if self._asked != self._wanted():
            self.state.review = None
            self._fill()
            self.verdict.say("Checking each term against the tokenizer…")
            self._start()

    def reset(self) -> None:
        self.job.cancel()
        self._asked = None

    def blocker(self) -> str:
        if self.job.running or self._asked != self._wanted() or self.state.review is None:
            return "The review is not finished."
        return (
            ""
            if any(term.status == "added" for term in self.state.review.terms)
            else "No term is left to add."
        )

    def _start(self) -> None:
        self._asked = self._wanted()
        self.job.start(review, *self._asked)
        self.changed.emit()

    def _stopped(self) -> None:
        self._asked = None
        self.verdict.say("The review did not finish.", "warning", ("Try again", self._start))
        self.changed.emit()

    def _is_ticked(self, item: TermReview) -> bool | None:
        return None if item.status == "skipped" else item.term.text not in self.state.left_out

    def _ticked(self, items: list[TermReview], ticked: bool) -> None:
        texts = {item.term.text for item in items}
        self.state.left_out = self.state.left_out - texts if ticked else self.state.left_out | texts
        self._start()

    def _variants_chosen(self, term: str, variants: tuple[str, ...]) -> None:
        self.state.variants[term] = variants
        self._start()

    def _whole_words_chosen(self, whole_words: bool) -> None:
        self.state.whole_words = whole_words
        self._start()

    def _reviewed(self, result: Review) -> None:
        self.state.review = result
        self._fill()
        added, skipped = (
            sum(term.status == status for term in result.terms) for status in ("added", "skipped")
        )
        if not added:
            self.verdict.say("No term is left to add. Tick some, or go back for others.", "bad")
        else:
            rows = wording.count(result.growth.tokens_after - result.growth.tokens_before, "row")
            saving = "" if result.saved is None else f" and {result.saved:.1%} fewer tokens"
            words = f"{result.general_words:,} words of general text"
            churn = (
                f"{result.general_changed:,} of {words} would change."
                if result.general_changed
                else f"None of {words} changes."
            )
            sentence = f"{wording.count(added, 'term')}, {rows}{saving}. {churn}"
            self.verdict.say(
                sentence + (f" {skipped:,} skipped." if skipped else ""),
                "warning" if result.general_changed else "good",
            )
        self.changed.emit()

    def _fill(self) -> None:
        result, wanted = self.state.review, self.filter.text().casefold()
        terms = [t for t in result.terms if wanted in f"{t.label} {t.warning}".casefold()] if result else []
        self.detail.show_term(refill(self.table, terms, lambda item: item.term.text))
        changes = result.changes if result else ()
        self.churn.set_items(
            [change for change in changes if wanted in " ".join((change.text, *change.terms)).casefold()]
        )
        self.tabs.setTabText(1, f"Churn ({len(changes):,})" if result else "Churn")
        for place in (2, 3):
            self.table.setColumnHidden(place, self.state.data is None)
        self.notes.setText(" ".join(result.notes) if result else "")
        self.notes.setVisible(bool(self.notes.text()))
        self.whole_words.setVisible(self.state.whole_words or bool(result and result.offers_whole_words))
