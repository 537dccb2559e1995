"""Arguments that several commands share."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from tokenloupe.formats.data import DataSource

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
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data",
        metavar="F",
        required=required,
        action="append" if repeat else "store",
        help="text, code, JSONL, JSON, CSV, TSV, xlsx, Parquet, gzip, a folder, or - for standard input",
    )
    group.add_argument(
        "--documents",
        choices=("file", "paragraph", "line"),
        help="what a document is in a text file (default: a line; a file of code or Markdown)",
    )
    add_reading(group, "--", "text")


def add_reading(group: argparse._ArgumentGroup, prefix: str, noun: str) -> None:
    group.add_argument(f"{prefix}field", metavar="NAME", help=f"the column that holds the {noun}")
    group.add_argument(f"{prefix}header", choices=("yes", "no"), help="whether a table has a header")
    group.add_argument(f"{prefix}split", metavar="NAME", help="a list of a JSON object, or a sheet")
    group.add_argument(f"{prefix}encoding", metavar="NAME", help="such as cp1250 (default: detected)")


def data_source(arguments: argparse.Namespace, path: str, *prefixes: str) -> "DataSource":
    """`path` with the flags that say how to read it. Of several `prefixes`, the first one given counts."""
    from tokenloupe.formats.data import DataSource

    def given(name: str) -> str | None:
        return next(filter(None, (getattr(arguments, prefix + name) for prefix in prefixes or [""])), None)

    header = {"yes": True, "no": False}.get(given("header") or "")
    return DataSource(path, given("field"), given("encoding"), arguments.documents, header, given("split"))


def given_data(arguments: argparse.Namespace) -> "DataSource | None":
    return None if arguments.data is None else data_source(arguments, arguments.data)


def add_training(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training (default: as the run's own files say, else as TRL does)")
    group.add_argument(
        "--loss", choices=("all", "assistant", "completion"), help="the tokens that carry loss"
    )
    group.add_argument("--max-length", metavar="N", type=positive, help="the length at which samples are cut")
    group.add_argument(
        "--trainer",
        choices=("trl", "axolotl", "llama-factory", "mlx-lm", "transformers"),
        help="whose rules to follow",
    )
    group.add_argument("--settings", metavar="F", help="a training_args.bin, or the trainer's YAML file")


def given_training(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("loss", "max_length", "trainer", "settings")}


def add_text(parser: argparse.ArgumentParser, required: bool) -> None:
    group = parser.add_mutually_exclusive_group(required=required)
    group.add_argument("--text", metavar="T", help="the text, verbatim")
    group.add_argument("--text-file", metavar="F", type=Path, help="a file that holds the text, verbatim")
    parser.add_argument("--encoding", metavar="NAME", help="of --text-file (default: detected)")


def given_text(arguments: argparse.Namespace) -> str | None:
    if arguments.text_file is None:
        return arguments.text
    from tokenloupe.core.limits import MAX_COMPARE_BYTES
    from tokenloupe.formats.text import read_user_text

    return read_user_text(arguments.text_file, MAX_COMPARE_BYTES, arguments.encoding)
