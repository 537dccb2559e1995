"""`tokenloupe replay`: repeat an expansion on a newer checkpoint."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command, add_data, given_data
from tokenloupe.cli.output import own_notes, print_json, print_line, showing_progress
from tokenloupe.core.wording import count


def register(commands: Commands) -> None:
    summary = "repeat a model's expansions on a newer checkpoint of the same base"
    parser = add_command(commands, "replay", summary, "expanded ./newer-base --out newer-expanded", run)
    parser.add_argument("manifest", metavar="MANIFEST", help="an expanded model, or its manifest file")
    parser.add_argument("model", metavar="MODEL", help="the newer checkpoint")
    parser.add_argument("--out", metavar="DIR", required=True, help="a new or empty folder")
    add_data(parser, required=False)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.proof import replay

    with showing_progress():
        result = replay(arguments.manifest, arguments.model, arguments.out, data=given_data(arguments))
    if arguments.json:
        print_json(result)
        return
    print_line(f"Added {count(result.rows_added, 'token')} with the same IDs, and wrote {result.out}", "bold")
    for note in (
        *own_notes(result.notes),
        *(check.problem for check in result.verification.checks if check.problem),
    ):
        print_line(f"! {note}", "yellow")
