"""`tokenloupe gguf`: convert a model with the user's llama.cpp, and check the IDs of the result."""

import argparse
from pathlib import Path

from tokenloupe.cli.answers import STYLES
from tokenloupe.cli.arguments import Commands, add_command, add_data, given_data
from tokenloupe.cli.output import print_json, print_line, showing_progress
from tokenloupe.cli.runtimes import print_runtimes


def register(commands: Commands) -> None:
    example = "./expanded --llama-cpp ~/llama.cpp --out expanded.gguf"
    parser = add_command(commands, "gguf", "convert a model for llama.cpp and Ollama", example, run)
    parser.add_argument("model", metavar="MODEL", help="a checkpoint with its tokenizer")
    parser.add_argument(
        "--llama-cpp", metavar="DIR", type=Path, required=True, help="a checkout of llama.cpp"
    )
    parser.add_argument(
        "--out", metavar="F.gguf", type=Path, required=True, help="F.Modelfile goes beside it"
    )
    add_data(parser, required=False)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.serving import convert_to_gguf
    from tokenloupe.report.document import MARKS

    with showing_progress():
        result = convert_to_gguf(
            arguments.model, arguments.llama_cpp, arguments.out, data=given_data(arguments)
        )
    if arguments.json:
        return print_json(result)
    print_line(f"Wrote {result.out} and {result.modelfile}")
    print_runtimes(result.runtimes)
    return print_line(f"{MARKS[result.tone]} {result.verdict}", f"bold {STYLES[result.tone]}")
