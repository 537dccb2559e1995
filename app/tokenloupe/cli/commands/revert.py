"""`tokenloupe revert`: undo the last expansion."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command
from tokenloupe.cli.output import print_json, print_line, showing_progress


def register(commands: Commands) -> None:
    summary = "write a model as it was before its last expansion"
    parser = add_command(commands, "revert", summary, "expanded --out restored", run)
    parser.add_argument("expanded", metavar="EXPANDED", help="a model that tokenloupe expanded")
    parser.add_argument("--out", metavar="DIR", required=True, help="a new or empty folder")
    parser.add_argument(
        "--original", metavar="MODEL", help="of a pruned or transplanted model, if it has moved"
    )


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.proof import revert

    with showing_progress():
        result = revert(arguments.expanded, arguments.out, original=arguments.original)
    if arguments.json:
        print_json(result)
        return
    print_line(f"{result.summary.capitalize()}, and wrote {result.out}", "bold")
    if result.identical:
        print_line("✓ Vocabulary and tensors are identical to before, by their hashes.", "green")
    for note in result.notes:
        print_line(f"! {note}", "yellow")
