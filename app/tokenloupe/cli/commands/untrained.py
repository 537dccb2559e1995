"""`tokenloupe untrained`: the tokens whose rows look least trained."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command, add_data, given_data, positive
from tokenloupe.cli.output import Cell, print_json, print_line, print_table, showing_progress, styled


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "untrained", "list a model's under-trained tokens", "openai-community/gpt2 -k 30", run
    )
    parser.add_argument("model", metavar="MODEL", help="a checkpoint")
    parser.add_argument("-k", type=positive, default=100, help="how many to list (default 100)")
    parser.add_argument("--tokenizer", metavar="SRC", help="names the rows (default: the model's own)")
    parser.add_argument("--repeat", action="store_true", help="run the model and ask it to repeat each one")
    add_data(parser, required=False)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.vocabulary import find_untrained

    with showing_progress():
        result = find_untrained(
            arguments.model,
            k=arguments.k,
            tokenizer=arguments.tokenizer,
            data=given_data(arguments),
            repeat=arguments.repeat,
        )
    if arguments.json:
        print_json(result)
        return
    tokens = result.tokens
    columns: dict[str, list[Cell]] = {
        "ID": [token.id for token in tokens],
        "Token": [token.label for token in tokens],
        "Score": [f"{token.score:.4f}" for token in tokens],
        "Under-trained": [styled("yes", "red") if token.suspect else "no" for token in tokens],
    }
    if arguments.data is not None:
        columns["In the data"] = [token.occurrences for token in tokens]
    if arguments.repeat:
        columns["Chance to repeat"] = [token.repeat_probability for token in tokens]
    print_line(result.summary, "bold")
    print_table(list(columns), zip(*columns.values(), strict=True))
    print_line(f"{result.explanation} {result.scale}", "dim")
