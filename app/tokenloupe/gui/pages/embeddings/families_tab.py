"""A family card for each tokenizer, side by side."""

import html
from collections.abc import Iterable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QProgressBar, QScrollArea, QWidget

from tokenloupe.core.display import isolate, shorten, show_text, show_token
from tokenloupe.core.wording import count
from tokenloupe.gui.pages.embeddings.tab import Arguments, Tab
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import colours, font, scaled, theme
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import Label, column, row, set_tone, tip
from tokenloupe.sources import Side
from tokenloupe.vocabulary.family import FamilyCard, compare_families, family_cards

_SPECIALS_SHOWN, _SCRIPTS_CHARTED = 8, 4
_STAGES_TIP = (
    "In order: the normaliser cleans the text, the pre-tokenizer cuts it into words, the model cuts words "
    "into tokens, the post-processor adds markers, and the decoder turns tokens back into text."
)


class FamiliesTab(Tab):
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

    def _sources(self) -> Arguments:
        return (self.session.setup.tokenizers,) if self.session.setup.tokenizers else None

    def show_verdict(self) -> None:
        if self.is_ready(self.result, self.session.a, self.session.b) and self.result.value:
            self.verdict.say(compare_families(self.result.value))

    def _show_cards(self) -> None:
        cards = self.result.value or {}
        # One grid for both, so that each topic's answers stand side by side.
        sheet, grid = Card(), QGridLayout()
        grid.setHorizontalSpacing(scaled(18))
        grid.setVerticalSpacing(scaled(9))
        sheet.body.addLayout(grid)
        sheet.body.addStretch()
        top = Qt.AlignmentFlag.AlignTop
        habits = list(zip(*(card.habits for card in cards.values()), strict=True))
        differing = {same[0].topic for same in habits if len({habit.finding for habit in same}) > 1}
        for place, (side, card) in enumerate(cards.items(), start=1):
            grid.setColumnStretch(place, 1)
            for line, (topic, explanation, widget) in enumerate(self._lines(side, card)):
                grid.addWidget(widget, line, place, top)
                if place == 1:
                    heading = Label(
                        f"{topic} ≠" if topic in differing else topic, "badge", tooltip=explanation
                    )
                    set_tone(heading, "warning" if topic in differing else "")
                    grid.addWidget(heading, line, 0, top)
        self._scroll.setWidget(sheet)
        self.show_verdict()

    def _lines(self, side: Side, card: FamilyCard) -> Iterable[tuple[str, str, QWidget]]:
        name = Label(f"{side.upper()}  {card.family} · {count(card.size, 'token')}", "title", wrap=True)
        name.setToolTip(tip(show_text(card.name)))
        set_tone(name, side)
        yield "", "", name
        for habit in card.habits:
            finding = html.escape(habit.finding)
            example = self._chips(side, zip(habit.ids, habit.labels, strict=True))
            explanation = (
                f"Found by encoding {show_token(habit.probe)} and other probes. ≠ marks a difference."
            )
            yield habit.topic, explanation, self._links(side, f"{finding}<br>{example}")
        scripts_tip = "Tokens by writing system. Text in a script with few tokens is long, or is lost."
        yield "Scripts", scripts_tip, _script_chart(side, card)
        specials = list(card.special_tokens.items())
        more = f" <a href='special'>all {len(specials):,} →</a>" if len(specials) > _SPECIALS_SHOWN else ""
        chips = self._chips(side, specials[:_SPECIALS_SHOWN]) or "None"
        yield "Special tokens", "Markers that stand for no text.", self._links(side, chips + more)
        stages = (f"{stage}: {', '.join(steps)}" for stage, steps in card.stages.items() if steps)
        yield "Stages", _STAGES_TIP, Label(" → ".join(stages), wrap=True)

    def _chips(self, side: Side, tokens: Iterable[tuple[int, str]]) -> str:
        style = f"background:{colours().fill(side)}; color:{colours().text}; text-decoration:none; "
        style += f'font-family:"{font(mono=True).families()[0]}", monospace'
        return " ".join(
            f"<a href='{token_id}' style='{style}'>&nbsp;{html.escape(isolate(shorten(label, 30)))}&nbsp;</a>"
            for token_id, label in tokens
        )

    def _links(self, side: Side, markup: str) -> QLabel:
        label = Label(markup, wrap=True)
        label.setTextFormat(Qt.TextFormat.RichText)
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        label.linkActivated.connect(lambda link: self._open(side, link))
        return label

    def _open(self, side: Side, link: str) -> None:
        if link == "special":
            self.special_tokens_requested.emit()
        else:
            self.session.select_token(side, int(link))


def _script_chart(side: Side, card: FamilyCard) -> QWidget:
    covered = list(card.covered_scripts.items())
    lines = column(spacing=1)
    for name, tokens in covered[:_SCRIPTS_CHARTED]:
        bar, title, number = QProgressBar(), Label(name), Label(f"{tokens:,}", "muted")
        bar.setRange(0, card.size)
        bar.setValue(max(tokens, card.size // 100))
        bar.setTextVisible(False)
        bar.setAccessibleName(f"Share of {name} tokens")
        bar.setStyleSheet(f"QProgressBar::chunk {{ background: {colours().edge(side)}; }}")
        title.setFixedWidth(scaled(80))
        number.setFixedWidth(scaled(54))
        number.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        lines.addLayout(row(title, (bar, 1), number))
    if rest := covered[_SCRIPTS_CHARTED:]:
        counts = ", ".join(f"{name} {tokens:,}" for name, tokens in rest)
        lines.addWidget(
            Label("Also " + ", ".join(name for name, _ in rest), "muted", wrap=True, tooltip=counts)
        )
    if not covered:
        lines.addWidget(Label("No token has letters."))
    chart = QWidget()
    chart.setLayout(lines)
    return chart
