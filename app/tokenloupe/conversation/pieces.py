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
from tokenloupe.core.chat import REASONING_FIELDS, Chat, Message, text_key
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer

Kind = Literal["content", "reasoning", "tool call", "arguments", "tools"]

# Letters and digits pass through JSON, escaping and changes of case.
_MARK = re.compile(r"Zq9x(\d+)([se])x9qZ", re.IGNORECASE)
_THINK_END = re.compile(r"</think(?:ing)?>")
# Templates test for blanks and tags at the ends of a text, so the marks go inside those.
_LEADING = re.compile(r"(?:\s|</?\w{1,30}>)*+")
_TRAILING = re.compile(r"(?:\s|>\w{1,30}/?<)*+")  # for the reversed text


@dataclass(frozen=True)
class Piece:
    message: int  # its place in the conversation; -1 for the tools
    kind: Kind
    is_rendered: bool = False
    span: Span | None = None  # None too if it is rendered, but where cannot be told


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
        self._place = -1

    def chat(self, chat: Chat) -> Chat:
        tools = chat.tools and [self._function(tool, "tools") for tool in chat.tools]
        messages = []
        for place, message in enumerate(chat.messages):
            self._place = place
            messages.append(self._message(message))
        return replace(chat, messages=tuple(messages), tools=tools)

    def _message(self, message: Message) -> Message:
        marked = dict(message)
        # The reasoning is one piece, under however many names the data repeats it.
        if names := [name for name in REASONING_FIELDS if isinstance(message.get(name), str)]:
            reasoning = self._text(message[names[0]], "reasoning")
            marked |= {name: reasoning for name in names if message[name] == message[names[0]]}
        content = message.get("content")
        if isinstance(content, list):
            marked["content"] = [self._part(part) for part in content]
        elif (
            isinstance(content, str)
            and message["role"] == "assistant"
            and (end := _THINK_END.search(content))
        ):
            thought, answer = content[: end.end()], content[end.end() :]
            marked["content"] = self._text(thought, "reasoning") + self._text(answer, "content")
        elif content is not None:
            marked["content"] = self._values(content, "content")
        if isinstance(message.get("tool_calls"), list):
            marked["tool_calls"] = [self._function(call, "tool call") for call in message["tool_calls"]]
        if message.get("function_call"):
            marked["function_call"] = self._function(message["function_call"], "tool call")
        return marked

    def _part(self, part: Any) -> Any:
        if key := text_key(part):
            kind: Kind = "reasoning" if part.get("type") in REASONING_FIELDS else "content"
            return part | {key: self._text(part[key], kind)}
        return self._text(part, "content") if isinstance(part, str) else part

    def _function(self, function: Any, kind: Kind) -> Any:
        """A tool or a call of one, with or without the `{"type": "function", "function": …}` around it."""
        if not isinstance(function, dict):
            return function
        if "function" in function:
            return function | {"function": self._function(function["function"], kind)}
        marked = dict(function)
        if isinstance(function.get("name"), str):
            marked["name"] = self._text(function["name"], kind)
        if isinstance(arguments := function.get("arguments"), str):  # JSON, which must stay valid
            marked["arguments"] = re.sub(
                r'(?<=")\w+(?=":)', lambda key: self._text(key[0], "arguments"), arguments, count=1
            )
        elif arguments:
            marked["arguments"] = self._values(arguments, "arguments")
        return marked

    def _values(self, value: Any, kind: Kind) -> Any:
        if isinstance(value, dict):
            return {key: self._values(item, kind) for key, item in value.items()}
        return self._text(value, kind) if isinstance(value, str) else value

    def _text(self, text: str, kind: Kind) -> str:
        start = _matched(_LEADING, text)
        stop = len(text) - _matched(_TRAILING, text[start:][::-1])
        if start == stop:
            return text
        number = len(self.pieces)
        self.pieces.append(Piece(self._place, kind))
        self.edges.append((text[:start].lstrip(), text[stop:].rstrip()))
        return f"{text[:start]}Zq9x{number}sx9qZ{text[start:stop]}Zq9x{number}ex9qZ{text[stop:]}"


def _matched(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.match(text)
    return found.end() if found else 0
