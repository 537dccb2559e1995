"""One file's records, whatever its format, and the choices that it leaves to the user."""

import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.binary_tables import arrow_records, read_sheets
from tokenloupe.formats.data.fields import WHOLE_LINES, listed, plain_name
from tokenloupe.formats.data.files import CODE, declared_kind
from tokenloupe.formats.data.json_records import json_records
from tokenloupe.formats.data.rows import DataSource, Record, Say
from tokenloupe.formats.data.separated import separated_rows
from tokenloupe.formats.data.stream import TextStream, decompressor
from tokenloupe.formats.data.tables import Cells, Table
from tokenloupe.formats.identify import reject_impostor, reject_other_kind

_MAGIC = {rb"PAR1\x15": "Parquet", rb"ARROW1\0\0": "Arrow", rb"(?s)PK\x03\x04.*xl/": "workbook"}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^"\n]*"\s*[,\]]')


class OpenFile:
    """`known` are the names that mark a table's header."""

    def __init__(
        self,
        path: Path,
        file: io.BufferedReader,
        data: DataSource,
        known: Collection[str],
        is_code: bool,
        say: Say,
    ) -> None:
        self.path = path
        self.say = say
        self.table: Table | None = None
        self.splits: tuple[str, ...] = ()
        self._file = file
        self._data = data
        self._known = known
        start = file.peek(8)
        declared = CODE if is_code else declared_kind(path)
        self.kind = next((kind for magic, kind in _MAGIC.items() if re.match(magic, start)), declared or "")
        reject_impostor(path, is_prose=self.kind in ("", "text", CODE))
        if self.kind not in ("Parquet", "Arrow", "workbook"):
            if not decompressor(start):
                reject_other_kind(path, "data", "Choose text, JSONL, JSON, CSV, TSV, xlsx or Parquet.")
            self._text = TextStream(path, file, data.encoding, say)
            self.kind = self._text_kind()

    def _text_kind(self) -> str:
        if self._data.field == WHOLE_LINES:
            return "text"
        may_be_json = self.kind != CODE and (self.kind != "text" or self._data.field)
        if may_be_json and _JSON_START.match(self._text.head):
            return "JSON"
        first = re.split(r"[\r\n]", self._text.head.lstrip(), maxsplit=1)[0]
        names = {plain_name(cell).strip('"') for cell in re.split("[,;\t]", first)} - {""}
        is_header = len(names) > 1 and all(map(str.isidentifier, names)) and not names.isdisjoint(self._known)
        return self.kind or ("CSV" if is_header or (self._data.field and not self.path.suffix) else "text")

    def records(self, unwrap: Callable[["OpenFile", dict[str, Any]], Iterable[Any]]) -> Iterator[Record]:
        """`unwrap` finds the records of a JSON file that is one object."""
        if self.kind in ("Parquet", "Arrow"):
            return arrow_records(self.path, self._file, self.kind)
        if self.kind == "JSON":
            return json_records(self._text, lambda members: unwrap(self, members))
        if self.kind in ("text", CODE):
            return self._text.documents(self._data.documents or ("file" if self.kind == CODE else "line"))
        rows: Iterator[Cells]
        if self.kind == "workbook":
            sheet = self.choose_split(read_sheets(self.path, self._file), "sheet")
            rows = ((line, cells) for line, cells in enumerate(sheet, 1) if any(map(str.strip, cells)))
        else:
            rows = separated_rows(self._text, "\t" if self.kind == "TSV" else ",", self._known)
        self.table = Table(self.path, rows, self._known, self._data.header, self.say)
        return self.table.records()

    def choose_split(self, splits: Mapping[str, list[Any]], noun: str, usual: str = "train") -> list[Any]:
        """The one that the user named, else the `usual` one, else the one with most in it."""
        self.splits = tuple(splits)
        wanted = self._data.split
        name = next((name for name in splits if plain_name(name) == plain_name(wanted or usual)), None)
        if wanted and not name:
            raise InputError(self.path, f"It has no {noun} “{wanted}”.", f"Choose one of {listed(splits)}.")
        name = name or max(splits, key=lambda name: len(str(splits[name][:1000])), default="")
        if others := [other for other in splits if other != name]:
            self.say(f"The {noun} “{name}” is read, and not {listed(others)} (--split).")
        return splits.get(name, [])
