"""`tokenloupe evaluate`: does an expansion pay, and does it harm anything?"""

import argparse
from typing import TYPE_CHECKING

from tokenloupe.cli.answers import STYLES, print_answers
from tokenloupe.cli.arguments import Commands, add_command, add_data, data_source, positive
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress, styled
from tokenloupe.cli.reports import add_report, check_reports

if TYPE_CHECKING:
    from tokenloupe.api.proof import Evaluation

_WORST = 5


def register(commands: Commands) -> None:
    example = "distilbert/distilgpt2 expanded --data held-out.txt --report report.html"
    parser = add_command(commands, "evaluate", "measure an expanded model against its original", example, run)
    parser.add_argument("base", metavar="BASE", help="the original model")
    parser.add_argument("expanded", metavar="EXPANDED", help="the expanded model, or an adapter on it")
    add_data(parser)
    parser.add_argument(
        "--hold-out", action="store_true", help="use only the tenth of --data that mine and expand never use"
    )
    parser.add_argument("--limit", metavar="N", type=positive, help="use a random sample of N documents")
    parser.add_argument(
        "--prompt", metavar="T", action="append", default=[], help="continue it before and after"
    )
    parser.add_argument(
        "--general", metavar="F", help="text that should not change (default: built-in prose)"
    )
    parser.add_argument("--price", metavar="X", type=float, help="what a million tokens cost you")
    parser.add_argument("--volume", metavar="N", type=float, default=1e9, help="tokens a month (default 1e9)")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="for all that is random (default 0)")
    parser.add_argument(
        "--budget", metavar="MINUTES", type=float, help="for asking about the terms (default 10)"
    )
    add_report(parser)


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.proof import evaluate
    from tokenloupe.api.reports import write_report

    check_reports(arguments, arguments.base, arguments.expanded, arguments.data, arguments.general)
    names = ("hold_out", "limit", "general", "price", "volume", "seed", "budget")
    options = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    data = data_source(arguments, arguments.data)
    with showing_progress():
        result = evaluate(arguments.base, arguments.expanded, data, prompts=arguments.prompt, **options)
    # Printed first, so that a report that cannot be written loses nothing.
    if arguments.json:
        print_json(result)
    else:
        _print(result)
    with showing_progress():
        for path in arguments.report:
            write_report(result, path, quote_data=arguments.quote_data)


def _print(found: "Evaluation") -> None:
    from tokenloupe.report.document import MARKS
    from tokenloupe.report.headline import headline_figures

    print_line(f"{MARKS[found.tone]} {found.verdict}", f"bold {STYLES[found.tone]}")
    figures = headline_figures(found)
    print_table(
        ("Result", "Measure", "Detail"),
        ((styled(f"{MARKS[f.tone] or ' '} {f.value}", STYLES[f.tone]), f.caption, f.note) for f in figures),
    )
    print_answers(found.meanings)
    if worst := [token for token in found.tokens[:_WORST] if token.drift is not None]:
        rows = ((t.label, t.drift, t.uses, " ".join(t.pieces)) for t in worst)
        print_table(("Worst tokens", "Drift", "Uses", "Was"), rows)
    if found.prompts:
        print_table(
            ("Prompt", "Original", "Expanded"),
            ((p.prompt, p.before or "(it stops)", p.after or "(it stops)") for p in found.prompts),
        )
    for risk in found.risks:
        print_line(f"! {risk}", "yellow")
