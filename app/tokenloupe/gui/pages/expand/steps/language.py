"""Step 1 for a language: its text, the rows to spend, and whether to lift the pre-tokenizer's limit."""

from typing import Any

from tokenloupe.core.display import show_text
from tokenloupe.core.wording import listed
from tokenloupe.expansion.edit.scripts import LIFTED_RUNTIMES
from tokenloupe.expansion.mining import Mined, mine
from tokenloupe.expansion.workflow import Workflow
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.pages.expand.controls import holding, tick_box
from tokenloupe.gui.pages.expand.mined_view import MinedView
from tokenloupe.gui.pages.expand.steps.from_corpus import CorpusStep
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.text import Label, column, row

_MINED_ROWS = 16_000


class LanguageStep(CorpusStep):
    way = "language"
    title = "Language"
    offer = "Add a language…"
    summary = "Learn a language's pieces from your text, so that it takes far fewer tokens."
    question = "Which language should take fewer tokens? Choose a corpus in it."
    activity = "Learning the language's pieces"

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self.found = MinedView(session, plot_share=2)
        self.lift = tick_box("", "Other scripts keep their IDs")
        self.runtimes = Label(LIFTED_RUNTIMES, "muted", wrap=True)
        self.set_view(holding(column((self.found, 1), row(self.lift, (self.runtimes, 1), spacing=16))))
        self.found.budget_chosen.connect(self._budget_chosen)
        self.lift.clicked.connect(self._lift_chosen)

    def request(self, data: DataSource) -> tuple[Any, ...]:
        return mine, self.state.model, data, _MINED_ROWS, "language", self.state.lifts

    def show_result(self, mined: Mined | None) -> None:
        self.state.language = mined
        if mined and mined.limit and mined.language:
            limit, is_lifted = mined.limit, bool(mined.language.lifted)
            self.lift.setText(f"Keep {listed(limit.scripts)} words whole")
            self.lift.setChecked(is_lifted)
            for widget in (self.lift, self.runtimes):
                widget.setVisible(limit.lifted is not None)
            self.found.show_mined(mined, len(mined.up_to(self.state.rows).candidates))
            self.verdict.say(
                show_text(limit.sentence(is_lifted)), "warning" if limit.example and not is_lifted else ""
            )

    def _budget_chosen(self, terms: int) -> None:
        self.state.rows = int(self.found.plot.rows[terms])
        self.changed.emit()

    def _lift_chosen(self, lifts: bool) -> None:
        self.state.lifts = lifts
        self.enter()
