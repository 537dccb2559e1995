"""`tokenloupe neighbours`"""

import argparse

from tokenloupe.cli import arguments as shared


def register(commands: shared.Commands) -> None:
    parser = shared.add_command(
        commands,
        "neighbours",
        "list the exact nearest rows of a token",
        'distilbert/distilgpt2 --token " hospital" -k 5',
        run,
        aliases=["neighbors"],
    )
    parser.add_argument("model", metavar="MODEL", help="a checkpoint: Hub ID, folder or file")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--id", type=int, metavar="N", help="a row")
    which.add_argument("--token", metavar="TEXT", help="a token as a person reads it, with its space")
    parser.add_argument("-k", type=shared.positive, default=10, help="how many (default 10)")
    parser.add_argument("--matrix", choices=("input", "output"), default="input", help="embedding or head")
    parser.add_argument(
        "--metric", choices=("cosine", "dot", "euclidean"), default="cosine", help="how to rank"
    )
    parser.add_argument("--tokenizer", metavar="SRC", help="instead of the model's own")
    shared.add_loader(parser)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.compare import neighbours
    from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress

    with showing_progress():
        found = neighbours(
            arguments.model,
            arguments.id if arguments.token is None else arguments.token,
            k=arguments.k,
            matrix=arguments.matrix,
            metric=arguments.metric,
            tokenizer=arguments.tokenizer,
            loader=arguments.loader,
        )
    if arguments.json:
        rows = [{"id": near.id, "text": near.text, arguments.metric: near.score} for near in found.neighbours]
        print_json({"id": found.id, "text": found.text, "neighbours": rows, "note": found.note})
        return
    print_line(f"Row {found.id}: {found.label}", "bold")
    print_table(
        ["ID", "Token", arguments.metric.title()], [(n.id, n.label, n.score) for n in found.neighbours]
    )
    print_line(found.note, "dim")
