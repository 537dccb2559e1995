"""The records of each file, whatever its format. What had to be assumed goes to `core.notes`."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tokenloupe.core import notes
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.data.batches import batch_records
from tokenloupe.formats.data.binary_tables import arrow_records, read_sheets
from tokenloupe.formats.data.fields import LAYOUT_NAMES, WHOLE_LINES, listed, plain_name
from tokenloupe.formats.data.files import CODE, DataFiles, declared_kind
from tokenloupe.formats.data.json_records import json_records, lists_in
from tokenloupe.formats.data.rows import DataSource, Record
from tokenloupe.formats.data.separated import separated_rows
from tokenloupe.formats.data.stream import TextStream, decompressor
from tokenloupe.formats.data.tables import TableReader
from tokenloupe.formats.identify import reject_impostor, reject_other_kind

_MAGIC = {rb"PAR1\x15": "Parquet", rb"ARROW1\0\0": "Arrow", rb"(?s)PK\x03\x04.*xl/": "workbook"}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*"[^"\n]*"\s*[,\]]')
_FILES_NAMED = 3  # in a folder, for each thing that is noted


class RecordReader:
    """One pass over a source. `path`, `kind`, `table` and `splits` describe the file that is being read."""

    flag = "--"
    usual_names: Iterable[str] = ("sentence", "content", "body", "message", "document", "review", "comment")

    def __init__(self, data: DataSource) -> None:
        self.data = data
        self.files = DataFiles(data.path, data.split)
        self.total_bytes = sum(path.stat().st_size for path in self.files.paths)
        self.path = self.files.root
        self.kind = ""
        self.table: TableReader | None = None
        self.splits = tuple(self.files.splits)
        self.needed: set[str] = set()  # once it is filled, other columns of Parquet are not converted
        self._known = {*LAYOUT_NAMES, *self.usual_names}
        self._bytes_before = 0
        self._file: io.BufferedReader | None = None
        self._said: defaultdict[str, dict[Path, None]] = defaultdict(dict)

    @property
    def bytes_read(self) -> int:
        return self._bytes_before + (self._file.tell() if self._file and not self._file.closed else 0)

    def say(self, sentence: str) -> None:
        (paths := self._said[sentence]).setdefault(self.path)
        who = self.path.name if len(paths) <= _FILES_NAMED else f"More files in {self.files.root.name}"
        notes.note(f"{who}: {sentence.replace('(--', '(' + self.flag)}")

    def each_file(self) -> Iterator[Iterator[Record]]:
        for path in self.files.paths:
            self.path = path
            with blame(self.path, "It cannot be read", "Check its permissions."):
                self._file = self.path.open("rb")
            with self._file:
                self.table = None
                self.needed.clear()
                yield self._records(self._file)
            self._bytes_before += self.path.stat().st_size
        if self.data.split and not self.splits and not self.files.root.is_dir():
            self.say("It has no splits, so all of it is read (--split).")

    def _records(self, file: io.BufferedReader) -> Iterator[Record]:
        path, start, wanted = self.path, file.peek(8), plain_name(self.data.field or "text")
        declared = CODE if self.files.is_code else declared_kind(path) or ""
        self.kind = next((kind for magic, kind in _MAGIC.items() if re.match(magic, start)), declared)
        reject_impostor(path, is_prose=self.kind in ("", "text", CODE))
        if self.kind in ("Parquet", "Arrow"):
            return arrow_records(path, file, self.kind, self.needed)
        if self.kind == "batch":
            return batch_records(path)
        if self.kind == "workbook":
            sheet = self.choose_split(read_sheets(path, file), "sheet")
            rows = iter([(line, cells) for line, cells in enumerate(sheet, 1) if any(map(str.strip, cells))])
        else:
            if not decompressor(start):
                reject_other_kind(path, "data", "Choose text, JSONL, JSON, CSV, TSV, xlsx or Parquet.")
            text = TextStream(path, file, self.data.encoding, self.say)
            self.kind = self._kind_of(text.head)
            if self.kind == "JSON":
                return json_records(text, self.unwrap)
            if self.kind in ("text", CODE):
                return text.documents(self.data.documents or ("file" if self.kind == CODE else "line"))
            rows = separated_rows(text, "\t" if self.kind == "TSV" else ",", {*self._known, wanted})
        self.table = TableReader(path, rows, self._known, self.data, self.say)
        return self.table.records()

    def _kind_of(self, head: str) -> str:
        field = self.data.field
        if field == WHOLE_LINES:
            return "text"
        if self.kind != CODE and (self.kind != "text" or field) and _JSON_START.match(head):
            return "JSON"
        first = re.split(r"[\r\n]", head.lstrip(), maxsplit=1)[0]
        names = {plain_name(cell).strip('"') for cell in re.split("[,;\t]", first)} - {""}
        is_header = (
            len(names) > 1
            and all(map(str.isidentifier, names))
            and names & {*self._known, plain_name(field or "text")}
        )
        return self.kind or ("CSV" if is_header or (field and not self.path.suffix) else "text")

    def unwrap(self, members: dict[str, Any]) -> Iterable[Any]:
        """A file that is one JSON object is a row, or columns, or holds a list of rows for each split."""
        lists, keys = lists_in(members), set(map(plain_name, members))
        is_row = isinstance(members.get(self.data.field or "text"), str) and not keys & {"data", "train"}
        if is_row or not lists or keys & (LAYOUT_NAMES - {"text"}):
            return lists_in({"": members}).get("", [members])
        if {"columns", "data"} <= lists.keys() and isinstance(lists["data"][0], list):  # from pandas
            return [dict(zip(map(str, lists["columns"]), row, strict=False)) for row in lists["data"]]
        has_rows = "train" in keys or any(isinstance(values[0], dict) for values in lists.values())
        if not has_rows and len(lists) < len(members) and ".jsonl" in self.path.name.lower():
            return [members]
        if has_rows or self.data.split or len(lists) < len(members) or len(set(map(len, lists.values()))) > 1:
            return self.choose_split(lists, "split")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]

    def choose_split(self, splits: Mapping[str, list[Any]], noun: str, usual: str = "train") -> list[Any]:
        """The one that the user named, else the `usual` one, else the one with most in it."""
        self.splits = tuple(splits)
        wanted = self.data.split
        name = next((name for name in splits if plain_name(name) == plain_name(wanted or usual)), None)
        if wanted and not name:
            raise InputError(self.path, f"It has no {noun} “{wanted}”.", f"Choose one of {listed(splits)}.")
        name = name or max(splits, key=lambda name: len(str(splits[name][:1000])), default="")
        if others := [other for other in splits if other != name]:
            self.say(f"The {noun} “{name}” is read, and not {listed(others)} (--split).")
        return splits.get(name, [])
