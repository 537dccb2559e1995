"""`tokenloupe repair`: a copy of a model with every fix that its files determine."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.cli.arguments import Commands, add_command
from tokenloupe.cli.commands.doctor import add_options, as_json, given_options, print_diagnosis
from tokenloupe.cli.output import print_json, print_line, print_table, showing_progress

if TYPE_CHECKING:
    from tokenloupe.checks.draft import Change
    from tokenloupe.formats.writer import LeftOut


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "repair",
        "write a repaired copy of a model, and check it again",
        "./my-fine-tune --base HuggingFaceTB/SmolLM2-135M --out ./repaired",
        run,
    )
    add_options(parser)
    parser.add_argument(
        "--init", metavar="NAME", default="reading", help="how missing or untrained rows start, as for expand"
    )
    parser.add_argument(
        "--chat-template", metavar="FILE", type=Path, help="a Jinja template to save in place of the model's"
    )
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", metavar="DIR", type=Path, help="a new or empty folder for the copy")
    target.add_argument("--dry-run", action="store_true", help="show the changes and write nothing")


def run(arguments: argparse.Namespace) -> None:
    from tokenloupe.api.doctor import preview_repair, repair
    from tokenloupe.core.limits import MAX_TEMPLATE_EXTRA_CHARS
    from tokenloupe.formats.text import read_user_text

    options = given_options(arguments)
    if arguments.chat_template:
        options["chat_template"] = read_user_text(arguments.chat_template, MAX_TEMPLATE_EXTRA_CHARS)
    if arguments.dry_run:
        with showing_progress():
            plan = preview_repair(arguments.model, **options)
        if arguments.json:
            return print_json({"changes": plan.changes, "left_out": plan.left_out})
        return _print_changes(plan.changes, plan.left_out)
    with showing_progress():
        result = repair(arguments.model, arguments.out, quick=arguments.quick, init=arguments.init, **options)
    if arguments.json:
        fields = {
            name: getattr(result, name)
            for name in ("fixed", "remaining", "out", "changes", "advice", "left_out")
        }
        return print_json(fields | {"after": as_json(result.after)})
    print_line(f"Wrote {result.out}. {result.summary}", "bold")
    _print_changes(result.changes, result.left_out)
    print_diagnosis(result.after)
    for line in result.advice:
        print_line(line, "yellow")
    return None


def _print_changes(changes: Sequence["Change"], left_out: Sequence["LeftOut"]) -> None:
    from tokenloupe.formats.writer.belongings import left_out_sentence

    if changes:
        rows = ((change.code, change.place, change.before, change.after) for change in changes)
        print_table(["Check", "Where", "Before", "After"], rows)
    else:
        print_line("The files determine no change.")
    if left_out:
        print_line(left_out_sentence(left_out), "dim")
