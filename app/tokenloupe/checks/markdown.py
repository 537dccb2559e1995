"""A diagnosis as Markdown, for a bug report."""

import re
from collections.abc import Iterator, Sequence

from tokenloupe import __version__
from tokenloupe.checks.evidence import Cell, Evidence, FitCurve, Split, Table
from tokenloupe.checks.findings import Diagnosis
from tokenloupe.checks.sharing import for_sharing, sample_numbers
from tokenloupe.core.display import show_text

_MOST_ROWS = 12


def as_markdown(diagnosis: Diagnosis, quote_data: bool = False) -> str:
    return "\n\n".join(_blocks(for_sharing(diagnosis, quote_data))) + "\n"


def _blocks(diagnosis: Diagnosis) -> Iterator[str]:
    yield f"# tokenloupe doctor: {_text(diagnosis.model)}"
    yield f"**{_text(diagnosis.verdict)}**"
    facts = [("Base", diagnosis.base), ("Tokenizer", diagnosis.tokenizer), ("tokenloupe", __version__)]
    lines = [f"{name}: {value}" for name, value in facts if value]
    yield "\n".join(
        f"- {_text(line)}" for line in (*lines, *map(str, diagnosis.unreadable), *diagnosis.notes)
    )
    for finding in diagnosis.findings:
        level, cause = ("###", f", follows from `{finding.caused_by}`") if finding.caused_by else ("##", "")
        yield f"{level} {finding.severity.capitalize()}: {finding.title} (`{finding.code}`{cause})"
        yield _text(f"{finding.message} {sample_numbers(finding)}".rstrip())
        yield f"**Fix.** {_text(finding.fix)}"
        yield from filter(None, map(_evidence, finding.evidence))
    if diagnosis.skipped:
        yield "## Checks that could not run"
        yield "\n".join(f"- `{item.code}`: {_text(item.reason)}" for item in diagnosis.skipped)


def _evidence(evidence: Evidence) -> str:
    rows: Sequence[Sequence[Cell]]
    if isinstance(evidence, Table):
        headers, rows = evidence.headers, evidence.rows
    elif isinstance(evidence, FitCurve):
        headers = ("IDs", "Pairs", "Score")
        rows = [(f"{part.start:,} to {part.stop - 1:,}", part.pairs, part.score) for part in evidence.ranges]
    elif isinstance(evidence, Split):
        headers = ("", "Tokens (IDs)")
        rows = [
            (line.name, " ".join(f"{token} ({token.id})" for token in line.tokens)) for line in evidence.lines
        ]
    else:
        return ""
    shown = rows if isinstance(evidence, FitCurve) else rows[:_MOST_ROWS]
    lines = ["| " + " | ".join(map(_cell, row)) + " |" for row in (headers, *shown)]
    lines.insert(1, "|" + "---|" * len(headers))
    return f"{_text(evidence.title)}:\n\n" + "\n".join(lines)


def _cell(value: Cell) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else _text(str(value))


def _text(text: str) -> str:
    """Tokens stay text: nothing in them becomes a tag, a link or a column."""
    return re.sub(r"([\\`*\[\]<>|&~#$@]|(?<!\w)_|_(?!\w))", r"\\\1", show_text(text))
