"""`tokenloupe expand`: make terms single tokens, and write a model that works."""

import argparse
from typing import TYPE_CHECKING

from tokenloupe.cli.answers import print_answers
from tokenloupe.cli.arguments import (
    Commands,
    add_command,
    add_data,
    add_reading,
    data_source,
    given_data,
    positive,
)
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress, styled
from tokenloupe.cli.written import add_output, check_verified, print_ending
from tokenloupe.core import wording
from tokenloupe.core.errors import InputError

if TYPE_CHECKING:
    from tokenloupe.api.expansion import Expansion

_ROWS_SHOWN = 30


def register(commands: Commands) -> None:
    example = "distilbert/distilgpt2 --terms terms.txt --data notes.txt --out expanded"
    parser = add_command(commands, "expand", "add tokens to a model without damaging it", example, run)
    parser.add_argument("model", metavar="MODEL", help="a checkpoint with its tokenizer")
    terms = parser.add_argument_group("terms")
    terms.add_argument("--terms", metavar="F", help="a term per line, or a CSV, xlsx or JSON list")
    add_reading(terms, "--terms-", "terms")
    parser.add_argument(
        "--special", metavar="TOKEN", action="append", default=[], help="add a control marker"
    )
    add_output(parser)
    parser.add_argument(
        "--init",
        metavar="NAME",
        help="reading, mean, weighted, centroid, random or transformers, used as it is "
        "(default: reading, and terms that drift are distilled)",
    )
    parser.add_argument(
        "--means",
        metavar=("TERM", "TEXT"),
        nargs=2,
        action="append",
        default=[],
        help="start a term from a synonym or a sentence, or a marker from a description or a like token",
    )
    parser.add_argument(
        "--reuse-reserved", action="store_true", help="put markers on reserved, untrained tokens"
    )
    parser.add_argument(
        "--pad-to", metavar="N", type=positive, default=1, help="pad the rows to a multiple of N"
    )
    parser.add_argument(
        "--budget",
        metavar="MINUTES",
        type=float,
        help="for asking the model about the terms and distilling them (default 10; 30 with --refine)",
    )
    parser.add_argument("--ask", action="store_true", help="ask the model about the terms in a dry run too")
    parser.add_argument("--trial", action="store_true", help="compare the initialisers on --data")
    parser.add_argument(
        "--whole-words",
        action="store_true",
        help="byte-level BPE: look words up whole (one row each) instead of adding merges",
    )
    add_data(parser, required=False)
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="for all that is random (default 0)")
    group = parser.add_argument_group("training")
    group.add_argument("--refine", action="store_true", help="distil every term, for longer")
    group.add_argument(
        "--passages", metavar="N", type=positive, help="that the model writes about each term (default 33)"
    )
    group.add_argument("--epochs", metavar="N", type=positive, help="(default 4)")
    group.add_argument("--rate", metavar="X", type=float, help="times the default learning rate")
    group.add_argument(
        "--adapter", choices=("lora", "prefix"), help="then train one, into DIR-lora or DIR-prefix"
    )
    group.add_argument("--donor", metavar="MODEL", help="take rows from a model that already has the terms")
    group.add_argument(
        "--training-script", action="store_true", help="add a script to train on a larger machine"
    )


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.expansion import TrainingSettings, expand

    if arguments.terms is None and not arguments.special:
        raise InputError("expand", "There is nothing to add.", "Give --terms, --special or both.")
    given = {name: getattr(arguments, name) for name in ("passages", "epochs", "rate")}
    settings = {name: value for name, value in given.items() if value is not None}
    if settings and not (arguments.refine or arguments.adapter):
        raise InputError("expand", f"--{next(iter(settings))} is a setting of training.", "Add --refine.")
    prefixes = (
        ["terms_"] if arguments.data else ["terms_", ""]
    )  # with no corpus, --field can mean nothing else
    with showing_progress():
        result = expand(
            arguments.model,
            data_source(arguments, arguments.terms, *prefixes) if arguments.terms else (),
            out=arguments.out,
            special=arguments.special,
            init=arguments.init,
            data=given_data(arguments),
            seed=arguments.seed,
            whole_words=arguments.whole_words,
            refine=TrainingSettings(**settings) if settings else arguments.refine,
            adapter=arguments.adapter,
            donor=arguments.donor,
            training_script=arguments.training_script,
            meanings=dict(arguments.means),
            reuse_reserved=arguments.reuse_reserved,
            pad_to=arguments.pad_to,
            budget=arguments.budget,
            ask=arguments.ask,
            trial=arguments.trial,
            llama_cpp=arguments.llama_cpp,
        )
    if arguments.json:
        print_json(result)
    else:
        _print(result)
    check_verified(result)


def _print(result: "Expansion") -> None:
    saved = "" if result.saved is None else f", which saves {wording.percent(result.saved)} of the tokens"
    terms, rows = wording.count(len(result.tokens), "term"), wording.count(result.rows_added, "row")
    print_line(f"{'Added' if result.out else 'Would add'} {terms} in {rows}{saved}.", "bold")
    if result.tokens:
        print_table(
            ("Term", "ID", "Today", "Nearest other tokens", "Note"),
            (
                (
                    token.label,
                    token.id,
                    " ".join(piece.label for piece in token.pieces),
                    " ".join(neighbour.label for neighbour in token.neighbours[:5]),
                    styled(
                        ", ".join(
                            [*["unknown word"] * (token.known is False), *(f.code for f in token.flags)]
                        ),
                        "yellow",
                    ),
                )
                for token in result.tokens[:_ROWS_SHOWN]
            ),
        )
    if len(result.tokens) > _ROWS_SHOWN:
        print_line(f"…and {len(result.tokens) - _ROWS_SHOWN:,} more; --json lists all.", "dim")
    print_answers(result.meanings)
    if result.skipped:
        print_table(("Skipped", "Why"), ((item.term, item.reason) for item in result.skipped))
    if result.changed_words:
        changes = result.changed_words[:10]
        print_table(
            ("Other words that change", "Before", "After"),
            ((change.text, " ".join(change.before), " ".join(change.after)) for change in changes),
        )
    if trial := result.trial:
        print_table(
            ("Method", "Bits per byte", "Drift", "Leak"),
            ((s.method, _percent(s.bits_change, True), s.drift, _percent(s.leak)) for s in trial.scores),
        )
        print_line(trial.reason)
    growth = result.growth
    added = f"{growth.parameters_added:,} parameters added ({wording.size(growth.bytes_added)})"
    print_line(
        f"Initialiser: {result.init}. {added}; {growth.rows_before:,} rows become {growth.rows_after:,}."
    )
    if (training := result.training) and result.meanings:
        distilled = wording.count(sum(meaning.distilled for meaning in result.meanings), "term")
        print_line(f"Distilled {distilled}, on {wording.count(training.passages, 'text')}.")
    print_ending(
        result, *([f"Wrote {result.adapter.out}, which reloads to the same logits"] if result.adapter else [])
    )


def _percent(value: float | None, signed: bool = False) -> str | None:
    return None if value is None else wording.percent(value, signed)
