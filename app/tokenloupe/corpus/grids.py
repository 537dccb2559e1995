"""Parts or languages against tokenizers, as the window, the terminal and the reports all show them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenloupe.corpus.causes import SERIOUS_LOSS
from tokenloupe.corpus.decision import Standing
from tokenloupe.corpus.languages import LanguageComparison, LanguageResult
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.corpus.verdict import part_decision

PARTS_KEY = "✓ marks the winner's tokens; the others are measured against it."
LANGUAGES_KEY = "× is against that tokenizer's own English. ✓ marks the fewest tokens with nothing lost."
GINI = "Gini (0 is fair)"


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    loss: str = ""
    is_winner: bool = False
    tokens: int | None = None  # where `text` is a ratio
    dearness: float = 1  # a multiple of the row's winner, or of the column's English

    @property
    def with_loss(self) -> str:
        return ", ".join(filter(None, (self.text, self.loss)))


@dataclass(frozen=True)
class GridRow:
    name: str
    cells: tuple[Cell, ...]


@dataclass(frozen=True)
class Grid:
    title: str  # of the first column
    key: str
    names: tuple[str, ...]
    order: tuple[int, ...]  # each column's tokenizer; the winner is first
    rows: tuple[GridRow, ...]


def parts_grid(comparison: CorpusComparison) -> Grid:
    assert comparison.breakdown is not None
    order = _order(comparison.decision.bars)
    rows = []
    for part in comparison.breakdown.parts:
        decision = part_decision(comparison.names, part)
        cells = []
        for index in order:
            bar = decision.bar_of(index)
            wins = bar.is_winner and not bar.loss
            text = "✓ " * wins + (bar.against_winner or bar.text)
            cells.append(Cell(text, _detail(bar), bar.loss, wins, None, 1 + (bar.gap or 0)))
        rows.append(GridRow(part.title, tuple(cells)))
    by = "detected language" if comparison.breakdown.is_detected else comparison.breakdown.by
    names = tuple(comparison.names[index] for index in order)
    return Grid(by[:1].upper() + by[1:], PARTS_KEY, names, order, tuple(rows))


def languages_grid(comparison: LanguageComparison) -> Grid:
    """A row for each language, after one for fairness if there are several."""
    order = _order(comparison.decision.bars)
    rows = [_language_row(comparison.names, language, order) for language in comparison.languages]
    if any(value is not None for value in comparison.gini):
        rows.insert(0, GridRow(GINI, tuple(_gini_cell(comparison, index) for index in order)))
    names = tuple(comparison.names[index] for index in order)
    return Grid("Language", LANGUAGES_KEY, names, order, tuple(rows))


def _order(bars: Sequence[Standing]) -> tuple[int, ...]:
    return tuple(bar.index for bar in sorted(bars, key=lambda bar: (not bar.is_winner, bool(bar.loss))))


def _detail(bar: Standing) -> str:
    return ", ".join(filter(None, (f"{bar.name}: {bar.text} tokens", bar.loss)))


def _language_row(names: Sequence[str], language: LanguageResult, order: Sequence[int]) -> GridRow:
    decision = language.decision(names)
    cells = []
    for index in order:
        bar, premium = decision.bar_of(index), language.premium[index]
        wins = bar.is_winner and not bar.loss and len(names) > 1
        cells.append(
            Cell(
                f"{'✓ ' * wins}{premium:.2f}×", _detail(bar), bar.loss, wins, language.tokens[index], premium
            )
        )
    return GridRow(language.name, tuple(cells))


def _gini_cell(comparison: LanguageComparison, index: int) -> Cell:
    value = comparison.gini[index]
    if any(row.lost_share[index] >= SERIOUS_LOSS for row in comparison.languages if row.is_chosen):
        return Cell("n/a", "It loses too much of some languages for their costs to be compared.")
    meaning = "How unequal the languages' tokens per sentence are, from 0 to 1"
    return Cell("n/a" if value is None else f"{value:.3f}", meaning)
