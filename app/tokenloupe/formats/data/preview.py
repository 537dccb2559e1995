"""The first rows of a source, for the user to check how it is read."""

from dataclasses import dataclass
from itertools import islice

from tokenloupe.core import notes
from tokenloupe.core.display import shorten
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.fields import Shape
from tokenloupe.formats.data.reader import DataReader
from tokenloupe.formats.data.rows import Ambiguous, DataSource, Row
from tokenloupe.formats.data.terms import TermReader


@dataclass(frozen=True)
class Preview:
    kind: str  # the file format
    shape: Shape
    files: int
    size: int
    fields: tuple[str, ...]  # all that could be chosen
    used: tuple[str, ...]
    splits: tuple[str, ...]
    rows: tuple[tuple[int, str], ...]  # line numbers and the start of each text
    notes: tuple[str, ...]
    problem: InputError | None  # what stopped the reading, which another choice may get round


def preview_data(data: DataSource, are_terms: bool = False, count: int = 20) -> Preview:
    rows: list[Row] = []
    problem = None
    with notes.collect() as noted:
        reader = TermReader(data) if are_terms else DataReader(data)
        try:
            rows.extend(islice(reader.rows(), count))
        except InputError as error:
            problem = type(error)(error.subject, error.cause, error.fix)  # its frames would hold the file
    starts = [(row.line, row.text or " ".join(map(str, (row.ids or ())[:100]))) for row in rows]
    if isinstance(problem, Ambiguous):  # the user needs every column to answer it
        starts = [
            (at, "  |  ".join(map(str, row.values()))) for at, row in reader.sample if type(row) is dict
        ]
    return Preview(
        reader.kind,
        "chat" if rows and rows[0].chat and not rows[0].rejected else reader.fields.shape,
        len(reader.files.paths),
        reader.total_bytes,
        reader.available,
        reader.fields.names,
        reader.splits,
        tuple((line, shorten(text, 300)) for line, text in starts[:count]),
        tuple(noted),
        problem,
    )
