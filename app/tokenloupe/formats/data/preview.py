"""The first rows of a source, for the user to check the field by."""

from dataclasses import dataclass
from itertools import islice

from tokenloupe.core.display import shorten
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.fields import Shape
from tokenloupe.formats.data.reader import DataReader
from tokenloupe.formats.data.rows import DataSource, Row


@dataclass(frozen=True)
class Preview:
    kind: str  # the file format
    shape: Shape
    files: int
    size: int
    fields: tuple[str, ...]  # all that could be chosen
    used: tuple[str, ...]
    rows: tuple[tuple[int, str], ...]  # line numbers and the start of each text
    notes: tuple[str, ...]
    problem: InputError | None  # what stopped the reading, which another field may get round


def preview_data(data: DataSource, count: int = 20) -> Preview:
    reader = DataReader(data)
    rows: list[Row] = []
    problem = None
    try:
        rows.extend(islice(reader.rows(), count))
    except InputError as error:
        problem = InputError(error.subject, error.cause, error.fix)  # without the frames that hold the file
    shape = reader.fields.shape
    if rows and shape == "plain":
        shape = "chat" if rows[0].messages else "pre-tokenized" if rows[0].ids else shape
    return Preview(
        reader.kind,
        shape,
        len(reader.files.paths),
        reader.total_bytes,
        reader.available,
        reader.fields.names,
        tuple(
            (row.line, shorten(row.text or " ".join(map(str, (row.ids or ())[:100])), 300)) for row in rows
        ),
        tuple(reader.notes),
        problem,
    )
