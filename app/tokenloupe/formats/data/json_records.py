"""JSON Lines and JSON, a record at a time. The content, not the suffix, tells which of the two it is."""

import json
import re
from collections.abc import Iterator
from typing import Any

import orjson

from tokenloupe.formats.data.rows import Record, broken_row
from tokenloupe.formats.data.stream import TextStream, check_row_size

_WRAPPERS = {"data", "rows", "records", "items", "examples", "instances", "documents", "train", "terms"}
_ROW_KEYS = {"messages", "conversations", "conversation", "input_ids", "prompt"}
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_MEND = "Mend that row; if the file was cut short, get it again."
_decode = json.JSONDecoder(strict=False).raw_decode


def json_records(stream: TextStream) -> Iterator[Record]:
    first, *rest = re.split(r"[\r\n]\s*", stream.head.strip(), maxsplit=3)
    # The first line may be the broken one. In one JSON value, whole objects never follow without a comma.
    is_lines = rest and (is_json(first) or all(line[0] == "{" and is_json(line) for line in rest[:2]))
    return _line_records(stream) if is_lines else _Scanner(stream).records()


def is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _line_records(stream: TextStream) -> Iterator[Record]:
    for number, line in stream.lines():
        try:
            yield number, orjson.loads(line)
        except orjson.JSONDecodeError:
            # Python's own writer allows NaN, and joined files keep their BOMs; orjson takes neither.
            if line := line.lstrip("\ufeff").strip():
                try:
                    yield number, json.loads(line, strict=False)
                except (ValueError, RecursionError) as error:
                    raise broken_row(stream.path, number, _invalid(error), _MEND) from None


def _invalid(error: Exception) -> str:
    detail = getattr(error, "msg", "a value is too deep or too long").removesuffix(" at")
    return f"is not valid JSON ({detail[0].lower()}{detail[1:].removesuffix(' starting')})"


class _Scanner:
    """Walks the outer array or object itself, and leaves each record to the JSON decoder."""

    def __init__(self, stream: TextStream) -> None:
        self._path, self._pieces = stream.path, stream.pieces()
        self._text, self._at, self._line = "", 0, 1

    def records(self) -> Iterator[Record]:
        if self._peek() == "[":
            yield from self._elements()
        elif self._peek() == "{":
            yield from self._outer_object()
        while self._peek():
            yield self._line, self._value()

    def _elements(self) -> Iterator[Record]:
        self._take("[")
        while self._peek() != "]":
            yield self._line, self._value()
            if self._peek() != "]":
                self._take(",")
        self._take("]")

    def _outer_object(self) -> Iterator[Record]:
        members: dict[str, Any] = {}
        line, wrapped = self._line, False
        self._take("{")
        while self._peek() != "}":
            key = str(self._value())
            self._take(":")
            is_row = isinstance(members.get("text"), str)
            if self._peek() == "[" and key.lower() in _WRAPPERS and not is_row:
                wrapped = True
                yield from self._elements()
            else:
                members[key] = self._value()
            if self._peek() != "}":
                self._take(",")
        self._take("}")
        if not wrapped:
            yield from ((line, record) for record in ([members] if self._peek() else _unwrap(members)))

    def _peek(self) -> str:
        """The next character that is not a space; empty at the end."""
        while True:
            self._advance(_SPACE.match(self._text, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _take(self, char: str) -> None:
        if (found := self._peek()) != char:
            detail = f"expecting '{char}'" if found else "the file ends too soon"
            raise broken_row(self._path, self._line, f"is not valid JSON ({detail})", _MEND)
        self._at += 1

    def _value(self) -> Any:
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except (ValueError, RecursionError) as error:
                at = getattr(error, "pos", self._at)
                may_be_cut = at > len(self._text) - 16 or "Unterminated" in str(error)
                if may_be_cut and self._read_more():
                    continue
                line = self._line + self._text.count("\n", self._at, min(at, len(self._text.rstrip())))
                raise broken_row(self._path, line, _invalid(error), _MEND) from None
            if end < len(self._text) - 16 or not self._read_more():  # a number may go on in the next piece
                self._advance(end)
                return value

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Double what is held, so that a long record is decoded only a few times."""
        held, more = len(self._text) - self._at, ""
        check_row_size(self._path, self._line, held)
        for piece in self._pieces:
            more += piece
            if len(more) > held:
                break
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)


def _unwrap(members: dict[str, Any]) -> list[Any]:
    """The records of a file that is one object: itself, its columns, or its one list."""
    if _ROW_KEYS & {key.lower() for key in members} or isinstance(members.get("text"), str):
        return [members]
    # pandas writes a column as an object keyed by row number.
    columns = {
        key: list(value.values()) if isinstance(value, dict) else value
        for key, value in members.items()
        if isinstance(value, list) or (isinstance(value, dict) and value and all(map(str.isdecimal, value)))
    }
    lists = list(columns.values())
    if len(lists) == 1 and lists[0] and isinstance(lists[0][0], dict):
        return lists[0]
    if lists and len(lists) == len(members) and len(set(map(len, lists))) == 1:
        return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
    return [members]
