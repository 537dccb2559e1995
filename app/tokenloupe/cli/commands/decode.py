"""`tokenloupe decode`"""

import argparse
import re
import sys

from tokenloupe.cli import arguments as shared

_MAX_TABLE_ROWS = 2000
_MAX_MISMATCHES = 20


def register(commands: shared.Commands) -> None:
    parser = shared.add_command(
        commands,
        "decode",
        "turn IDs, as a log prints them, into text",
        'openai-community/gpt2 --ids "tensor([[464, 4436]])"',
        run,
    )
    parser.add_argument("source", metavar="SRC", help="a tokenizer: Hub ID, folder or file")
    parser.add_argument(
        "--ids",
        metavar="TEXT",
        required=True,
        help="a list, a tensor, a batch or a log line; - reads standard input",
    )
    shared.add_loader(parser)
    parser._negative_number_matcher = re.compile(r"-\d")  # or "-100,-100,464" is taken for a flag


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.compare import decode
    from tokenloupe.cli.output import own_notes, print_json, print_line, print_table, showing_progress
    from tokenloupe.core.display import show_token

    printed = sys.stdin.buffer.read().decode(errors="replace") if arguments.ids == "-" else arguments.ids
    with showing_progress():
        found = decode(arguments.source, printed, loader=arguments.loader)
    if arguments.json:
        print_json(found)
        return
    print_line(found.verdict, "bold")
    for sequence in found.sequences:
        print_line(f"{sequence.name or 'text'}: {sequence.text}")
        if sequence.loss_text is not None:
            print_line(f"with loss: {sequence.loss_text}")
    for sentence in (*found.mismatches[:_MAX_MISMATCHES], *own_notes(found.notes)):
        print_line(str(sentence), "yellow")
    rows = [
        (
            token.id,
            "<no token>" if token.text is None else show_token(token.text),
            "no loss" * (token.has_loss is False),
        )
        for token in found.tokens[:_MAX_TABLE_ROWS]
    ]
    print_table(["ID", "Token", ""], rows)
    if len(found.tokens) > _MAX_TABLE_ROWS or len(found.mismatches) > _MAX_MISMATCHES:
        print_line("Not all is listed; --json has the rest.", "dim")
