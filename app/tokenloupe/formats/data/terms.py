"""Lists of terms: a line each, a column of a table, or the lists, groups or keys of a JSON file."""

import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.fields import Columns, Fields, is_code, listed, lookup, plain_name
from tokenloupe.formats.data.files import CODE
from tokenloupe.formats.data.json_records import lists_in
from tokenloupe.formats.data.reader import DataReader
from tokenloupe.formats.data.rows import DataSource

MAX_TERMS = 1_000_000
_NAMES = ("term", "terms", "token", "tokens", "word", "words", "phrase", "keyword", "keywords", "text")


class TermReader(DataReader):
    noun = "terms"
    flag = "--terms-"
    layouts = tuple(Fields("plain", (name,)) for name in _NAMES)
    usual_names = _NAMES

    def __init__(self, data: DataSource) -> None:
        super().__init__(replace(data, documents="line"))
        if self.files.root.is_dir():
            raise InputError(data.path, "It is a folder, not a list.", "Choose a file with a term per line.")

    def _candidates(self, columns: Columns) -> list[str]:
        filled = [name for name, values in columns.items() if values]
        lettered = [name for name in filled if any(map(str.isalpha, "".join(map(str, columns[name]))))]
        # Without a header, a comma after a number may be part of the term: 1,2-dichloroethane.
        may_be_cut = self.kind == "CSV" and "column 1" in filled and "column 1" not in lettered
        is_cut = may_be_cut and any(is_code(str(value)[:1]) for name in lettered for value in columns[name])
        return filled if len(filled) == 1 or is_cut else lettered

    def unwrap(self, members: dict[str, Any]) -> Iterable[Any]:
        names = [name for name in members if plain_name(name) in {plain_name(self.data.field or ""), *_NAMES}]
        if ".jsonl" in self.path.name.lower() and any(isinstance(members[name], str) for name in names):
            return [members]
        groups = {key: _terms_in(value) for key, value in members.items() if _is_group(value, key in names)}
        if not groups:
            self.say("The object's keys are read as the terms.")
            return _terms_in(members)
        self.splits = (*groups, "keys")
        if self.data.split == "keys" and "keys" not in groups:
            return list(members)
        if (named := groups.keys() & names) or self.data.split:
            return self.choose_split(groups, "list", min(named, default=""))
        self.say(f"The terms are read from its lists: {listed(groups)} (--split).")
        return [term for terms in groups.values() for term in terms]


def _is_group(value: Any, is_named: bool = False) -> bool:
    if isinstance(value, dict):
        return is_named or bool(lists_in({"": value})) or any(map(_is_group, value.values()))
    return isinstance(value, list) and any(isinstance(item, str | dict) for item in value)


def _terms_in(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    groups = [_terms_in(inner) for inner in value.values() if _is_group(inner)]
    return [term for terms in groups for term in terms] or lists_in({"": value}).get("") or list(value)


def read_terms(path: str | os.PathLike[str]) -> list[str]:
    """The terms in order. Duplicates and blanks are kept for the caller to report.

    Spaces round a term are removed, except in JSON, where they can only be meant.
    """
    reader = TermReader(DataSource.of(path))
    rows = list(islice(reader.rows(), MAX_TERMS + 1))
    if len(rows) > MAX_TERMS:
        raise InputError(reader.data.path, f"It holds more than {MAX_TERMS:,} terms.", "Use a shorter list.")
    if not (filled := {row.line: row.text.strip() for row in rows if row.text.strip()}):
        raise InputError(reader.data.path, "It is empty: it holds no terms.", "Write a term on each line.")
    if reader.kind in ("text", CODE):
        return [filled.get(line, "") for line in range(min(filled), max(filled) + 1)]
    if any(
        isinstance(lookup(row, name), list) for _, row in reader.sample[:1] for name in reader.fields.names
    ):
        return [term for row in rows for term in row.text.split("\n")]  # each row is a group
    return [row.text if reader.kind == "JSON" else row.text.strip() for row in rows]
