"""Finding the fields that hold a row's text."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from tokenloupe.core.display import shorten

Shape = Literal["plain", "chat", "preference", "prompt and completion", "Alpaca", "pre-tokenized"]
Columns = dict[str, list[Any]]


class Fields(NamedTuple):
    shape: Shape
    names: tuple[str, ...]


LAYOUTS = (
    Fields("plain", ("text",)),
    Fields("preference", ("conversations", "chosen", "rejected")),
    Fields("preference", ("conversation", "chosen", "rejected")),
    Fields("preference", ("prompt", "chosen", "rejected")),
    Fields("preference", ("instruction", "input", "chosen", "rejected")),
    Fields("preference", ("instruction", "chosen", "rejected")),
    Fields("preference", ("question", "chosen", "rejected")),
    Fields("preference", ("messages", "chosen", "rejected")),
    Fields("preference", ("chosen", "rejected")),
    Fields("chat", ("messages",)),
    Fields("chat", ("conversations",)),
    Fields("chat", ("conversation",)),
    Fields("prompt and completion", ("prompt", "completion")),
    Fields("Alpaca", ("instruction", "input", "output")),
    Fields("Alpaca", ("instruction", "context", "response")),
    Fields("Alpaca", ("instruction", "output")),
    Fields("Alpaca", ("instruction", "response")),
    Fields("prompt and completion", ("prompt", "response")),
    Fields("prompt and completion", ("prompt", "chosen")),
    Fields("pre-tokenized", ("input_ids",)),
)
LAYOUT_NAMES = frozenset(
    {"text", "messages", "conversations", "prompt", "chosen", "instruction", "input_ids"}
)
# Read beside a layout's own fields, where a row has them.
CHAT_FIELDS = ("system", "tools", "chat_template_kwargs", "history")
ID_FIELDS = ("input_ids", "labels", "attention_mask", "completion_mask", "assistant_masks")
MEDIA_FIELDS = ("image", "images", "audio", "audios", "video", "videos")
WHOLE_LINES = "whole-line"  # a field of every table: its lines, separators and all
BOOKKEEPING = re.compile(r"(.*_)?(id|uuid|url|label|lang|language|split|date|timestamp)")
_CODE = re.compile(r"[-+.,:/\d\s%TZ]*\d[-+.,:/\d\s%TZ]*|(?=.*\d)[!-~]+|true|false|n/?a|nan", re.ASCII | re.I)


def plain_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def is_code(value: str) -> bool:
    """A number, date or identifier rather than language."""
    return len(value) < 80 and bool(_CODE.fullmatch(value))


def lookup(record: Mapping[str, Any], name: str) -> Any:
    """A field's value, whatever its case; a dotted name reaches into objects. KeyError if it is absent."""
    if name in record:
        return record[name]
    for key, value in record.items():
        if plain_name(key) == plain_name(name):
            return value
        if isinstance(value, dict) and name.startswith(key + "."):
            return lookup(value, name[len(key) + 1 :])
    raise KeyError(name)


def columns_of(sample: Sequence[Any]) -> dict[str, list[Any]]:
    """The values that each field has in the first records."""
    columns: dict[str, list[Any]] = {}
    for record in sample:
        for name, value in _flatten(record) if isinstance(record, dict) else ():
            columns.setdefault(name, []).extend([] if value is None or value == "" else [value])
    return columns


def _flatten(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < 4:
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def text_columns(columns: Mapping[str, list[Any]]) -> list[str]:
    """The fields that hold language, as opposed to numbers, identifiers and labels."""
    strings = {name: values for name, values in columns.items() if values and _holds_text(values)}
    unnamed = [name for name in strings if not BOOKKEEPING.fullmatch(plain_name(name))]
    return [name for name in unnamed if not _are_labels(strings[name])] or unnamed


def _holds_text(values: list[Any]) -> bool:
    if all(isinstance(value, list) and value and isinstance(value[0], dict) for value in values):
        return bool({"role", "from"} & values[0][0].keys())
    return sum(isinstance(value, str) and not is_code(value) for value in values) >= len(values) / 2


def _are_labels(values: list[Any]) -> bool:
    words = all(isinstance(value, str) and len(value) < 20 and " " not in value for value in values)
    return words and len(set(values)) <= len(values) / 2


def named_fields(columns: Collection[str], layouts: Sequence[Fields]) -> Fields | None:
    """The first layout whose fields are all there, in any letter case."""
    spelt = {plain_name(name): name for name in reversed(list(columns))} | {name: name for name in columns}
    for shape, names in layouts:
        found = [spelt.get(name) or spelt.get(plain_name(name)) for name in names]
        if all(found):
            return Fields(shape, tuple(map(str, found)))
    return None


def listed(names: Collection[str]) -> str:
    return ", ".join(shorten(name, 40) for name in list(names)[:20]) or "none"
