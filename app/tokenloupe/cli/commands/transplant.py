"""`tokenloupe transplant`: give a model another tokenizer."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command, add_data, given_data
from tokenloupe.cli.output import showing_progress
from tokenloupe.cli.written import add_output, show_reshaped


def register(commands: Commands) -> None:
    example = "HuggingFaceTB/SmolLM2-135M --tokenizer openai-community/gpt2 --out transplanted"
    parser = add_command(commands, "transplant", "give a model another tokenizer", example, run)
    parser.add_argument("model", metavar="MODEL", help="a checkpoint with its tokenizer")
    parser.add_argument(
        "--tokenizer", metavar="SRC", required=True, help="the one to take; it needs no weights"
    )
    add_output(parser)
    parser.add_argument("--no-weights", action="store_true", help="do not use the weights beside SRC")
    parser.add_argument(
        "--init",
        metavar="NAME",
        help="an initialiser of expand, used as it is (default: reading, then trained)",
    )
    parser.add_argument("--refine", action="store_true", help="train on four times as much text")
    parser.add_argument(
        "--budget", metavar="MINUTES", type=float, help="for training (default 10; 30 with --refine)"
    )
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="for all that is random (default 0)")
    add_data(parser, required=False)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.reshaping import transplant

    options = {
        name: getattr(arguments, name) for name in ("out", "init", "refine", "budget", "seed", "llama_cpp")
    }
    with showing_progress():
        result = transplant(
            arguments.model,
            arguments.tokenizer,
            data=given_data(arguments),
            use_weights=not arguments.no_weights,
            **options,
        )
    show_reshaped(result, arguments.json)
