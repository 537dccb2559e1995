"""Parsing the command line, and turning errors into one message and an exit code."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from tokenloupe import __version__
from tokenloupe.cli import commands
from tokenloupe.core import notes
from tokenloupe.core.display import show_text
from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import Cancelled, InputError

_EXAMPLES = """\
examples:
  tokenloupe                                   open the window
  tokenloupe -m ./my-fine-tune --page doctor   open it on a checkpoint
  tokenloupe compare openai-community/gpt2 google-bert/bert-base-cased --text "The hospital"
  tokenloupe neighbours distilbert/distilgpt2 --token " hospital"

A source is a Hub ID (with an optional @revision), a folder or a file.
Exit codes: 0 done, 1 doctor found an error, 2 bad input or usage."""


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tokenloupe",
        description="See how tokenizers split a text, and which embedding rows the model then reads.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tokenloupe {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in [only] if only else _command_modules():
        import_module(f"{commands.__name__}.{name}").register(subparsers)
    return parser


def _command_modules() -> list[str]:
    import pkgutil

    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


def main(argv: Sequence[str]) -> int:
    argv = list(argv)
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version")):
        argv.insert(0, "gui")
    # The window's launch does not wait for the other commands to be imported.
    arguments = build_parser("gui" if argv[0] == "gui" else None).parse_args(argv)
    try:
        with notes.collect() as noted, same_commits():
            code = arguments.run(arguments) or 0
        sys.stdout.flush()
        for note in noted:
            print(show_text(f"note: {note}"), file=sys.stderr)
        return code
    except InputError as error:
        choices = "".join(f"\n  {choice.label}: {choice.source}" for choice in error.choices)
        print(show_text(f"tokenloupe: {error}{choices}", keep=" \n"), file=sys.stderr)
        return 2
    except (KeyboardInterrupt, Cancelled):
        print("tokenloupe: cancelled", file=sys.stderr)
        return 130
