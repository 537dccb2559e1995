"""Tables as CSV that a spreadsheet opens as it is: UTF-8, and no cell that runs as a formula."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from tokenloupe.core.display import defuse
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.overwriting import note_output

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula, and name control characters."""
    cell = "\r".join(map(defuse, cell.split("\r")))
    is_risky = cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r", "\n"))
    return f"'{cell}" if is_risky else cell


def to_csv(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Numbers stay numbers, negative ones too. All text is quoted, so no other separator can split it."""
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(as_text, headers))
    writer.writerows(map(_cell, row) for row in rows)
    return out.getvalue()


def write_csv(path: Path, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_text(path, "\ufeff" + to_csv(headers, rows))  # without the BOM, Excel assumes a legacy encoding
    note_output(path)


def _cell(value: object) -> object:
    value = value.item() if hasattr(value, "item") else value  # a NumPy number
    if isinstance(value, int | float):
        return value if math.isfinite(value) else ""
    return "" if value is None else as_text(str(value))
