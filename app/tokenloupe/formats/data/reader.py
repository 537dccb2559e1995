"""Streaming the rows of a file or folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from typing import TypeVar

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data.arrow_records import ColumnarFile
from tokenloupe.formats.data.fields import HEADER_NAMES, Fields, choose_fields, columns_of, plain_name
from tokenloupe.formats.data.files import DataFiles, OpenFile
from tokenloupe.formats.data.rows import DataSource, Row, broken_row
from tokenloupe.formats.data.shapes import make_row
from tokenloupe.formats.data.stream import TextStream

Decoder = Callable[[Sequence[int]], str]
_Item = TypeVar("_Item")
_SAMPLE = 50


class DataReader:
    """One pass over a source, with how far it has got and what it has found out on the way."""

    def __init__(self, data: DataSource) -> None:
        self.data = data
        self.files = DataFiles(data.path)
        self.total_bytes = sum(path.stat().st_size for path in self.files.paths)
        self.notes = list(self.files.notes)
        self.kind = ""  # of the file being read, as are the next two
        self.available: tuple[str, ...] = ()
        self.fields = Fields("plain", ())
        self._bytes_before = 0
        self._open: OpenFile | None = None

    @property
    def bytes_read(self) -> int:
        return self._bytes_before + (self._open.source.position() if self._open else 0)

    def rows(self) -> Iterator[Row]:
        return self._not_empty(row for file in self._open_files() for row in self._rows_of(file))

    def documents(self, decode: Decoder | None = None) -> Iterator[str]:
        """The rows' texts. Rows that hold only IDs need `decode`."""
        return self._not_empty(
            chain.from_iterable(self._texts_of(file, decode) for file in self._open_files())
        )

    def _not_empty(self, items: Iterator[_Item]) -> Iterator[_Item]:
        first = next(items, None)
        if first is None:
            raise InputError(
                self.files.root, "It is empty: it holds no documents.", "Choose a file with text in it."
            )
        yield first
        yield from items

    def _open_files(self) -> Iterator[OpenFile]:
        for path in self.files.paths:
            with ExitStack() as stack:
                file = OpenFile(path, stack, self.data.field is not None, self.files.all_text)
                self._open, self.kind = file, file.kind
                self._note(*file.notes)
                try:
                    yield file
                finally:
                    self._open = None
            self._bytes_before += path.stat().st_size

    def _note(self, *notes: str) -> None:
        self.notes.extend(note for note in notes if note not in self.notes)

    def _texts_of(self, file: OpenFile, decode: Decoder | None) -> Iterator[str]:
        if file.kind == "text" and isinstance(file.source, TextStream):
            return filter(None, chain.from_iterable(file.source.line_batches()))
        return (self._text_of(row, decode) for row in self._rows_of(file))

    def _text_of(self, row: Row, decode: Decoder | None) -> str:
        if row.text or not row.ids:
            return row.text
        if decode is None:
            raise broken_row(row.file, row.line, "holds token IDs but no text", "Choose data with its text.")
        if min(row.ids) < 0:
            raise broken_row(row.file, row.line, "holds a negative token ID")
        self._note("Its rows hold token IDs, which were decoded with the first tokenizer.")
        try:
            return decode(row.ids)
        except KeyError as error:
            problem = f"holds the ID {error.args[0]}, which the tokenizer does not have"
            raise broken_row(row.file, row.line, problem, "Put the tokenizer that made it first.") from None

    def _rows_of(self, file: OpenFile) -> Iterator[Row]:
        wanted = self.data.field
        records = file.records(HEADER_NAMES | {plain_name(wanted or "text")})
        sample = list(islice(records, _SAMPLE))
        self._note(*file.notes)
        values = [record for _, record in sample]
        self.available = tuple(columns_of(values))
        fields = self.fields = choose_fields(file.path, values, wanted)
        if isinstance(file.source, ColumnarFile):
            tops = [name.partition(".")[0] for name in fields.names]
            file.source.columns = [*fields.names, *tops, "input_ids", "labels"]
        name = str(file.path)
        for line, record in chain(sample, records):
            yield make_row(name, line, record, fields)
        self._note(*file.notes)


def decoder_of(tokenizer: Tokenizer) -> Decoder:
    """Unlike `Tokenizer.decode`, it does not pass over IDs beyond the vocabulary."""

    def decode(ids: Sequence[int]) -> str:
        if max(ids) >= tokenizer.size:
            raise KeyError(max(ids))
        return tokenizer.decode(ids)

    return decode


def read_rows(data: DataSource) -> Iterator[Row]:
    """Every row, in order. A broken row or an empty source raises an `InputError`."""
    return DataReader(data).rows()


def read_documents(data: DataSource, decode: Decoder | None = None) -> Iterator[str]:
    """Every row's text. Rows that hold only IDs are given to `decode`, and are an error without it."""
    return DataReader(data).documents(decode)
