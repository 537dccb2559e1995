"""What a data source is, and what is read from it."""

from dataclasses import dataclass
from typing import Any

from tokenloupe.core.errors import InputError

Record = tuple[int, Any]  # a line number, and a row as the file holds it


@dataclass(frozen=True)
class DataSource:
    """A file or folder, and the field that holds the text (None: find it)."""

    path: str
    field: str | None = None


@dataclass(frozen=True)
class Row:
    """A document. `text` is a chat's contents on a line each, `prompt + completion`, or empty for IDs."""

    file: str
    line: int  # where it starts, from 1; in Parquet and Arrow, the row's number
    text: str
    messages: tuple[dict[str, Any], ...] | None = None  # each with a `role` and a string `content`
    prompt: str | None = None
    completion: str | None = None
    ids: tuple[int, ...] | None = None
    labels: tuple[int, ...] | None = None


def broken_row(file: object, line: int, problem: str, fix: str = "Mend or remove that row.") -> InputError:
    place = "Row" if str(file).lower().endswith((".parquet", ".pq", ".arrow")) else "Line"
    return InputError(file, f"{place} {line} {problem}.", fix)
