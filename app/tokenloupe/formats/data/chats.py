"""Conversations in TRL's, OpenAI's and ShareGPT's shapes."""

import ast
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tokenloupe.core.chat import REASONING_FIELDS, Chat, Message, content_text, text_key
from tokenloupe.core.errors import InputError
from tokenloupe.formats.data.values import Broken, as_text, from_cell

USUAL_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "chatgpt": "assistant",
    "bot": "assistant",
    "observation": "tool",
}
_KNOWN_KEYS = frozenset(
    {"role", "content", "tool_calls", "function_call", "name", "tool_call_id", "id", *REASONING_FIELDS}
)


def parse_chat(text: str, subject: object = "The conversation") -> Chat:
    """A list of messages in JSON, or an object as a row of training data holds it, with its `tools`."""
    fix = 'Write it as [{"role": "user", "content": "Hello"}], or as an object with "messages" and "tools".'
    try:
        record = json.loads(json_text(text))
        if not isinstance(record, dict):
            record = {"messages": record}
        names = (
            ("messages",),
            ("conversations",),
            ("prompt", "completion"),
            ("prompt", "chosen"),
            ("chosen",),
            ("prompt",),
        )
        lists = next((each for each in names if all(isinstance(record.get(name), list) for name in each)), ())
        if not (turns := [turn for name in lists for turn in record[name]]):
            raise Broken("holds no messages")
        return chat_parts(turns, record)["chat"]
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(subject, f"It is not valid JSON ({error}).", fix) from None
    except Broken as problem:
        raise InputError(subject, f"It {problem}.", fix) from None


def json_text(text: str) -> str:
    """What Python printed, with its single quotes, as JSON. Any other text stays as it is."""
    with suppress(ValueError):
        json.loads(text)
        return text
    with suppress(ValueError, TypeError, SyntaxError, MemoryError):
        return json.dumps(ast.literal_eval(text.strip()))
    return text


def chat_parts(turns: Sequence[Any], record: Mapping[str, Any], answers: int | None = None) -> dict[str, Any]:
    """The fields of a `Row`. `answers` says that so many of the last turns are a completion."""
    written = tuple(map(_message, turns))
    messages = tuple(map(_with_usual_role, written))
    system, tools = record.get("system"), from_cell(record.get("tools") or None) or None
    arguments = from_cell(record.get("chat_template_kwargs") or {}, "{")
    if not isinstance(tools, list | None) or not all(isinstance(tool, dict) for tool in tools or ()):
        raise Broken("has something other than a list of objects as “tools”")
    if not isinstance(arguments, dict):
        raise Broken("has something other than an object as “chat_template_kwargs”")
    if isinstance(system, str) and system and all(message["role"] != "system" for message in messages):
        messages = ({"role": "system", "content": system}, *messages)
    is_sharegpt = any("from" in turn for turn in turns)
    wrapped = tools
    if is_sharegpt and tools:  # it lists the bare functions
        wrapped = [tool if "function" in tool else {"type": "function", "function": tool} for tool in tools]
    chat, as_written = Chat(messages, wrapped, arguments), Chat(written, tools, arguments)
    return {
        "text": "\n".join(map(content_text, messages)),
        "chat": chat,
        "as_written": None if chat == as_written else as_written,
        "prompt_messages": None if answers is None else len(messages) - answers,
        "dialect": "ShareGPT" if is_sharegpt else "",
        "unread": tuple(dict.fromkeys(each for message in written for each in _unread(message))),
    }


def _message(turn: Any) -> Message:
    if not isinstance(turn, dict):
        raise Broken("has a message without a role")
    renamed = {"from": "role", "value": "content"}
    # Parquet gives every message every key, and transformers drops the empty ones again.
    message: dict[Any, Any] = {
        renamed.get(key, key): value for key, value in turn.items() if value is not None
    }
    if not isinstance(message.get("role"), str):
        raise Broken("has a message without a role")
    content = message.get("content")
    has_other_parts = any(message.get(key) for key in ("tool_calls", "function_call", *REASONING_FIELDS))
    if not isinstance(content, list | dict) and not (content is None and has_other_parts):
        message["content"] = as_text(content, "a message's content")
    return message


def _with_usual_role(message: Message) -> Message:
    role = message["role"]
    if role == "function_call":  # ShareGPT's turn that holds a call, or several, as JSON
        called = from_cell(message.get("content"), ("[", "{"))
        if isinstance(called, list | dict):
            functions = called if isinstance(called, list) else [called]
            calls = [{"type": "function", "function": function} for function in functions]
            return {"role": "assistant", "content": "", "tool_calls": calls}
    return {**message, "role": USUAL_ROLES[role]} if role in USUAL_ROLES else message


def _unread(message: Message) -> Iterator[str]:
    yield from (f"the key “{key}” of messages" for key in message if key not in _KNOWN_KEYS)
    for part in message["content"] if isinstance(message.get("content"), list) else ():
        if not isinstance(part, str) and not text_key(part):
            yield f"“{part.get('type', 'unnamed') if isinstance(part, dict) else part}” parts"
