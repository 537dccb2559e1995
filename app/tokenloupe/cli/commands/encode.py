"""`tokenloupe encode`: the IDs of every document."""

import argparse
import json
import shutil
import sys
import tempfile
from itertools import islice

from tokenloupe.cli.arguments import (
    Commands,
    add_command,
    add_data,
    add_loader,
    add_special_tokens,
    data_source,
)
from tokenloupe.cli.output import print_line, print_table, showing_progress
from tokenloupe.core import notes
from tokenloupe.core.display import shorten
from tokenloupe.core.errors import blame
from tokenloupe.core.wording import count
from tokenloupe.report.json import SCHEMA

_SHOWN_DOCUMENTS = 50


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "encode",
        "list the token IDs of each document",
        "openai-community/gpt2 --data notes.txt",
        run,
    )
    parser.add_argument("source", metavar="SRC", help="a tokenizer")
    add_data(parser)
    add_special_tokens(parser)
    add_loader(parser)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.corpus import encode_corpus

    documents = encode_corpus(
        arguments.source,
        data_source(arguments, arguments.data),
        special_tokens=arguments.special_tokens,
        loader=arguments.loader,
    )
    if arguments.json:
        # Held back on disk: memory stays flat, and a broken row leaves no half of an object on stdout.
        with tempfile.SpooledTemporaryFile(1 << 24, "w+", encoding="ascii") as held:
            with (
                showing_progress(),
                blame("The temporary folder", "It cannot be written", "Free some space."),
            ):
                for index, ids in enumerate(documents):
                    held.write((", " if index else "") + json.dumps(ids))
            held.seek(0)
            print(f'{{"schema": {SCHEMA}, "ids": [', end="")
            shutil.copyfileobj(held, sys.stdout)
            print(f'], "notes": {json.dumps(notes.so_far())}}}')
        return

    with showing_progress():
        shown = list(islice(documents, _SHOWN_DOCUMENTS))
        total, tokens = len(shown), sum(map(len, shown))
        for ids in documents:
            total, tokens = total + 1, tokens + len(ids)
    print_line(f"{count(tokens, 'token')} in {count(total, 'document')}.", "bold")
    lines = [shorten(" ".join(map(str, ids[:1000])), 1000) for ids in shown]
    rows = zip(range(1, total + 1), map(len, shown), lines, strict=False)
    print_table(("Document", "Tokens", "IDs"), rows)
    if total > len(shown) or any(line.endswith("…") for line in lines):
        print_line("This is only the start; --json gives every ID.", "dim")
