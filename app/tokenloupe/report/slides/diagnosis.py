"""Doctor's deck: the verdict, each root cause with its evidence, and what to do."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from tokenloupe.checks import evidence
from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.findings import Diagnosis, Finding
from tokenloupe.checks.sharing import for_sharing
from tokenloupe.core.wording import count
from tokenloupe.report.document import Figure, Tone
from tokenloupe.report.slides.slide import (
    Bar,
    Bars,
    Card,
    Cards,
    Cell,
    Grid,
    Lane,
    Slide,
    Token,
    Tokens,
    flowing,
    lead,
    names_of,
    opening_of,
    working,
)

if TYPE_CHECKING:
    from tokenloupe.report.slides.slide import Picture

_TALLY = re.compile(r" \(\d[^()]*\)\.$")
_MOST_LISTED = 5
_MOST_FIXES = 3  # on one slide
_MOST_ROWS = 6
_CELL_CHARACTERS = 200  # in a row of a grid


def diagnosis_slides(diagnosis: Diagnosis, quote_data: bool) -> list[Slide]:
    found = for_sharing(diagnosis, quote_data)
    faults = [each for each in found.findings if each.severity != "info"]
    if found.pending:
        return [working("verdict", found.verdict if faults else "Examining the model…")]
    codes = {each.code for each in faults}
    causes = [each for each in faults if each.caused_by not in codes]
    slides = [
        _verdict(found, faults),
        *(_cause(each, faults, at) for at, each in enumerate(causes)),
        *(_fixes(causes, first) for first in range(0, len(causes), _MOST_FIXES)),
    ]
    names = names_of([found.model, *filter(None, [found.base])])
    subject = " · ".join(f"{role}: {name}" for role, name in zip(("Model", "Base"), names, strict=False))
    return [replace(slide, subject=subject) for slide in slides]


def _tone(finding: Finding) -> Tone:
    return "bad" if finding.severity == "error" else "warning"


def _verdict(found: Diagnosis, faults: list[Finding]) -> Slide:
    sentence, detail = lead(found.verdict)
    if found.unreadable:
        problems = (
            Card(flowing(str(each.subject)), flowing(each.cause), "bad") for each in found.unreadable[:3]
        )
        return Slide("verdict", sentence, Cards(tuple(problems)), tone="bad")
    if not faults:
        bars = (
            Bar("Passed", len(found.passed), f"{len(found.passed):,}", "good"),
            Bar("Could not run", len(found.skipped), f"{len(found.skipped):,}"),
            Bar("Found a fault", 0, "0"),
        )
        return Slide("verdict", sentence, Bars(bars, "Doctor's checks"), (), found.tone, detail)
    cards = [Card(each.title, tone=_tone(each)) for each in faults]
    if len(faults) == 1 and (check := all_checks().get(faults[0].code)):  # the sentence has its title
        cards = [Card("Why it matters", check.matters, _tone(faults[0]))]
    if len(cards) > _MOST_LISTED:
        cards[_MOST_LISTED - 1 :] = [Card(f"And {len(cards) - _MOST_LISTED + 1:,} more")]
    sentence = _TALLY.sub(".", sentence)  # the figures have it
    errors, warnings = found.count("error"), found.count("warning")
    figures = (
        Figure(f"{errors:,}", "error" if errors == 1 else "errors", tone="bad" if errors else ""),
        Figure(
            f"{warnings:,}", "warning" if warnings == 1 else "warnings", tone="warning" if warnings else ""
        ),
        Figure(f"{len(found.passed):,}", f"checks passed; {len(found.skipped):,} could not run"),
    )
    return Slide("verdict", sentence, Cards(tuple(cards)), figures, found.tone, detail)


def _cause(finding: Finding, faults: list[Finding], place: int) -> Slide:
    shown = min(finding.evidence, key=_plainness, default=None)
    picture = _picture(shown) if shown else None
    detail = flowing(finding.message)
    consequences = [Card(each.title, tone=_tone(each)) for each in faults if each.caused_by == finding.code]
    if picture is None and consequences:
        picture = Cards(tuple(consequences[:_MOST_LISTED]), "What follows from it")
    if picture is None and (check := all_checks().get(finding.code)):
        picture = Cards((Card("Why it matters", check.matters, _tone(finding)),))
    return Slide(f"cause {place + 1}", f"{finding.title}.", picture, (), _tone(finding), detail)


def _plainness(item: evidence.Evidence) -> int:
    """The lowest speaks best to someone who is not an engineer."""
    if isinstance(item, evidence.Split):
        spelt = {tuple(token.label for token in line.tokens) for line in item.lines}
        return 4 if len(spelt) < len(item.lines) else 0
    return {evidence.Rows: 1, evidence.Table: 2, evidence.FitCurve: 3}[type(item)]


def _picture(item: evidence.Evidence) -> "Picture | None":
    if isinstance(item, evidence.Split):
        lanes = [
            _lane(line, at == 0 and len(item.lines) == 2, _plainness(item) > 0)
            for at, line in enumerate(item.lines)
        ]
        return Tokens(tuple(lanes[:3]), item.title) if lanes else None
    if not isinstance(item, evidence.Table):
        return item
    rows = tuple(tuple(_cell(cell, len(row)) for cell in row) for row in item.rows[:_MOST_ROWS])
    title = item.title.partition(" (the first")[0] + f" (the first {_MOST_ROWS})" * (
        len(item.rows) > _MOST_ROWS
    )
    return Grid(item.headers, rows, title) if rows else None


def _lane(line: evidence.Line, is_reference: bool, shows_ids: bool) -> Lane:
    tokens = (
        Token(
            token.label,
            ("a" if is_reference else "b") if at in line.marked else "",
            None,
            str(token.id) * shows_ids,
        )
        for at, token in enumerate(line.tokens)
    )
    return Lane(flowing(line.name), tuple(tokens))


def _cell(cell: evidence.Cell, columns: int) -> Cell:
    if isinstance(cell, evidence.Token):
        return Cell(cell.label, "a", is_token=True)
    if isinstance(cell, str):
        return Cell(opening_of(cell, _CELL_CHARACTERS // columns))
    return Cell("" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else f"{cell:,}")


def _fixes(causes: list[Finding], first: int) -> Slide:
    checks = [all_checks()[each.code] for each in causes if each.code in all_checks()]
    mendable = sum(each.repairable for each in causes)
    if mendable == len(causes):
        sentence = "A repair mends the files, in a copy of the model."
    elif mendable:
        sentence = (
            f"A repair mends {mendable:,} of {count(len(causes), 'cause')}; the rest take work by hand."
        )
    else:
        sentence = "No repair of the files mends this: it takes work by hand."
    cards = [
        Card(each.title + " (by repair)" * (each.repairable and mendable < len(causes)), flowing(each.fix))
        for each in causes[first : first + _MOST_FIXES]
    ]
    if len(causes) == 1:
        matters = [Card("Why it matters", check.matters) for check in checks]
        cards = [*matters, replace(cards[0], heading="What to do")]
    tone: Tone = "" if mendable == len(causes) else "warning"
    detail = "A model that was trained with such a fault must be trained again." * any(
        c.retrain for c in checks
    )
    return Slide(f"fix {first // _MOST_FIXES + 1}", sentence, Cards(tuple(cards)), (), tone, detail)
