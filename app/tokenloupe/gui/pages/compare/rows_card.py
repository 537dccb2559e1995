"""The rows that the text hits: along the matrix, and token by token."""

from tokenloupe.gui.pages.compare.shown import Shown
from tokenloupe.gui.pages.compare.strip import RowStrip
from tokenloupe.gui.pages.compare.token_table import TokenTable
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.frame import IfItFits
from tokenloupe.gui.widgets.text import Label, column, set_tone
from tokenloupe.sources import SIDES, TokenizerSummary


class RowsCard(Card):
    def __init__(self, session: Session) -> None:
        super().__init__("What the model reads")
        self._session = session
        self.strip = RowStrip()
        self.table = TokenTable(session)
        self.note = Label(role="muted")
        self.header.addWidget(self.note)
        self.body.setContentsMargins(14, 7, 14, 4)
        self.body.addLayout(column(self.strip, (IfItFits(self.table), 1), spacing=2), 1)

    def show_comparison(self, shown: Shown | None) -> None:
        self.table.show_comparison(shown)
        summaries = {side: self._session.slots[side].summary for side in SIDES}
        sizes = {side: each.size for side, each in summaries.items() if isinstance(each, TokenizerSummary)}
        self.note.setText(self.strip.show_comparison(shown, sizes))
        set_tone(self.note, "bad" if self.strip.end > self.strip.rows else "")
        assessment = shown.columns.comparison.assessment if shown else None
        self.hint.show_text(assessment.labels_note if assessment else "")
