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
    parser.add_argument("-n", type=positive, required=True, help="how many terms")
    parser.add_argument("--out", metavar="TERMS", type=Path, required=True, help="the terms file to write")
    parser.add_argument(
        "--mode",
        choices=("words", "phrases", "continue"),
        default="words",
        help="words, codes and identifiers (default); phrases too; or continue the tokenizer's own training",
    )


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.expansion import mine_terms

    with showing_progress():
        mined = mine_terms(
            arguments.model,
            data_source(arguments, arguments.data),
            arguments.n,
            mode=arguments.mode,
            out=arguments.out,
        )
    found = mined.candidates
    saved = sum(candidate.saving for candidate in found) / mined.corpus_tokens
    if arguments.json:
        terms = [
            {"term": c.term.text, "count": c.count, "saving": c.saving, "pieces": c.split, "rows": c.rows}
            for c in found
        ]
        totals = {"rows_added": found[-1].rows, "saved": saved, "documents": mined.documents}
        print_json({"terms": terms, **totals, "out": arguments.out})
        return
    rows = count(found[-1].rows, "row")
    print_line(
        f"{count(len(found), 'term')} would save about {percent(saved)} of the tokens, for {rows}.", "bold"
    )
    print_table(
        ("Term", "Today", "Count", "Tokens saved", "Rows so far"),
        ((c.label, " ".join(c.split), c.count, c.saving, c.rows) for c in found[:_ROWS_SHOWN]),
    )
    print_line(f"Mined {count(mined.documents, 'document')}. Wrote {arguments.out}.", "dim")
