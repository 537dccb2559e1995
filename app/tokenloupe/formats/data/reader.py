"""Streaming the rows of a file or folder. What had to be assumed goes to `core.notes`."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tokenloupe.core import notes
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import fields as naming
from tokenloupe.formats.data.fields import LAYOUT_NAMES, WHOLE_LINES, Fields, named_fields, plain_name
from tokenloupe.formats.data.files import CODE, DataFiles
from tokenloupe.formats.data.json_records import lists_in
from tokenloupe.formats.data.opened import OpenFile
from tokenloupe.formats.data.rows import DOCUMENTS, Ambiguous, DataSource, Row, broken_row
from tokenloupe.formats.data.shapes import make_row

Decoder = Callable[[Sequence[int]], str]
Columns = dict[str, list[Any]]
_SAMPLE = 50
_FIRST_LINE = dict.fromkeys(["named", "likely"], "is taken as the header") | {
    "possible": "is read as a row, but may be a header",
    "none": "is read as a row, not as a header",
}
_FILES_NAMED = 3  # in a folder, for each thing that is noted


class DataReader:
    """One pass over a source. `file`, `available` and `fields` describe the file that is being read."""

    noun = "text"
    flag = "--"
    layouts = naming.LAYOUTS
    usual_names: Iterable[str] = ("sentence", "content", "body", "message", "document", "review", "comment")

    def __init__(self, data: DataSource) -> None:
        if data.documents not in (None, *DOCUMENTS):
            raise InputError(data.documents, "A document cannot be that.", f"Use {', '.join(DOCUMENTS)}.")
        self.data = data
        self.files = DataFiles(data.path)
        self.total_bytes = sum(path.stat().st_size for path in self.files.paths)
        self.file: OpenFile | None = None
        self.available: tuple[str, ...] = ()
        self.fields = Fields("plain", ())
        self._bytes_before = 0
        self._raw: io.BufferedReader | None = None
        self._said: Counter[str] = Counter()

    @property
    def bytes_read(self) -> int:
        return self._bytes_before + (self._raw.tell() if self._raw and not self._raw.closed else 0)

    def rows(self) -> Iterator[Row]:
        row = None
        known = {*LAYOUT_NAMES, *self.usual_names, plain_name(self.data.field or "text")}
        for path in self.files.paths:
            with blame(path, "It cannot be read", "Check its permissions."):
                self._raw = path.open("rb")
            with self._raw:
                say = partial(self._say, path, set())
                self.file = OpenFile(path, self._raw, self.data, known, self.files.is_code, say)
                for row in self._rows_of(self.file):
                    yield row
            self._bytes_before += path.stat().st_size
        if row is None:
            raise InputError(
                self.files.root, f"It is empty: it holds no {self.noun}.", "Choose another file."
            )

    def documents(self, decode: Decoder | None = None) -> Iterator[str]:
        """The rows' texts. Rows that hold only IDs need `decode`."""
        return (row.text if row.text or not row.ids else self._decoded(row, decode) for row in self.rows())

    def _say(self, path: Path, already: set[str], sentence: str) -> None:
        if sentence not in already:
            already.add(sentence)
            self._said[sentence] += 1
            who = (
                path.name if self._said[sentence] <= _FILES_NAMED else f"More files in {self.files.root.name}"
            )
            notes.note(f"{who}: {sentence.replace('(--', '(' + self.flag)}")

    def _decoded(self, row: Row, decode: Decoder | None) -> str:
        assert row.ids and self.file
        if decode is None:
            raise broken_row(row.file, row.line, "holds token IDs but no text", "Choose data with its text.")
        self.file.say("Its rows hold token IDs, which are decoded with the first tokenizer.")
        try:
            return decode(row.ids)
        except KeyError as error:
            problem = f"holds the ID {error.args[0]}, which the tokenizer does not have"
            raise broken_row(row.file, row.line, problem, "Put the tokenizer that made it first.") from None

    def _rows_of(self, file: OpenFile) -> Iterator[Row]:
        records, name = file.records(self._unwrap), str(file.path)
        if file.kind in ("text", CODE):
            if file.kind == CODE and not self.data.documents:
                notes.note(f"{self.files.root.name}: A file of {CODE} is one document (--documents).")
            yield from (Row(name, line, text) for line, text in records)
            return
        sample = list(islice(records, _SAMPLE))
        columns = naming.columns_of([record for _, record in sample])
        self.available = (*columns, *[WHOLE_LINES] * (file.kind == "CSV" and "column 2" in columns))
        # Otherwise the records are bare strings, chats or IDs.
        self.fields = self._choose_fields(file, columns) if columns else Fields("plain", ())
        for line, record in chain(sample, records):
            row = make_row(name, line, record, self.fields)
            if file.table and not row.text and "total" in map(plain_name, record.values()):
                file.say(f"Line {line} is left out: it is a total, with no {self.noun}.")
            else:
                yield row

    def _choose_fields(self, file: OpenFile, columns: Columns) -> Fields:
        wanted, table, choices = self.data.field, file.table, naming.listed(self.available)
        layouts = [("plain", (name,)) for name in (wanted, f"column {wanted}")] if wanted else self.layouts
        found = named_fields(columns, *layouts)  # type: ignore[arg-type]
        fix = f"Choose one of {choices} ({self.flag}field)."
        if table and table.header == "possible" and table.has_header:
            cause = f"Which column holds the {self.noun}, and is line {table.line} a header?"
            raise Ambiguous(file.path, cause, f"{fix} If it is no header, say so ({self.flag}header no).")
        if wanted and not found:
            raise Ambiguous(file.path, f"It has no field “{wanted}”.", fix)
        if table and self.data.header is None and not (found and table.has_header):
            file.say(f"Line {table.line} {_FIRST_LINE[table.header]} (--header).")
        if found:
            return found
        candidates = self._candidates(file, columns)
        if len(candidates) != 1:
            how_many = (
                "Several of its fields could hold" if candidates else "None of its fields seems to hold"
            )
            raise Ambiguous(file.path, f"{how_many} the {self.noun}.", fix)
        if len(columns) > 1:
            file.say(f"“{candidates[0]}” is read as the {self.noun} (--field).")
        return Fields("plain", (candidates[0],))

    def _candidates(self, file: OpenFile, columns: Columns) -> list[str]:
        filled = [name for name, values in columns.items() if values]
        return filled if file.table and len(filled) == 1 else naming.text_columns(columns)

    def _unwrap(self, file: OpenFile, members: dict[str, Any]) -> Iterable[Any]:
        """A JSON object is one row, columns of rows, or holds a list of rows for each split."""
        lists, keys = lists_in(members), set(map(plain_name, members))
        if not lists or isinstance(members.get("text"), str) or keys & (LAYOUT_NAMES - {"text"}):
            return [members]
        has_rows = "train" in keys or any(isinstance(values[0], dict) for values in lists.values())
        if has_rows or self.data.split or len(lists) < len(members) or len(set(map(len, lists.values()))) > 1:
            return file.choose_split(lists, "split")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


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
