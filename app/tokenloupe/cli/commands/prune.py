"""`tokenloupe prune`: keep only the tokens that a corpus needs."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command, add_data, data_source, positive
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress
from tokenloupe.cli.written import add_output, show_reshaped
from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import percent


def register(commands: Commands) -> None:
    example = "distilbert/distilgpt2 --data notes.txt --keep 16384 --out pruned"
    parser = add_command(commands, "prune", "drop the tokens that a corpus does not need", example, run)
    parser.add_argument("model", metavar="MODEL", help="a checkpoint with its tokenizer")
    add_data(parser)
    parser.add_argument(
        "--keep", metavar="N", type=positive, help="tokens; without it, --dry-run lists what each size costs"
    )
    add_output(parser)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.reshaping import prune, pruning_curve

    data = data_source(arguments, arguments.data)
    if arguments.keep:
        with showing_progress():
            result = prune(
                arguments.model, data, arguments.keep, out=arguments.out, llama_cpp=arguments.llama_cpp
            )
        show_reshaped(result, arguments.json)
        return
    if arguments.out:
        raise InputError(
            "prune", "It needs --keep N.", "To see what each size costs, use --dry-run without it."
        )
    with showing_progress():
        curve = pruning_curve(arguments.model, data)
    if arguments.json:
        print_json(curve)
        return
    print_line(f"{curve.needed:,} tokens split the corpus as it is split today.", "bold")
    rows = zip(curve.sizes, curve.corpus, curve.general, strict=True)
    print_table(
        ("Keep", f"Extra tokens, {'held-out lines' if curve.is_held_out else 'corpus'}", "Everyday English"),
        ((size, percent(own, signed=True), percent(general, signed=True)) for size, own, general in rows),
    )
