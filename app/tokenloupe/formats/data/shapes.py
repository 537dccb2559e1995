"""From a record to a row: plain, chat, prompt and completion, Alpaca or pre-tokenized."""

import json
import re
from contextlib import suppress
from typing import Any

from tokenloupe.formats.data.fields import Fields, lookup
from tokenloupe.formats.data.rows import Row, broken_row

_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bot": "assistant"}
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Broken(Exception):
    """What is wrong with a row, to follow its line number."""


def make_row(file: str, line: int, record: Any, fields: Fields) -> Row:
    try:
        parts = _parts(record, fields)
        if not parts["text"].isascii() and _SURROGATE.search(parts["text"]):
            raise _Broken("holds half of a surrogate pair, which is not a character")
    except KeyError as missing:
        raise broken_row(file, line, f"has no field “{missing.args[0]}”") from None
    except _Broken as problem:
        raise broken_row(file, line, str(problem)) from None
    return Row(file, line, **parts)


def _parts(record: Any, fields: Fields) -> dict[str, Any]:
    if not fields.names:
        return _single("" if record is None else record, "its value")
    if not isinstance(record, dict):
        raise _Broken("is not an object like the other rows")
    if fields.shape == "Alpaca":
        first, *context, last = fields.names
        asked = [_string(record, first), *(_string(record, name, optional=True) for name in context)]
        parts = _pair("".join(f"{part}\n" for part in asked if part), _string(record, last))
    elif fields.shape == "prompt and completion":
        prompt, completion = (lookup(record, name) for name in fields.names)
        if isinstance(prompt, list) and isinstance(completion, list):
            parts = _chat([*prompt, *completion])
        else:
            parts = _pair(*(_string(record, name) for name in fields.names))
    else:
        value = lookup(record, fields.names[0])
        is_list = fields.shape != "plain" or fields.names[0] in ("messages", "conversations", "input_ids")
        parts = _single(_from_cell(value) if is_list else value, f"“{fields.names[0]}”")
    if "ids" not in parts and record.get("input_ids") is not None:
        parts["ids"] = _integers(_from_cell(record["input_ids"]), "“input_ids”")
    if "ids" in parts and isinstance(labels := _from_cell(record.get("labels")), list):
        parts["labels"] = _integers(labels, "“labels”")
    return parts


def _string(record: dict[str, Any], name: str, optional: bool = False) -> str:
    return _text((record.get(name) or "") if optional else lookup(record, name), f"“{name}”")


def _text(value: Any, name: str) -> str:
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
    if isinstance(value, str) or (type(value) in (int, float) and value == value):
        return str(value)
    kind = "null" if value is None or value != value else "something other than text"
    raise _Broken(f"has {kind} as {name}")


def _from_cell(value: Any) -> Any:
    """A table holds a list as its JSON."""
    if isinstance(value, str) and value.startswith("["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise _Broken("holds a list that is not valid JSON") from None
    return value


def _single(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, list):
        return {"text": _text(value, name)}
    if value and isinstance(value[0], dict):
        return _chat(value)
    if value and all(isinstance(item, str) for item in value):
        return {"text": "\n".join(value)}
    return {"text": "", "ids": _integers(value, name)} if value else {"text": ""}


def _pair(prompt: str, completion: str) -> dict[str, Any]:
    return {"text": prompt + completion, "prompt": prompt, "completion": completion}


def _integers(value: Any, name: str) -> tuple[int, ...]:
    if not isinstance(value, list) or not all(type(item) is int and abs(item) < 2**31 for item in value):
        raise _Broken(f"has something other than a list of token IDs as {name}")
    return tuple(value)


def _chat(turns: list[Any]) -> dict[str, Any]:
    messages = tuple(map(_message, turns))
    return {"text": "\n".join(message["content"] for message in messages), "messages": messages}


def _message(turn: Any) -> dict[str, Any]:
    if isinstance(turn, dict) and "role" not in turn and isinstance(turn.get("from"), str):
        turn = {"role": _SHAREGPT_ROLES.get(turn["from"], turn["from"]), "content": turn.get("value")}
    if not isinstance(turn, dict) or not isinstance(turn.get("role"), str):
        raise _Broken("has a message without a role")
    content = turn.get("content")
    if isinstance(content, list):  # parts, of which some may be images
        texts = [part.get("text") if isinstance(part, dict) else part for part in content]
        content = "".join(text for text in texts if isinstance(text, str))
    if content is None and (turn.get("tool_calls") or turn.get("function_call")):
        content = ""
    # Parquet gives every message every key; templates test for a key's presence.
    present = {key: value for key, value in turn.items() if value is not None}
    return present | {"content": _text(content, "a message's content")}
