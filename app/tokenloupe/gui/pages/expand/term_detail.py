"""One term in the review: its pieces, variants, passages, and the words that it changes."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollArea, QWidget

from tokenloupe.core.display import isolate, show_text, show_token
from tokenloupe.core.wording import count
from tokenloupe.expansion.review import TermReview, Variant
from tokenloupe.gui.pages.expand.tick_table import TickTable
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, set_tone

CHANGE_COLUMNS = (
    Column("Split today", lambda item: " ".join(item.before), tooltip="The word's tokens now", mono=True),
    Column(
        "Split after", lambda item: " ".join(item.after), tooltip="Its tokens with the new terms", mono=True
    ),
)
_VARIANT_COLUMNS = (
    Column(
        "Variant",
        lambda item: show_token(item.written),
        tooltip="Each ticked one gets a token of its own",
        mono=True,
    ),
    Column(
        "Differs by",
        lambda item: item.kind,
        tooltip="How it differs from the term after a space",
        colour=lambda _: "muted",
    ),
    Column("Count", lambda item: item.count, ",", 50, "Uses in the mined lines of the corpus"),
)


class TermDetail(Card):
    variants_chosen = Signal(str, object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._term = ""
        self._ticked: list[str] = []
        self.name = ElidedLabel(role="token")
        self.facts = Label(role="muted", wrap=True)
        self.pieces = ChipFlow("Today's pieces", session.show_token)
        self.warning = Label(wrap=True)
        self.variants = TickTable("Variants", _VARIANT_COLUMNS, lambda item: item.written in self._ticked)
        self._passages_title = Label("In the corpus", "badge")
        self.passages = Label(wrap=True)
        self.changes = DataTable("Words that this term changes", CHANGE_COLUMNS, sortable=False)
        content, scroll = QWidget(), QScrollArea()
        parts = (self.name, self.pieces, self.facts, self.warning, self.changes, self.variants)
        content.setLayout(column(*parts, self._passages_title, self.passages, None, spacing=6))
        scroll.setWidgetResizable(True)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(content)
        self.body.addWidget(scroll)
        self.variants.ticks_changed.connect(self._tick)

    def show_term(self, item: TermReview | None) -> None:
        self._term = item.term.text if item else ""
        self._ticked = list(item.term.variants or ()) if item else []
        self.name.show_text(isolate(show_text(item.label)) if item else "")
        self.pieces.show_chips(Chip(label, token_id, "a") for token_id, label in (item.split if item else ()))
        self.facts.setText(_facts(item) if item else "Choose a term to see its pieces and variants.")
        self.warning.setText(show_text(item.warning) if item else "")
        set_tone(self.warning, "bad" if item and item.status == "skipped" else "warning")
        self.passages.setText("\n\n".join(map(show_text, item.passages)) if item else "")
        for label, text in (
            (self.warning, self.warning),
            (self.passages,) * 2,
            (self._passages_title, self.passages),
        ):
            label.setVisible(bool(text.text()))
        for table, items in (
            (self.variants, item.variants if item else ()),
            (self.changes, item.changes if item else ()),
        ):
            table.set_items(items)
            table.setVisible(bool(items))
            table.setFixedHeight(table.height_for(min(5, len(items))))

    def _tick(self, variants: list[Variant], ticked: bool) -> None:
        forms = [variant.written for variant in variants]
        self._ticked = [form for form in self._ticked if form not in forms] + (forms if ticked else [])
        self.variants_chosen.emit(self._term, tuple(self._ticked))


def _facts(item: TermReview) -> str:
    if item.status != "added":
        return item.status.capitalize() + "."
    helpers = " (with its variants, and the steps that BPE needs to build it)" if item.rows > 1 else ""
    rows = count(item.rows, "row")
    return f"{count(len(item.split), 'token')} today. It becomes ID {item.id}, and takes {rows}{helpers}."
