"""`tokenloupe samples`: the IDs and labels that the trainer gives to the model."""

import argparse

from tokenloupe.cli.arguments import (
    Commands,
    add_command,
    add_data,
    add_training,
    data_source,
    given_training,
)
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress
from tokenloupe.core.display import shorten
from tokenloupe.core.wording import count

_SHOWN = 20


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "samples",
        "list the IDs and labels that a trainer makes of the data",
        "./my-fine-tune --data train.jsonl --loss assistant",
        run,
    )
    parser.add_argument("model", metavar="MODEL", help="a run's folder, a model or a tokenizer")
    add_data(parser)
    add_training(parser)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.doctor import training_samples

    with showing_progress():
        found = training_samples(
            arguments.model, data_source(arguments, arguments.data), **given_training(arguments)
        )
    if arguments.json:
        print_json({"rules": found.rules, "samples": found.samples, "notes": found.notes})
        return
    print_line(f"{count(len(found.samples), 'sample')}. {found.rules}", "bold")
    rows = (
        (
            f"{sample.row or 'packed'} {sample.side}".strip(),
            len(sample.ids),
            sum(label >= 0 for label in sample.labels),
            shorten(" ".join(str(label) if label >= 0 else "·" for label in sample.labels[:300]), 300),
        )
        for sample in found.samples[:_SHOWN]
    )
    print_table(("Row", "Tokens", "With loss", "Labels (· is none)"), rows)
    print_line("--json gives every ID and label.", "dim")
