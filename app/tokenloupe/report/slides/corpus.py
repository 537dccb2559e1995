"""Corpus's deck: which tokenizer wins, on which parts and languages, and what that saves."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from tokenloupe.core.wording import count
from tokenloupe.corpus import grids
from tokenloupe.corpus.causes import SERIOUS_LOSS
from tokenloupe.corpus.decision import Decision
from tokenloupe.corpus.languages import LanguageComparison
from tokenloupe.corpus.results import CorpusComparison
from tokenloupe.corpus.samples import sample_at
from tokenloupe.report.corpus import unquoted_comparison
from tokenloupe.report.document import Tone
from tokenloupe.report.slides.slide import Bar, Bars, Cell, Grid, Ink, Slide, flowing, lead, opening_of

_MOST_BARS = 8
_MOST_COLUMNS = 6
_MOST_PARTS = 6
_MOST_LANGUAGES = 6
_DEAREST = 8  # times as many tokens get the full colour
_PART_CHARACTERS = 30
_HEADING_CHARACTERS = 40
_MARGIN = re.compile(r" \(by [^()]*%\)")


def corpus_slides(comparison: CorpusComparison, cost: Decision | None, quote_data: bool) -> list[Slide]:
    first = comparison.results[0]
    found = comparison if quote_data or sample_at(first.data) else unquoted_comparison(comparison)
    sample = sample_at(first.data)
    data = f"the sample “{sample.title}”" if sample else flowing(Path(first.data).name)
    subject = f"{count(first.documents, 'document')} of {data}"
    slides = [_decision("winner", found.decision, f"Tokens for {data}; fewer is cheaper", subject)]
    if (parts := found.breakdown) and parts.verdict:
        grid = grids.parts_grid(found)
        rows = _telling_rows(grid.rows)
        title = grid.key + f" {len(rows)} of {len(grid.rows):,} rows." * (len(rows) < len(grid.rows))
        tone: Tone = "" if all(any(cell.is_winner for cell in row.cells) for row in grid.rows) else "warning"
        sentence = flowing(_MARGIN.sub("", parts.verdict))  # the grid has them
        slides.append(Slide("parts", sentence, _grid(grid, rows, title), tone=tone, subject=subject))
    if cost:
        slides.append(_decision("cost", cost, "A month of such text", subject))
    return slides


def _telling_rows(rows: Sequence[grids.GridRow]) -> list[grids.GridRow]:
    """The largest parts, but first one for each winner, however small."""
    firsts: dict[tuple[bool, ...], int] = {}
    for at, row in enumerate(rows):
        firsts.setdefault(tuple(cell.is_winner for cell in row.cells), at)
    chosen = list(dict.fromkeys([*firsts.values(), *range(len(rows))]))[:_MOST_PARTS]
    return [rows[at] for at in sorted(chosen)]


def _heading(name: str) -> str:
    """Runs of one model differ at the end, so a long name gives way in its middle, between its words."""
    words = re.findall(r"[^-_/ ]*[-_/ ]|[^-_/ ]+", name)
    middle = len(words) // 2
    start, end = words[:middle], words[middle:]
    while len("".join(start + end)) > _HEADING_CHARACTERS and len(start + end) > 2:
        if len(start) > 1 and (len(end) == 1 or len("".join(start)) >= len("".join(end))):
            start.pop()
        else:
            end.pop(0)
    return flowing(name if start + end == words else f"{''.join(start)}…{''.join(end)}")


def _words(decision: Decision) -> tuple[str, str, Tone]:
    sentence, detail = lead(decision.sentence)
    return flowing(sentence), flowing(detail), "good" if decision.loses_nothing else "warning"


def _decision(key: str, decision: Decision, title: str, subject: str) -> Slide:
    shown = sorted(decision.bars, key=lambda bar: not bar.is_winner)[:_MOST_BARS]
    bars = []
    for bar in filter(shown.__contains__, decision.bars):
        ink: Ink = "warning" if bar.loss else "good" if bar.is_winner else ""
        note = ", ".join(filter(None, (bar.against_winner, bar.loss)))
        bars.append(Bar("✓ " * (ink == "good") + flowing(bar.name), bar.value, bar.text, ink, note))
    title += f" ({len(bars)} of {len(decision.bars):,} tokenizers)" * (len(bars) < len(decision.bars))
    sentence, detail, tone = _words(decision)
    return Slide(key, sentence, Bars(tuple(bars), title), (), tone, detail, subject)


def _grid(grid: grids.Grid, rows: Sequence[grids.GridRow], title: str) -> Grid:
    def cell(found: grids.Cell) -> Cell:
        if found.loss:
            return Cell(f"{found.text}\n{found.loss}", "bad", heat=0.4)
        if found.is_winner:
            return Cell(found.text, "good", heat=0.4)
        return Cell(found.text, "b", heat=min(1, math.log(max(1, found.dearness), _DEAREST)))

    lines = (
        (Cell(opening_of(row.name, _PART_CHARACTERS)), *map(cell, row.cells[:_MOST_COLUMNS])) for row in rows
    )
    title += f" {_MOST_COLUMNS} of {len(grid.names):,} tokenizers." * (len(grid.names) > _MOST_COLUMNS)
    return Grid((flowing(grid.title), *map(_heading, grid.names[:_MOST_COLUMNS])), tuple(lines), title)


def languages_slides(found: LanguageComparison) -> list[Slide]:
    subject = f"The same {count(found.sentences, 'sentence')} in {count(len(found.languages), 'language')}"
    subject += ": a short, model-written sample" * bool(sample_at(found.folder))
    slides = [_decision("languages", found.decision, "Tokens for all the languages together", subject)]
    kept = [
        (language.premium[index], language.name, name)
        for language in found.languages[1:]
        for index, name in enumerate(found.names)
        if language.lost_share[index] < SERIOUS_LOSS
    ]
    if kept:
        premium, language, name = max(kept)
        sentence = (
            f"With {flowing(name)}, {flowing(language)} takes {premium:.1f} times as many tokens as English."
        )
        grid = grids.languages_grid(found)
        rows = sorted(grid.rows[-len(found.languages) + 1 :], key=lambda row: row.name != language)
        title = "The dearest languages, in multiples of English. ✓ needs fewest tokens and loses nothing."
        slides.append(Slide("premium", sentence, _grid(grid, rows[:_MOST_LANGUAGES], title), subject=subject))
    return slides
