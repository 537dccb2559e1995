"""From records to rows: which fields hold the text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from tokenloupe.core import notes
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import fields as naming
from tokenloupe.formats.data.fields import WHOLE_LINES, Columns, Fields, plain_name
from tokenloupe.formats.data.files import CODE
from tokenloupe.formats.data.records import RecordReader
from tokenloupe.formats.data.rows import Ambiguous, DataSource, Record, Row, broken_row
from tokenloupe.formats.data.shapes import make_rows

Decoder = Callable[[Sequence[int]], str]
_SAMPLE = 50
_FIRST_LINE = {"possible": "read as a row, but may be a header", "none": "read as a row, not as a header"}


class DataReader(RecordReader):
    noun = "text"
    layouts: Sequence[Fields] = naming.LAYOUTS
    sample: Sequence[Record] = ()  # of the file that is being read; then its fields, and those that are used
    available: tuple[str, ...] = ()
    fields = Fields("plain", ())
    record: Any = None  # that of the latest row

    def rows(self) -> Iterator[Row]:
        rows = chain.from_iterable(map(self._rows_of, self.each_file()))
        if (first := next(rows, None)) is None:
            raise InputError(self.files.root, f"It is empty: it holds no {self.noun}.", "Choose another.")
        yield from chain([first], rows)

    def documents(self, decode: Decoder | None = None) -> Iterator[str]:
        """The rows' texts. Rows that hold only IDs need `decode`."""
        return (row.text if row.text or not row.ids else self._decoded(row, decode) for row in self.rows())

    def _decoded(self, row: Row, decode: Decoder | None) -> str:
        assert row.ids
        if decode is None:
            raise broken_row(row.file, row.line, "holds token IDs but no text", "Choose data with its text.")
        self.say("Its rows hold token IDs, which are decoded with the first tokenizer.")
        try:
            return decode(row.ids)
        except KeyError as error:
            problem = f"holds the ID {error.args[0]}, which the tokenizer does not have"
            raise broken_row(row.file, row.line, problem, "Put the tokenizer that made it first.") from None

    def _rows_of(self, records: Iterator[Record]) -> Iterator[Row]:
        name = str(self.path)
        if self.kind in ("text", CODE):
            if self.data.field not in (None, WHOLE_LINES):
                self.say("It is text, and has no fields (--field).")
            if self.kind == CODE and not self.data.documents:
                notes.note(f"{self.files.root.name}: A file of {CODE} is one document (--documents).")
            yield from (Row(name, line, text) for line, text in records)
            return
        sample = self.sample = list(islice(records, _SAMPLE))
        columns = naming.columns_of([record for _, record in sample])
        self.available = (*columns, *[WHOLE_LINES] * (self.kind == "CSV" and "column 2" in columns))
        # Otherwise the records are bare strings, chats or IDs.
        self.fields = self._choose_fields(columns) if columns else Fields("plain", ())
        self.needed |= {*naming.ID_FIELDS, *naming.CHAT_FIELDS, *self.fields.names}
        tops = {column.partition(".")[0] for column, values in columns.items() if any(values)}
        media = tuple(f"the field “{each}”" for each in naming.MEDIA_FIELDS if each in tops)
        for line, record in chain(sample, records):
            self.record = record
            for row in make_rows(name, line, record, self.fields):
                if self.table and not row.text and "total" in map(plain_name, record.values()):
                    self.say(f"Line {line} is left out: it is a total, with no {self.noun}.")
                    continue
                if row.chat and (unread := (*row.unread, *media)):
                    self.say(f"These are not read as text: {naming.listed(unread)}.")
                    row = replace(row, unread=unread)
                yield row

    def _choose_fields(self, columns: Columns) -> Fields:
        wanted, table, choices = self.data.field, self.table, naming.listed(self.available)
        chosen = [Fields("plain", (name,)) for name in (wanted or "", f"column {wanted}")]
        # ShareGPT's `chosen` is an object, which has become a column for each of its members.
        objects = [name.partition(".")[0] for name in columns if name.startswith(("chosen.", "rejected."))]
        found = (
            naming.named_fields(columns, chosen)
            if wanted
            else naming.named_fields([*columns, *objects], self.layouts)
        )
        fix = f"Choose one of {choices} ({self.flag}field)."
        if table and table.header == "possible" and table.has_header:
            cause = f"Which column holds the {self.noun}, and is line {table.line} a header?"
            raise Ambiguous(self.path, cause, f"{fix} If it is no header, say so ({self.flag}header no).")
        if wanted and not found:
            raise Ambiguous(self.path, f"It has no field “{wanted}”.", fix)
        # Alone in its row, a name such as "token" may be the first of the terms.
        is_sure = found and (wanted or len(columns) > 1 or plain_name(found.names[0]) in ("text", "term"))
        if table and self.data.header is None and (table.is_guess or not (is_sure and table.has_header)):
            self.say(
                f"Line {table.line} is {_FIRST_LINE.get(table.header, 'taken as the header')} (--header)."
            )
        if found:
            is_chat = any(
                isinstance(value, list) for name in found.names for value in columns.get(name, [])[:1]
            )
            read = {*found.names, *naming.CHAT_FIELDS * is_chat}
            rest = [name for name in naming.text_columns(columns) if name.partition(".")[0] not in read]
            rest += ["history"] * bool(found.shape == "Alpaca" and any(columns.get("history", ())))
            if found.shape != "plain" and rest:
                how = "part of the text" if found.shape == "Alpaca" else "read"
                self.say(f"These fields are not {how}: {naming.listed(rest)}.")
            return found
        candidates = self._candidates(columns)
        if len(candidates) != 1:
            how_many = "Several" if candidates else "None"
            raise Ambiguous(self.path, f"{how_many} of its fields could hold the {self.noun}.", fix)
        if len(columns) > 1:
            self.say(f"“{candidates[0]}” is read as the {self.noun} (--field).")
        return Fields("plain", (candidates[0],))

    def _candidates(self, columns: Columns) -> list[str]:
        filled = [name for name, values in columns.items() if values]
        return filled if self.table and len(filled) == 1 else naming.text_columns(columns)


def decoder_of(tokenizer: Tokenizer) -> Decoder:
    """Unlike `Tokenizer.decode`, it raises KeyError for an ID beyond the vocabulary."""

    def decode(ids: Sequence[int]) -> str:
        if min(ids) < 0 or max(ids) >= tokenizer.size:
            raise KeyError(min(ids) if min(ids) < 0 else max(ids))
        return tokenizer.decode(ids)

    return decode


def read_documents(data: DataSource, decode: Decoder | None = None) -> Iterator[str]:
    """Every row's text. Rows that hold only IDs are given to `decode`, and are an error without it."""
    return DataReader(data).documents(decode)
