"""Tables and JSON on stdout, progress on stderr. Users' text is never read as markup."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tokenloupe.core import notes, progress, wording
from tokenloupe.core.display import isolate, show_text
from tokenloupe.report.json import plain, to_json

Cell = str | int | float | Text | None


def print_json(result: Any) -> None:
    fields = plain(result)
    print(to_json(fields | {"notes": list(dict.fromkeys([*notes.so_far(), *fields.get("notes", ())]))}))


def own_notes(all_notes: Iterable[str]) -> list[str]:
    """Those of a result that stderr is not about to show."""
    return [note for note in all_notes if note not in notes.so_far()]


def styled(text: str, style: str = "") -> Text:
    return Text(isolate(show_text(text)), style=style)


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else 160, highlight=False)


def print_line(text: str, style: str = "") -> None:
    _console().print(Text(show_text(text), style=style), soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, header in enumerate(headers):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(styled(header), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    _console().print(table)


def _cell(value: Cell) -> Text:
    if isinstance(value, Text):
        return value
    return styled(f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value))


@contextmanager
def showing_progress() -> Iterator[None]:
    """Report progress on stderr, and send there whatever a library prints, so that stdout stays clean."""
    live = sys.stderr.isatty()
    interval = 0.1 if live else 5.0
    due = time.monotonic() + interval
    announced: set[str] = set()

    def show(step: progress.Progress) -> None:
        nonlocal due
        if step.is_notice:
            print("\r\x1b[K" * live + show_text(step.message), file=sys.stderr, flush=True)
            return
        is_new_transfer = step.unit == "bytes" and step.total > 1e7 and step.message not in announced
        if time.monotonic() < due and not is_new_transfer:
            return
        due = time.monotonic() + interval
        announced.add(step.message)
        line = show_text(wording.progress(step))
        print(f"\r\x1b[K{line}" if live else line, end="" if live else "\n", file=sys.stderr, flush=True)

    try:
        with progress.listen(show), redirect_stdout(sys.stderr):
            yield
    finally:
        if live and announced:
            print("\r\x1b[K", end="", file=sys.stderr)
