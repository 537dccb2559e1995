"""Why a language costs what it does: a bar of three causes for each tokenizer, and an example of each."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QSizePolicy, QWidget

from tokenloupe.core.display import isolate, show_text
from tokenloupe.core.wording import percent
from tokenloupe.corpus.causes import MEANINGS, TITLES, Cause, shares
from tokenloupe.corpus.languages import LanguageComparison, LanguageResult
from tokenloupe.corpus.results import Part
from tokenloupe.corpus.verdict import part_decision, why_part
from tokenloupe.gui.pages.corpus.links import Inspect
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.bars import Bar, Bars, part_colour
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.text import Label, column, row


class WhyPanel(QScrollArea):
    def __init__(self, inspect: Inspect) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Why the language costs more")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.tokenizer = 0
        self.sentence = Label(role="title", wrap=True)
        self.chart = Bars("Why it costs more", largest_type=13)
        self.chart.subject = f"From the left: {', '.join(TITLES.values()).lower()}."
        self.chart.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._swatches = [Label("■") for _ in TITLES]
        self.titles = [Label(wrap=True) for _ in TITLES]
        self.examples = [
            ChipFlow(title, lambda token, _: inspect(self.tokenizer, token)) for title in TITLES.values()
        ]
        layout = column(self.sentence, self.chart, spacing=6)
        for place, kind in enumerate(TITLES):
            heading = row(self._swatches[place], (self.titles[place], 1), spacing=5)
            meaning = Label(MEANINGS[kind], "muted", wrap=True)
            layout.addLayout(column(heading, meaning, self.examples[place], spacing=1))
        layout.addStretch()
        content = QWidget()
        content.setLayout(layout)
        self.setWidget(content)
        theme().changed.connect(self._colour_swatches)
        self._colour_swatches()

    def explain(
        self, found: LanguageComparison, language: LanguageResult, tokenizer: int, order: Sequence[int]
    ) -> None:
        self.tokenizer = tokenizer
        self.sentence.setText(show_text(found.why(language, tokenizer)))
        self.chart.title = f"{language.name}: tokens as a multiple of English"
        self.chart.longest = max(max(each.premium) for each in found.languages)  # one scale for all languages
        self.chart.show_bars(
            [
                Bar(
                    found.names[at],
                    language.premium[at],
                    language.premium_with_loss(at),
                    at == tokenizer,
                    bool(language.lost_share[at]),
                    tuple(cause.tokens for cause in language.causes[at]),
                )
                for at in order
            ]
        )
        causes = language.causes[tokenizer]
        english = max(1, found.languages[0].tokens[tokenizer])
        self._show_causes(causes, [f"{cause.tokens / english:.2f}×" for cause in causes])

    def explain_part(self, names: Sequence[str], part: Part, tokenizer: int, order: Sequence[int]) -> None:
        self.tokenizer = tokenizer
        self.sentence.setText(show_text(why_part(names, part, tokenizer)))
        self.chart.title = f"{part.title}: tokens"
        bars = map(part_decision(names, part).bar_of, order)
        self.chart.show_bars(
            [
                Bar(
                    bar.name,
                    bar.value,
                    ", ".join(filter(None, (bar.text, bar.loss))),
                    bar.index == tokenizer,
                    bool(bar.loss),
                    tuple(shares(part.causes[bar.index])),
                )
                for bar in bars
            ]
        )
        causes = part.causes[tokenizer]
        self._show_causes(causes, list(map(percent, shares(causes))))

    def _show_causes(self, causes: Sequence[Cause], amounts: Sequence[str]) -> None:
        for cause, amount, title, chips in zip(causes, amounts, self.titles, self.examples, strict=True):
            example = f", as in {isolate(show_text(cause.example))}" if cause.example else ""
            if cause.kind == "floor" and not cause.example:
                example = ", with no cut inside a word"
            title.setText(f"{TITLES[cause.kind]}: {amount if cause.tokens else 'none'}{example}")
            ids = cause.ids or [None] * len(cause.pieces)
            chips.show_chips(map(Chip, cause.pieces, ids))
            chips.setVisible(bool(cause.pieces))

    def _colour_swatches(self) -> None:
        for place, swatch in enumerate(self._swatches):
            swatch.setStyleSheet(f"color: {part_colour(place)}")
