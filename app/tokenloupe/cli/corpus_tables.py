"""Corpus results in the terminal: the decision first, then its grounds."""

from collections.abc import Sequence

from tokenloupe.cli.output import Cell, print_line, print_table, styled
from tokenloupe.core.wording import count, percent, size
from tokenloupe.corpus import grids
from tokenloupe.corpus.causes import TITLES
from tokenloupe.corpus.cost import MonthlyCost, cost_decision
from tokenloupe.corpus.decision import Decision
from tokenloupe.corpus.grids import Grid, languages_grid, parts_grid
from tokenloupe.corpus.languages import LanguageComparison
from tokenloupe.corpus.measure import UNSPACED_NOTE
from tokenloupe.corpus.measures import MEASURES
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.corpus.verdict import dearest_on, most_uneven, why_part

_BAR = 24  # characters
_EXPLAINED = 3  # languages


def print_comparison(found: CorpusComparison, costs: Sequence[MonthlyCost], context: int | None) -> None:
    first = found.results[0]
    facts = f"{count(first.documents, 'document')}, {count(first.words, 'word')}, {size(first.bytes)}"
    _print_decision(found.decision, "Tokens", f"{first.data}: {facts}")
    if found.breakdown:
        _print_grid(found.breakdown.verdict, parts_grid(found))
        for part in most_uneven(found.breakdown)[:_EXPLAINED]:
            print_line(why_part(found.names, part, dearest_on(part)))
    if costs:
        decision = cost_decision(found.names, found.results, costs)
        _print_decision(decision, "A month", "A projection, if a month's text is like this corpus")
    rows: list[list[Cell]] = []
    for measure in MEASURES:
        styles = ("red" if measure.is_loss and measure.value(each) else "" for each in found.results)
        rows.append([measure.title, *map(styled, map(measure.text, found.results), styles)])
    if context:
        shares = (percent(each.share_fitting(context)) for each in found.results)
        rows.append([f"Within {context:,} tokens", *shares])
    print_table(("Measure", *found.names), rows)
    if first.unspaced:
        print_line(UNSPACED_NOTE, "yellow")


def print_habits(found: CorpusComparison) -> None:
    rows = [
        [name, *(cell for habit in habits for cell in (habit.finding, " ".join(habit.labels)))]
        for name, habits in zip(found.names, found.habits, strict=True)
        if habits
    ]
    print_table(("Tokenizer", "Numbers", "", "Indentation", ""), rows)


def print_languages(found: LanguageComparison) -> None:
    _print_decision(
        found.decision, "Tokens", f"The same {count(found.sentences, 'sentence')} in each language"
    )
    grid = languages_grid(found)
    _print_grid(f"{found.winners} {found.fairness}".strip(), grid)
    for language in found.languages[1 : _EXPLAINED + 1]:
        print_line(found.why(language, found.dearest_for(language)), "bold")
        rows = [
            [
                found.names[at],
                *(cell for c in language.causes[at] for cell in (f"{c.tokens:>7,}", " ".join(c.pieces))),
            ]
            for at in grid.order
        ]
        headers = (header for title in TITLES.values() for header in (title, "as in"))
        print_table((f"{language.name}: tokens from", *headers), rows)


def _print_decision(decision: Decision, title: str, basis: str) -> None:
    print_line(decision.sentence, "bold" if decision.loses_nothing else "bold yellow")
    print_line(basis, "dim")
    longest = max(bar.value for bar in decision.bars) or 1
    width = max(len(bar.text) for bar in decision.bars)
    rows: list[list[Cell]] = [
        [
            styled(f"{'✓' if bar.is_winner else ' '} {bar.name}", "bold" * bar.is_winner),
            styled(("░" if bar.loss else "█") * round(_BAR * bar.value / longest), "blue" * bar.is_winner),
            bar.text.rjust(width),
            bar.against_winner,
            styled(bar.loss, "red"),
        ]
        for bar in decision.bars
    ]
    print_table(("  Tokenizer", "", title, "", ""), rows)


def _print_grid(sentence: str, grid: Grid) -> None:
    if sentence:
        print_line(sentence, "bold")
    print_line(grid.key, "dim")

    def written(cell: grids.Cell) -> Cell:
        text = cell.with_loss if cell.tokens is None else f"{cell.tokens:,}  {cell.with_loss}"
        return styled(text, "red" if cell.loss else "green" * cell.is_winner)

    rows = [[row.name, *map(written, row.cells)] for row in grid.rows]
    print_table((grid.title, *grid.names), rows)
