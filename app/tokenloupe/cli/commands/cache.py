"""`tokenloupe cache`: what has been downloaded or computed, and clearing it."""

import argparse

from tokenloupe.cli.arguments import Commands, add_command
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress
from tokenloupe.core import wording
from tokenloupe.report.json import plain


def register(commands: Commands) -> None:
    parser = add_command(
        commands, "cache", "show or clear tokenloupe's downloads", "--clear google/flan-t5-base", run
    )
    parser.add_argument(
        "--clear", metavar="NAME", nargs="*", help="delete these entries, or with no name all of them"
    )
    parser.add_argument("--update", metavar="ID", help="ask the Hub for a model's newest commit now")


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.cache import clear_cache, list_cache, update_model

    with showing_progress():
        cleared = None if arguments.clear is None else clear_cache(arguments.clear or None)
        updated = update_model(arguments.update) if arguments.update else None
        contents = list_cache()
    if arguments.json:
        print_json(plain(contents) | {"freed": cleared.size if cleared else 0, "updated": updated})
        return
    if updated is not None:
        print_line(f"{arguments.update} {'now opens at its newest commit' if updated else 'is up to date'}.")
    freed = f"Freed {wording.size(cleared.size)}. " if cleared else ""
    print_line(freed + contents.summary, "bold")
    if contents.entries:
        rows = [(entry.name, entry.holds, wording.size(entry.size)) for entry in contents.entries]
        print_table(("Name", "Holds", "Size"), rows)
    print_line(f"It is in {contents.directory}", "dim")
    print_line("Whole files from the Hub are in Hugging Face's cache: see `hf cache ls`.", "dim")
