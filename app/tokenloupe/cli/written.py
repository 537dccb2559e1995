"""What the commands that write a changed model share: their output options, and how they end."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.cli.answers import STYLES
from tokenloupe.cli.output import own_notes, print_json, print_line, print_table
from tokenloupe.cli.runtimes import print_runtimes
from tokenloupe.core import wording
from tokenloupe.core.errors import InputError

if TYPE_CHECKING:
    from tokenloupe.api.expansion import Expansion
    from tokenloupe.api.reshaping import Reshaped
    from tokenloupe.expansion.reshaping.results import Measured

_CHANGES_SHOWN = 12


def add_output(parser: argparse.ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", metavar="DIR", type=Path, help="a new or empty folder")
    target.add_argument("--dry-run", action="store_true", help="show what would change, and write nothing")
    parser.add_argument(
        "--llama-cpp", metavar="DIR", type=Path, help="a checkout of llama.cpp, to check the IDs in it too"
    )


def show_reshaped(result: "Reshaped", as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        growth = result.growth
        sizes = f"{growth.tokens_before:,} tokens become {growth.tokens_after:,}"
        parts = f"{result.kept:,} keep their rows, {result.new:,} are new and {result.dropped:,} are dropped"
        print_line(f"{sizes} ({wording.size(growth.bytes_added, signed=True)}): {parts}.", "bold")
        changes = result.changes[:_CHANGES_SHOWN]
        print_table(
            ("Token", "Change", "In the other vocabulary"),
            ((c.label, c.change, " ".join(c.pieces)) for c in changes),
        )
        print_ending(result)
    check_verified(result)


def print_stages(stages: Sequence["Measured"]) -> None:
    if stages:
        rows = ((each.title, each.bits_per_byte, each.general) for each in stages)
        columns = 3 if stages[0].general else 2
        print_table(
            ("Rows", "Bits per byte", "On everyday English")[:columns], (row[:columns] for row in rows)
        )


def print_ending(result: "Expansion | Reshaped", *lines: str) -> None:
    from tokenloupe.formats.writer.belongings import left_out_sentence
    from tokenloupe.report.document import MARKS

    print_stages(result.stages)
    for note in own_notes(result.notes):
        print_line(note, "yellow")
    for check in result.verification.checks if result.verification else ():
        line = f"✕ {check.claim}: {check.problem}" if check.problem else f"✓ {check.claim}"
        print_line(line, "red" if check.problem else "green")
    if result.left_out:
        print_line(left_out_sentence(result.left_out), "dim")
    print_runtimes(result.runtimes)
    for line in [*[f"Wrote {result.out}"] * bool(result.out), *lines]:
        print_line(line)
    print_line(f"{MARKS[result.tone]} {result.verdict}", f"bold {STYLES[result.tone]}")


def check_verified(result: "Expansion | Reshaped") -> None:
    # transformers may be unable to load even the original, which is no fault of the files.
    checks = result.verification.checks if result.verification else ()
    if failed := [check for check in checks if check.problem and check.name != "loaders"]:
        raise InputError(
            result.out, f"It failed verification. {failed[0].problem}", "Delete it and try again."
        )
