"""`tokenloupe mine`: the terms of a corpus that would save the most tokens."""

import argparse
from pathlib import Path

from tokenloupe.cli.arguments import Commands, add_command, add_data, data_source, positive
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress
from tokenloupe.core.wording import count, percent

_ROWS_SHOWN = 30


def register(commands: Commands) -> None:
    example = "distilbert/distilgpt2 --data notes.txt -n 100 --out terms.txt"
    parser = add_command(commands, "mine", "find the terms that would save the most tokens", example, run)
    parser.add_argument("model", metavar="MODEL", help="a model or tokenizer")
    add_data(parser)
    parser.add_argument("-n", type=positive, required=True, help="how many terms; for a language, rows")
    parser.add_argument("--out", metavar="TERMS", type=Path, required=True, help="the terms file to write")
    parser.add_argument(
        "--mode",
        choices=("words", "phrases", "continue", "language"),
        default="words",
        help="words, codes and identifiers (default); phrases too; continue the tokenizer's own training; "
        "or a language's pieces",
    )
    parser.add_argument(
        "--no-lift",
        action="store_true",
        help="let the pre-tokenizer go on cutting a language's words at their marks",
    )


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.expansion import mine_terms
    from tokenloupe.expansion.edit.scripts import LIFTED_RUNTIMES

    with showing_progress():
        mined = mine_terms(
            arguments.model,
            data_source(arguments, arguments.data),
            arguments.n,
            mode=arguments.mode,
            out=arguments.out,
            lift=not arguments.no_lift,
        )
    found = mined.candidates
    saved = sum(candidate.saving for candidate in found) / mined.corpus_tokens
    lifted = mined.language.lifted if mined.language else ()
    if arguments.json:
        terms = [
            {"term": c.term.text, "count": c.count, "saving": c.saving, "pieces": c.split, "rows": c.rows}
            for c in found
        ]
        totals = {"rows_added": found[-1].rows, "saved": saved, "documents": mined.documents}
        print_json({"terms": terms, **totals, "limit": mined.limit, "lifted": lifted, "out": arguments.out})
        return
    rows = count(found[-1].rows, "row")
    print_line(
        f"{count(len(found), 'term')} would save about {percent(saved)} of the tokens, for {rows}.", "bold"
    )
    if mined.limit:
        print_line(mined.limit.sentence(bool(lifted)))
    if lifted:
        print_line(f"{LIFTED_RUNTIMES} Use --no-lift for them.", "yellow")
    print_table(
        ("Term", "Today", "Count", "Tokens saved", "Rows so far"),
        ((c.label, " ".join(c.split), c.count, c.saving, c.rows) for c in found[:_ROWS_SHOWN]),
    )
    print_line(f"Mined {count(mined.documents, 'document')}. Wrote {arguments.out}.", "dim")
