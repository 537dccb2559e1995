"""A field's value as text or as a list, or what is wrong with it."""

import json
from contextlib import suppress
from typing import Any


class Broken(Exception):
    """What is wrong with a row, to follow its line number."""


def as_text(value: Any, name: str) -> str:
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    if isinstance(value, str) or (type(value) in (int, float) and value == value):
        return str(value)
    kind = "null" if value is None or value != value else "something other than text"
    raise Broken(f"has {kind} as {name}")


def from_cell(value: Any, starts: str | tuple[str, ...] = "[") -> Any:
    """A table holds a list as its JSON."""
    if isinstance(value, str) and value.lstrip().startswith(starts):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise Broken("holds a list that is not valid JSON") from None
    return value


def as_integers(value: Any, name: str) -> tuple[int, ...]:
    if not isinstance(value, list) or not all(type(item) is int and abs(item) < 2**31 for item in value):
        raise Broken(f"has something other than a list of token IDs as {name}")
    return tuple(value)
