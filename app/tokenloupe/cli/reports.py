"""The `--report` flag that several commands share."""

import argparse
from pathlib import Path

from tokenloupe.core.errors import InputError


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report",
        metavar="F",
        type=_report_path,
        action="append",
        default=[],
        help="also write a report, as F.html or F.pdf (may be given twice)",
    )


def _report_path(value: str) -> Path:
    from tokenloupe.report.writing import check_report_path

    try:
        check_report_path(Path(value))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return Path(value)
