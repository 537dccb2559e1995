"""The `--report` flag that several commands share."""

import argparse
from pathlib import Path

from tokenloupe.core.errors import InputError


def add_report(parser: argparse.ArgumentParser, can_quote: bool = True) -> None:
    parser.add_argument(
        "--report",
        metavar="F",
        type=_report_path,
        action="append",
        default=[],
        help="also write a report, as F.html or F.pdf (may be given twice)",
    )
    if can_quote:
        parser.add_argument(
            "--quote-data", action="store_true", help="let reports quote your data; by default they do not"
        )


def check_reports(arguments: argparse.Namespace, *inputs: str | Path | None) -> None:
    """Before the work starts, since it can be long."""
    from tokenloupe.formats.overwriting import check_not_input

    for path in arguments.report:
        check_not_input(path, inputs)


def _report_path(value: str) -> Path:
    from tokenloupe.report.writing import check_report_path

    try:
        check_report_path(Path(value))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return Path(value)
