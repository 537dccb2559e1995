"""A diagnosis as a report."""

from collections.abc import Iterator

from tokenloupe.checks import evidence
from tokenloupe.checks.changes import training_changes
from tokenloupe.checks.findings import Diagnosis, Finding
from tokenloupe.checks.sharing import for_sharing, sample_numbers
from tokenloupe.core.errors import InputError
from tokenloupe.report.changes import changes_sections
from tokenloupe.report.document import (
    Block,
    Bullets,
    Chip,
    Column,
    Curve,
    Document,
    Figure,
    Figures,
    LineChart,
    Notice,
    Paragraph,
    Section,
    Table,
    TokenLine,
    TokenPicture,
    Tone,
    section,
)
from tokenloupe.report.trainer import trainer_blocks

_TONES: dict[str, Tone] = {"error": "bad", "warning": "warning", "info": ""}
_MOST_ROWS, _MOST_TOKENS = 10, 80


def diagnosis_report(found: Diagnosis, quote_data: bool = False) -> Document:
    found = for_sharing(found, quote_data)
    errors, warnings = found.count("error"), found.count("warning")
    figures = (
        Figure(
            str(errors), "error" if errors == 1 else "errors", "Proven by the files", "bad" if errors else ""
        ),
        Figure(
            str(warnings),
            "warning" if warnings == 1 else "warnings",
            "They depend on how it is used",
            "warning" if warnings else "",
        ),
        Figure(
            str(len(found.passed)), "checks passed", f"{len(found.skipped) + len(found.pending)} did not run"
        ),
    )
    skipped = (
        *((item.code, item.reason) for item in found.skipped),
        *((code, "It had not finished.") for code in found.pending),
    )
    sections = (
        section(
            "",
            Figures(figures),
            *(Notice(str(error), "bad") for error in found.unreadable),
            Bullets(found.notes),
        ),
        *(section(finding.title, *_finding(finding)) for finding in found.findings),
        section("What the trainer sees", *trainer_blocks(found)),
        *_changes(found),
        section("What was not checked", Table((Column("Check", "token", 0.5), Column("Why")), skipped)),
        section("Checks that passed", Paragraph(", ".join(found.passed), True)),
    )
    facts = (
        ("Model", found.model),
        ("Base", found.base),
        ("Tokenizer", found.tokenizer != found.model and found.tokenizer),
    )
    tone: Tone = "bad" if found.has_errors else "warning" if warnings else "good" if found.is_whole else ""
    subtitle = " ".join(f"{name}: {value}." for name, value in facts if value)
    return Document("Doctor's report", subtitle, Notice(found.verdict, tone), sections)


def _changes(found: Diagnosis) -> list[Section]:
    if found.unreadable:
        return []
    try:
        return changes_sections(training_changes(found.model, found.base))
    except InputError as error:
        return [section("What training changed", Paragraph(f"It could not be measured. {error}", True))]


def _finding(finding: Finding) -> Iterator[Block]:
    cause = f", which follows from {finding.caused_by}" if finding.caused_by else ""
    yield Paragraph(f"{finding.severity.capitalize()}: {finding.code}{cause}", True)
    yield Notice(finding.message, _TONES[finding.severity])
    yield Paragraph(sample_numbers(finding), True)
    yield Paragraph(f"Fix: {finding.fix}{' tokenloupe repair can do this.' * finding.repairable}")
    for item in finding.evidence:
        if isinstance(item, evidence.FitCurve):
            points = tuple(
                (float(at), part.score)
                for part in item.ranges
                for at in (part.start, part.stop)
                if part.score is not None
            )
            yield LineChart(item.title, "Token ID", (Curve("Match", points),))
            continue
        is_cut = isinstance(item, evidence.Table) and len(item.rows) > _MOST_ROWS
        title = item.title.removesuffix(f" (the first {evidence.MAX_TABLE_ROWS})")
        yield Paragraph(title + f" (the first {_MOST_ROWS})" * is_cut, True)
        if isinstance(item, evidence.Table):
            yield _table(item)
        elif isinstance(item, evidence.Split):
            yield TokenPicture(tuple(_line(line, place) for place, line in enumerate(item.lines)))
        else:
            rows = tuple((strip.token.label, str(strip.token.id), strip.note) for strip in item.strips)
            yield Table((Column("Row", "token"), Column("ID", "number", 0.4), Column("Note", share=2)), rows)


def _line(line: evidence.Line, place: int) -> TokenLine:
    start = max(0, min(line.marked, default=0) - _MOST_TOKENS // 2)
    shown = list(enumerate(line.tokens))[start : start + _MOST_TOKENS]
    chips = (
        Chip(t.label, ("b" if place else "a") if at in line.marked else "", str(t.id)) for at, t in shown
    )
    return TokenLine(line.name, tuple(chips))


def _table(table: evidence.Table) -> Table:
    def column(place: int, title: str) -> Column:
        cells = [row[place] for row in table.rows]
        if any(isinstance(cell, evidence.Token) for cell in cells):
            return Column(title, "token")
        return (
            Column(title, "number", 0.6)
            if all(isinstance(cell, int | float | None) for cell in cells)
            else Column(title)
        )

    def text(cell: evidence.Cell) -> str:
        return f"{cell:.3f}" if isinstance(cell, float) else "–" if cell is None else str(cell)

    rows = tuple(tuple(map(text, row)) for row in table.rows[:_MOST_ROWS])
    return Table(tuple(column(*each) for each in enumerate(table.headers)), rows)
