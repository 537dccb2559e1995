"""A family card for each tokenizer, side by side."""

from collections.abc import Iterable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLayout, QProgressBar, QScrollArea

from tokenloupe.core.display import show_text, show_token
from tokenloupe.core.wording import count
from tokenloupe.gui.pages.embeddings.tab import Tab
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import colours, theme
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone, tip
from tokenloupe.sources import Side, TokenizerSource
from tokenloupe.vocabulary.family import FamilyCard, compare_families, family_cards

_SPECIALS_SHOWN, _SCRIPTS_CHARTED = 8, 4
_STAGES_TIP = (
    "In order: the normaliser cleans the text, the pre-tokenizer cuts it into words, the model cuts words "
    "into tokens, the post-processor adds markers, and the decoder turns tokens back into text."
)


class FamiliesTab(Tab):
    shown_sources = ("a", "b")
    title = "Families"
    purpose = "What each tokenizer is made of, and how it treats digits, spaces and unknown characters."
    special_tokens_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.result = self.follow(family_cards, self._sources)
        self.show_progress_of(self.result, "Probing")
        self._scroll = QScrollArea()
        self._scroll.setWidgetResizable(True)
        self._scroll.setAccessibleName("Family cards")
        self.content.setLayout(column(self._scroll))
        self.result.changed.connect(self._show_cards)
        theme().changed.connect(self._show_cards)

    def _sources(self) -> tuple[dict[Side, TokenizerSource]] | None:
        return (self.session.setup.tokenizers,) if self.session.setup.tokenizers else None

    def show_verdict(self) -> None:
        if self.is_ready(self.result, self.session.a, self.session.b) and self.result.value:
            self.verdict.say(compare_families(self.result.value, self.session.setup.names))

    def _show_cards(self) -> None:
        cards = self.result.value or {}
        # One grid for both, so that each topic's answers stand side by side.
        sheet, grid = Card(), QGridLayout()
        grid.setHorizontalSpacing(18)
        grid.setVerticalSpacing(9)
        sheet.body.addLayout(grid)
        sheet.body.addStretch()
        top = Qt.AlignmentFlag.AlignTop
        habits = list(zip(*(card.habits for card in cards.values()), strict=True))
        differing = {same[0].topic for same in habits if len({habit.finding for habit in same}) > 1}
        for place, (side, card) in enumerate(cards.items(), start=1):
            grid.setColumnStretch(place, 1)
            for line, (topic, explanation, cell) in enumerate(self._lines(side, card)):
                grid.addLayout(cell, line, place)
                if place == 1:
                    heading = Label(
                        f"{topic} ≠" if topic in differing else topic, "badge", tooltip=explanation
                    )
                    set_tone(heading, "warning" if topic in differing else "")
                    grid.addWidget(heading, line, 0, top)
        self._scroll.setWidget(sheet)
        self.show_verdict()

    def _lines(self, side: Side, card: FamilyCard) -> Iterable[tuple[str, str, QLayout]]:
        name = Label(f"{side.upper()}  {card.family} · {count(card.size, 'token')}", "title", wrap=True)
        name.setToolTip(tip(show_text(card.name)))
        set_tone(name, side)
        yield "", "", column(name, None)
        for habit in card.habits:
            example = self._chips(side, habit.topic, zip(habit.ids, habit.labels, strict=True))
            explanation = (
                f"Found by encoding {show_token(habit.probe)} and other probes. ≠ marks a difference."
            )
            yield habit.topic, explanation, column(Label(habit.finding, wrap=True), example, None, spacing=3)
        scripts_tip = "Tokens by writing system. Text in a script with few tokens is long, or is lost."
        yield "Scripts", scripts_tip, _script_chart(side, card)
        specials = list(card.special_tokens.items())
        listed = column(
            self._chips(side, "Special tokens", specials[:_SPECIALS_SHOWN]) if specials else Label("None")
        )
        if len(specials) > _SPECIALS_SHOWN:
            link = button(f"All {len(specials):,} →", self.special_tokens_requested.emit, "link")
            listed.addLayout(row(link, None))
        listed.addStretch()
        yield "Special tokens", "Markers that stand for no text.", listed
        stages = (f"{stage}: {', '.join(steps)}" for stage, steps in card.stages.items() if steps)
        yield "Stages", _STAGES_TIP, column(Label(" → ".join(stages), wrap=True), None)

    def _chips(self, side: Side, name: str, tokens: Iterable[tuple[int, str]]) -> ChipFlow:
        flow = ChipFlow(
            f"{name} of {side.upper()}", lambda token_id, _: self.session.select_token(side, token_id)
        )
        flow.show_chips(Chip(label, token_id, side) for token_id, label in tokens)
        return flow


def _script_chart(side: Side, card: FamilyCard) -> QLayout:
    covered = list(card.covered_scripts.items())
    lines = column(spacing=1)
    for name, tokens in covered[:_SCRIPTS_CHARTED]:
        bar, title, number = QProgressBar(), Label(name), Label(f"{tokens:,}", "muted")
        bar.setRange(0, card.size)
        bar.setValue(max(tokens, card.size // 100))
        bar.setTextVisible(False)
        bar.setAccessibleName(f"Share of {name} tokens")
        bar.setStyleSheet(f"QProgressBar::chunk {{ background: {colours().edge(side)}; }}")
        title.setFixedWidth(80)
        number.setFixedWidth(54)
        number.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        lines.addLayout(row(title, (bar, 1), number))
    if rest := covered[_SCRIPTS_CHARTED:]:
        counts = ", ".join(f"{name} {tokens:,}" for name, tokens in rest)
        lines.addWidget(
            Label("Also " + ", ".join(name for name, _ in rest), "muted", wrap=True, tooltip=counts)
        )
    if not covered:
        lines.addWidget(Label("No token has letters."))
    lines.addStretch()
    return lines
