"""`tokenloupe history`: the expansions that a model has had."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress, styled


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "history", "list a model's expansions and check their hashes", "expanded", run
    )
    parser.add_argument("model", metavar="MODEL", help="a checkpoint")


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.proof import expansion_history

    with showing_progress():
        history = expansion_history(arguments.model)
    if arguments.json:
        print_json(history)
    elif not history.entries:
        print_line("tokenloupe has not changed this model's vocabulary.")
    else:
        print_table(
            ("Batch", "Written", "Change", "New rows", "Start", "Hashes"),
            (
                (
                    e.number,
                    e.created[:10],
                    e.summary,
                    e.rows,
                    e.start,
                    styled(e.status, "green" if e.is_intact else "yellow"),
                )
                for e in history.entries
            ),
        )
