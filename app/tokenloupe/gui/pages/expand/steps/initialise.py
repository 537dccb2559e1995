"""Step 3: how the new rows start, for all terms or for one, and a trial of the methods."""

from dataclasses import replace

from PySide6.QtWidgets import QButtonGroup, QRadioButton, QSpinBox, QStackedWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.wording import count
from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Recipe, Start
from tokenloupe.expansion.review import TermReview
from tokenloupe.expansion.trial import LEAK_WARNING, MethodScore, Trial, run_trial
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.start_editor import StartEditor, TokenField
from tokenloupe.gui.pages.expand.state import WizardState
from tokenloupe.gui.pages.expand.steps.base import Step
from tokenloupe.gui.pages.expand.tick_table import refill
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import scaled
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, tip

_SMALL_COST = 0.01  # in bits per byte
_BITS = "The change in bits per byte on lines with new terms: how much worse the model predicts them."
_DRIFT = (
    "How far the prediction just after a new token is from the original's (KL, in nats). For an encoder, "
    "how far a text's vector moves (1 minus the cosine)."
)
_LEAK = (
    f"The probability that new tokens take on general text. Above {LEAK_WARNING:.1%} they turn up unasked."
)


class InitialiseStep(Step):
    title = "Initialise"
    summary = "Choose how the new rows start, or let a trial on your corpus recommend a method."

    def __init__(self, state: WizardState, session: Session) -> None:
        super().__init__(state, session)
        self._tried: Recipe | None = None
        self.job = Job(self, Lane.LONG)
        self.job.partial.connect(self._show_scores)
        self.job.finished.connect(self._trial_done)
        self.job.running_changed.connect(self._show_trial)
        self.lay_out(
            (row((self._methods_card(), 2), (column(self._trial_card(), (self._terms_card(), 1)), 3)), 1)
        )

    def _methods_card(self) -> Card:
        card, self.buttons = Card("For all terms"), dict[str, QRadioButton]()
        self._group = QButtonGroup(self)
        for name, initialiser in INITIALISERS.items():
            self.buttons[name] = choice = QRadioButton(initialiser.title)
            choice.setAccessibleDescription(initialiser.description)
            choice.clicked.connect(lambda _=False, name=name: self._choose(Start(name)))
            self._group.addButton(choice)
            description = Label(initialiser.description, "muted", wrap=True)
            description.setContentsMargins(20, 0, 0, 0)
            card.body.addLayout(column(choice, description, spacing=0))
        self.copied, self.seed = TokenField(self.state, "The token to copy"), QSpinBox()
        self.copied.edit.setPlaceholderText("The token to copy, then Enter")
        self.copied.tokens_chosen.connect(lambda ids: self._choose(Start(self.state.start.method, ids[:1])))
        self.seed.setRange(0, 2**31 - 1)
        self.seed.setAccessibleName("Seed")
        self.seed.setToolTip(tip("The same seed gives the same rows."))
        self.seed.setKeyboardTracking(False)
        self.seed.valueChanged.connect(self._seed_chosen)
        card.header.addLayout(row(Label("Seed", "muted"), self.seed))
        card.body.addWidget(self.copied)
        card.body.addStretch(1)
        return card

    def _trial_card(self) -> Card:
        self.trial_card = card = Card("Side by side")
        self.scores = DataTable("Methods side by side", self._score_columns())
        self.scores.item_chosen.connect(lambda score: self._choose(Start(score.method)))
        self.invitation, self._trial_views = EmptyState(), QStackedWidget()
        self._trial_views.addWidget(self.invitation)
        self._trial_views.addWidget(self.scores)
        self._trial_views.setFixedHeight(scaled(162))
        card.body.addLayout(column(self._trial_views, JobStatus(self.job, "Running the trial")))
        return card

    def _score_columns(self) -> list[Column]:
        def is_best(score: MethodScore) -> bool:
            return bool(self.state.trial and self.state.trial.recommended == score.method)

        def title(score: MethodScore) -> str:
            mark = (
                " ✓ recommended" if is_best(score) else " ✕ leaks" if (score.leak or 0) > LEAK_WARNING else ""
            )
            return INITIALISERS[score.method].title + mark

        def tone(score: MethodScore) -> str | None:
            return "good" if is_best(score) else "bad" if (score.leak or 0) > LEAK_WARNING else None

        return [
            Column("Method", title, tooltip="Click one to use it", colour=tone),
            Column("Bits per byte", lambda score: score.bits_change, "+.1%", 104, _BITS),
            Column("Drift", lambda score: score.drift, ".3f", 64, _DRIFT),
            Column("Leak", lambda score: score.leak, ".2%", 72, _LEAK),
        ]

    def _terms_card(self) -> Card:
        def method(item: TermReview) -> str:
            own = self.state.starts.get(item.term.text)
            return INITIALISERS[own.method].title if own else "as for all"

        def tokens(item: TermReview) -> str:
            own = self.state.starts.get(item.term.text)
            return " ".join(self.state.labels.get(i, "?") for i in own.tokens) if own else ""

        columns = (
            Column(
                "Term",
                lambda item: item.label,
                tooltip="Choose one or more to give them their own method",
                mono=True,
            ),
            Column(
                "Method",
                method,
                width=150,
                tooltip="How its rows start",
                colour=lambda item: None if item.term.text in self.state.starts else "muted",
            ),
            Column("From", tokens, tooltip="The old tokens that you chose for it", mono=True),
        )
        card, self.table, self.editor = (
            Card("For one term"),
            DataTable("Terms", columns),
            StartEditor(self.state),
        )
        self._editing = ElidedLabel(role="mono")
        self._editing.setFixedWidth(scaled(120))
        card.body.addLayout(column((self.table, 1), row(self._editing, (self.editor, 1))), 1)
        self.table.item_chosen.connect(self._edit_selected)
        self.editor.changed.connect(self.table.viewport().update)
        return card

    def enter(self) -> None:
        if self._tried != self._trial_recipe():
            self.reset()
        self.seed.setValue(self.state.seed)
        terms = (
            [term for term in self.state.review.terms if term.status == "added"] if self.state.review else []
        )
        refill(self.table, terms, lambda item: item.term.text)
        self._choose(self.state.start)

    def reset(self) -> None:
        self.job.cancel()
        self._tried = self.state.trial = None

    def blocker(self) -> str:
        start = self.state.start
        return (
            "Choose the token to copy." if INITIALISERS[start.method].needs_token and not start.tokens else ""
        )

    def _trial_recipe(self) -> Recipe:
        """The trial compares methods for all terms, so single terms' choices do not outdate it."""
        recipe = self.state.recipe(Start(DEFAULT_METHOD))
        return replace(recipe, terms=tuple(replace(t, start=None) if t.start else t for t in recipe.terms))

    def run_trial(self) -> None:
        self._tried, self.state.trial = self._trial_recipe(), None
        self.scores.set_items(())
        self.job.start(run_trial, self._tried)

    def _trial_done(self, trial: Trial) -> None:
        self.state.trial = trial
        # Once the user has moved on, their method is not changed behind their back.
        self._choose(Start(trial.recommended) if self.isVisible() else self.state.start)

    def _seed_chosen(self, seed: int) -> None:
        if seed != self.state.seed:
            self.state.seed = seed
            self.reset()
            self._show_trial()

    def _choose(self, start: Start) -> None:
        self.state.start = start
        self.buttons[start.method].setChecked(True)
        self.copied.setVisible(INITIALISERS[start.method].needs_token)
        self.copied.show_tokens(start.tokens)
        self._edit_selected()
        self._show_trial()
        self.changed.emit()

    def _edit_selected(self) -> None:
        items = self.table.selected_items()
        self._editing.show_text(show_text(items[0].label) if len(items) == 1 else count(len(items), "term"))
        self.editor.edit([item.term.text for item in items])

    def _show_scores(self, scores: tuple[MethodScore, ...]) -> None:
        self.scores.set_items(scores)
        for place in (1, 3):
            self.scores.setColumnHidden(place, scores[0].bits_change is None)

    def _show_trial(self) -> None:
        trial, method = self.state.trial, self.state.start.method
        self._trial_views.setCurrentIndex(trial is not None or self.job.running)
        self.trial_card.hint.show_text("")
        title = INITIALISERS[method].title
        if trial is not None:
            self._show_scores(trial.scores)
            unseen = (
                "that mining and evaluation do not use"
                if trial.is_held_out
                else "with the terms, not held out"
            )
            self.trial_card.hint.show_text(f"on {count(trial.lines, 'line')} {unseen}; lower is better")
            if method == trial.recommended:
                cost = next(score.bits_change or 0 for score in trial.scores if score.method == method)
                self.verdict.say(trial.reason, "good" if cost <= _SMALL_COST else "warning")
            else:
                use = ("Use that", lambda: self._choose(Start(trial.recommended)))
                self.verdict.say(f"You chose “{title}”. {trial.reason}", "warning", use)
            return
        self.verdict.say(f"New rows will start as “{title}”. No method is best for every model.")
        if self.state.data:
            self.invitation.say(
                "Run the model with each method on your corpus, and get a recommendation.",
                ("Run the trial", self.run_trial),
            )
        else:
            self.invitation.say(
                "With a corpus, chosen on the first step, the methods can be tried side by side."
            )
