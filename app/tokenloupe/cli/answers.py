"""What the original and the expanded model say about each term, side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tokenloupe.cli.output import print_line, print_table, styled

if TYPE_CHECKING:
    from tokenloupe.expansion.meaning.results import Meaning

STYLES = {"": "", "good": "green", "warning": "yellow", "bad": "red"}
_SHOWN = 10


def print_answers(meanings: Sequence["Meaning"]) -> None:
    """The worst first."""
    asked = sorted((each for each in meanings if each.question), key=lambda each: each.rank)
    if asked:
        width = 4 if any(each.before or each.after for each in asked) else 2  # some encoders write nothing
        rows = ((m.question, styled(m.summary, STYLES[m.tone]), m.before, m.after) for m in asked[:_SHOWN])
        print_table(("Question", "Meaning", "Original", "Expanded")[:width], (row[:width] for row in rows))
    if len(asked) > _SHOWN:
        print_line(f"…and {len(asked) - _SHOWN:,} more; --json lists all.", "dim")
