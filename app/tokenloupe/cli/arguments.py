"""Arguments that several commands share."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands,
    name: str,
    summary: str,
    example: str,
    run: Callable[[argparse.Namespace], int | None],
    aliases: Sequence[str] = (),
    has_json: bool = True,
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        aliases=aliases,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog=f"example:\n  tokenloupe {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if has_json:
        parser.add_argument("--json", action="store_true", help="print one JSON object instead of a table")
    parser.set_defaults(run=run)
    return parser


def positive(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number above 0")
    return int(value)


def add_loader(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--loader",
        choices=("files", "transformers"),
        default="files",
        help="read tokenizers as their files say (default) or as AutoTokenizer does",
    )


def add_special_tokens(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--special-tokens", action="store_true", help="add tokens such as BOS and [CLS]")


def add_data(parser: argparse.ArgumentParser, required: bool = True, repeat: bool = False) -> None:
    parser.add_argument(
        "--data",
        metavar="F",
        required=required,
        action="append" if repeat else "store",
        help="text (a document per line), JSONL, JSON, CSV, TSV, Parquet, gzip or a folder",
    )
    parser.add_argument("--field", metavar="NAME", help="the column that holds the text")


def add_text(parser: argparse.ArgumentParser, required: bool) -> None:
    group = parser.add_mutually_exclusive_group(required=required)
    group.add_argument("--text", metavar="T", help="the text, verbatim")
    group.add_argument("--text-file", metavar="F", type=Path, help="a file that holds the text, verbatim")


def given_text(arguments: argparse.Namespace) -> str | None:
    if arguments.text_file is None:
        return arguments.text
    from tokenloupe.core.limits import MAX_COMPARE_BYTES
    from tokenloupe.formats.text import read_text

    return read_text(arguments.text_file, MAX_COMPARE_BYTES)
