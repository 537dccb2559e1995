"""Lists of terms: a line each, a JSON list, or a column of a table."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.fields import Fields, choose_fields, columns_of, plain_name
from tokenloupe.formats.data.files import DataFiles, OpenFile
from tokenloupe.formats.data.shapes import make_row

MAX_TERMS = 1_000_000
_NAMES = ("term", "terms", "token", "tokens", "word", "words", "phrase", "keyword", "keywords", "text")


def read_terms(path: str | os.PathLike[str], field: str | None = None) -> list[str]:
    """The terms in order. Duplicates, and blanks in JSON or a table, are kept for the caller to report.

    Spaces round a term are removed, except in JSON, where they can only be meant.
    """
    files = DataFiles(os.fspath(path))
    if files.root.is_dir():
        raise InputError(path, "It is a folder, not a list of terms.", "Choose a file with a term per line.")
    with ExitStack() as stack:
        file = OpenFile(files.root, stack, expects_fields=field is not None)
        records = []
        for record in file.records({*_NAMES, plain_name(field or "term")}):
            records.append(record)
            if len(records) > MAX_TERMS:
                raise InputError(path, f"It holds more than {MAX_TERMS:,} terms.", "Choose a shorter list.")
    fields = _term_field(files.root, [record for _, record in records[:50]], field)
    terms = [
        "" if record is None else make_row(str(path), line, record, fields).text for line, record in records
    ]
    if file.kind != "JSON":
        terms = [term.strip() for term in terms if file.kind != "text" or term.strip()]
    if not any(map(str.strip, terms)):
        raise InputError(path, "It is empty: it holds no terms.", "Write a term on each line.")
    return terms


def _term_field(path: Path, sample: list[Any], field: str | None) -> Fields:
    columns = columns_of(sample)
    spelt = {plain_name(name): name for name in columns}
    known = [spelt[name] for name in _NAMES if name in spelt]
    lettered = [name for name, values in columns.items() if any(map(str.isalpha, "".join(map(str, values))))]
    candidates = known or (lettered if len(lettered) == 1 else [])
    try:
        return choose_fields(path, sample, field or next(iter(candidates), None))
    except InputError as error:
        if field:
            raise
        raise InputError(path, error.cause, "Give the column of terms the header “term”.") from None
