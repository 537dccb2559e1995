"""Where a template puts each piece of a conversation, and which pieces it leaves out.

Searching the text for a message would find "user" in a header, and would miss what the template rewrites.
So the conversation is rendered once more with a mark at both ends of every piece.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal

from tokenloupe.conversation.render import render
from tokenloupe.conversation.sandbox import Span
from tokenloupe.core.alignment import shared_start
from tokenloupe.core.chat import REASONING_FIELDS, Chat, Message, content_text, text_key
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer

Kind = Literal["content", "reasoning", "tool call", "arguments", "tools"]
JsonPath = tuple[str | int, ...]  # keys and list places, from "messages" or "tools" on

# Letters and digits pass through JSON, escaping and changes of case.
_MARK = re.compile(r"Zq9x(\d+)([se])x9qZ", re.IGNORECASE)
_THINK_END = re.compile(r"</think(?:ing)?>")
# Templates test for blanks and tags at the ends of a text, so the marks go inside those.
_LEADING = re.compile(r"(?:\s|</?\w{1,30}>)*+")
_TRAILING = re.compile(r"(?:\s|>\w{1,30}/?<)*+")  # for the reversed text


@dataclass(frozen=True)
class Piece:
    kind: Kind
    path: JsonPath
    string: str  # at that path
    within: Span  # the piece in `string`, without blanks and tags at its ends
    is_rendered: bool = False
    span: Span | None = None  # None too if it is rendered, but where cannot be told

    @property
    def message(self) -> int:
        """Its place in the conversation; -1 for the tools."""
        return -1 if self.kind == "tools" else int(self.path[1])


def list_pieces(chat: Chat) -> list[Piece]:
    """In the order of `locate_pieces`."""
    marker = _Marker()
    marker.chat(chat)
    return marker.pieces


def has_reasoning(message: Message) -> bool:
    return any(map(message.get, REASONING_FIELDS)) or bool(_THINK_END.search(content_text(message)))


def without_edges(text: str, start: int, stop: int) -> Span:
    """A span without the blanks and tags at its ends, which one template keeps and another rewrites."""
    start += _matched(_LEADING, text[start:stop])
    return start, stop - _matched(_TRAILING, text[start:stop][::-1])


def locate_pieces(
    tokenizer: Tokenizer, chat: Chat, text: str, template: str | None = None
) -> list[Piece] | None:
    """The pieces of `chat` in its rendering `text`. None if the template refuses the marked conversation."""
    marker = _Marker()
    try:
        marked = render(tokenizer, marker.chat(chat), template=template).text
    except InputError:
        return None
    offsets: dict[int, dict[str, int]] = {}
    removed = 0
    for mark in _MARK.finditer(marked):
        offsets.setdefault(int(mark[1]), {}).setdefault(mark[2].lower(), mark.start() - removed)
        removed += len(mark[0])
    plain = _MARK.sub("", marked)
    # A template that looks inside a piece may write something else around a marked one.
    head = len(text) if plain == text else shared_start(plain, text)
    tail = len(plain) - shared_start(plain[head:][::-1], text[head:][::-1])

    def span(number: int) -> Span | None:
        ends, (before, after) = offsets[number].values(), marker.edges[number]
        if any(head < at < tail for at in ends):
            return None
        start, stop = (at if at <= head else at + len(text) - len(plain) for at in (min(ends), max(ends)))
        return start - len(before) * text.endswith(before, 0, start), stop + len(after) * text.startswith(
            after, stop
        )

    return [
        replace(piece, is_rendered=True, span=span(number)) if number in offsets else piece
        for number, piece in enumerate(marker.pieces)
    ]


class _Marker:
    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.edges: list[tuple[str, str]] = []  # the tags at the ends of each piece, outside its marks

    def chat(self, chat: Chat) -> Chat:
        tools = chat.tools and self._functions(chat.tools, "tools", ("tools",))
        messages = (self._message(message, ("messages", at)) for at, message in enumerate(chat.messages))
        return replace(chat, messages=tuple(messages), tools=tools)

    def _message(self, message: Message, path: JsonPath) -> Message:
        marked = dict(message)
        # The reasoning is one piece, under however many names the data repeats it.
        if names := [name for name in REASONING_FIELDS if isinstance(message.get(name), str)]:
            reasoning = self._text(message[names[0]], "reasoning", (*path, names[0]))
            marked |= {name: reasoning for name in names if message[name] == message[names[0]]}
        content, inside = message.get("content"), (*path, "content")
        if isinstance(content, list):
            marked["content"] = [self._part(part, (*inside, at)) for at, part in enumerate(content)]
        elif (
            isinstance(content, str)
            and message["role"] == "assistant"
            and (end := _THINK_END.search(content))
        ):
            thought = self._text(content, "reasoning", inside, (0, end.end()))
            marked["content"] = thought + self._text(content, "content", inside, (end.end(), len(content)))
        elif content is not None:
            marked["content"] = self._values(content, "content", inside)
        if isinstance(calls := message.get("tool_calls"), list):
            marked["tool_calls"] = self._functions(calls, "tool call", (*path, "tool_calls"))
        if call := message.get("function_call"):
            marked["function_call"] = self._function(call, "tool call", (*path, "function_call"))
        return marked

    def _part(self, part: Any, path: JsonPath) -> Any:
        if key := text_key(part):
            kind: Kind = "reasoning" if part.get("type") in REASONING_FIELDS else "content"
            return part | {key: self._text(part[key], kind, (*path, key))}
        return self._text(part, "content", path) if isinstance(part, str) else part

    def _functions(self, functions: list[Any], kind: Kind, path: JsonPath) -> list[Any]:
        return [self._function(function, kind, (*path, at)) for at, function in enumerate(functions)]

    def _function(self, function: Any, kind: Kind, path: JsonPath) -> Any:
        """A tool or a call of one, with or without the `{"type": "function", "function": …}` around it."""
        if not isinstance(function, dict):
            return function
        if "function" in function:
            return function | {"function": self._function(function["function"], kind, (*path, "function"))}
        marked = dict(function)
        if isinstance(function.get("name"), str):
            marked["name"] = self._text(function["name"], kind, (*path, "name"))
        inner: Kind = "tools" if kind == "tools" else "arguments"
        path = (*path, "arguments")
        if isinstance(arguments := function.get("arguments"), str):  # JSON, which must stay valid
            marked["arguments"] = re.sub(
                r'(?<=")\w+(?=":)',
                lambda key: self._text(arguments, inner, path, key.span()),
                arguments,
                count=1,
            )
        elif arguments:
            marked["arguments"] = self._values(arguments, inner, path)
        return marked

    def _values(self, value: Any, kind: Kind, path: JsonPath) -> Any:
        if isinstance(value, dict):
            return {key: self._values(item, kind, (*path, key)) for key, item in value.items()}
        return self._text(value, kind, path) if isinstance(value, str) else value

    def _text(self, string: str, kind: Kind, path: JsonPath, part: Span | None = None) -> str:
        """That part of the string, by default all of it, with its marks."""
        low, high = part or (0, len(string))
        start, stop = without_edges(string, low, high)
        if start == stop:
            return string[low:high]
        number, before, after = len(self.pieces), string[low:start], string[stop:high]
        self.pieces.append(Piece(kind, path, string, (start, stop)))
        self.edges.append((before.lstrip(), after.rstrip()))
        return f"{before}Zq9x{number}sx9qZ{string[start:stop]}Zq9x{number}ex9qZ{after}"


def _matched(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
