"""A typed or pasted conversation, and the one text on which all its renderings are lined up.

For lines that begin "System:", "User:" or "Assistant:", that text is what was typed. JSON lists the parts of
a conversation in another order than templates write them, so it is replaced by the messages' own words.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import regex

from tokenloupe.compare.json_strings import JsonString, json_strings
from tokenloupe.conversation.pieces import Piece, locate_pieces
from tokenloupe.conversation.render import render
from tokenloupe.core.chat import REASONING_FIELDS, Chat
from tokenloupe.core.notes import note
from tokenloupe.core.tokenizer import Tokenizer, check_encodable
from tokenloupe.core.wording import listed
from tokenloupe.formats.data.chats import parse_chat

_SPEAKER = re.compile(r"^(system|user|assistant): ?", re.IGNORECASE | re.MULTILINE | re.ASCII)
_JSON = re.compile(r"""\s*(\[\s*\{|\{\s*["'])""")
_FIRST_ROW = re.compile(r"\s*\{.*\}\r?\n(?=\s*\{)")
_LISTING = "{{ {'tools': tools, 'messages': messages} | tojson }}"  # a template that leaves nothing out
_LEADING = regex.compile(r"(?:\s|</?\w{1,30}>)*")
_TRAILING = regex.compile(_LEADING.pattern, regex.REVERSE)
_SAME_KEYS = {"value": "content", "system": "content"} | dict.fromkeys(REASONING_FIELDS, "thinking")
_READ_KEYS = {"messages", "conversations", "prompt", "completion", "chosen", "system", "tools"}


class Slot(NamedTuple):
    """Where a piece stands in the transcript. Its blanks and tags may reach from `low` to `high`."""

    low: int
    start: int
    stop: int
    high: int


@dataclass(frozen=True)
class Transcript:
    chat: Chat
    text: str
    slots: list[Slot]  # in the order of `locate_pieces`
    origins: np.ndarray | None  # for JSON: where each position lies in it, or -1


class _Turn(NamedTuple):
    role: str
    start: int
    content: str


class _Held(NamedTuple):
    """A piece, and the part of a string that it is."""

    piece: Piece
    string: JsonString
    start: int
    stop: int


def read_transcript(text: str, tokenizer: Tokenizer) -> Transcript:
    """Any tokenizer will do: its own template plays no part."""
    if _JSON.match(text):
        return _from_json(text, tokenizer)
    turns = _split_turns(text)
    chat = Chat(tuple({"role": turn.role, "content": turn.content} for turn in turns))
    held = _pieces(chat, tokenizer)
    return Transcript(chat, text, _slots(held, [turns[each.piece.message].start for each in held]), None)


def _split_turns(text: str) -> list[_Turn]:
    """Text before the first speaker is the user's."""
    speakers = list(_SPEAKER.finditer(text))
    stops = [speaker.start() for speaker in speakers] + [len(text)]
    turns = [_Turn("user", 0, text[: stops[0]])] if not speakers or text[: stops[0]].strip() else []
    for speaker, stop in zip(speakers, stops[1:], strict=True):
        turns.append(_Turn(speaker[1].lower(), speaker.end(), text[speaker.end() : stop]))
    return [turn._replace(content=turn.content.rstrip("\r\n")) for turn in turns] if speakers else turns


def _from_json(source: str, tokenizer: Tokenizer) -> Transcript:
    if first_row := _FIRST_ROW.match(source):
        source = first_row[0]
        note("Only the first row is shown.")
    chat = parse_chat(source)
    _note_unread_keys(json.loads(source))
    held = _pieces(chat, tokenizer)
    written: defaultdict[object, deque[np.ndarray]] = defaultdict(deque)
    for string in json_strings(source):
        written[_identity(string)].append(string.positions)

    # Most templates write the tools after the system message.
    tools_place = 0.5 if chat.messages[0]["role"] == "system" else -1
    ordered = sorted(held, key=lambda each: tools_place if each.piece.message < 0 else each.piece.message)
    parts: list[str] = []
    origins: list[np.ndarray] = []
    starts: dict[object, int] = {}
    length = 0
    for place, (piece, string, _, _) in enumerate(ordered):
        if string.path not in starts:
            if place:
                parts.append("\t" if ordered[place - 1].piece.message in (-1, piece.message) else "\n")
            parts.append(string.value)
            twins = written[_identity(string)]
            origins.append(twins.popleft() if twins else np.full(len(string.value) + 1, -1))
            starts[string.path] = length
            length += len(string.value) + 1
    text = "".join(parts)
    check_encodable(text)
    slots = _slots(held, [starts[each.string.path] for each in held])
    return Transcript(chat, text, slots, np.concatenate(origins) if origins else np.array([-1]))


def _note_unread_keys(record: object) -> None:
    keys = [key for key in record if key not in _READ_KEYS] if isinstance(record, dict) else []
    if unread := [f"“{key}”" for key in keys if key != "chat_template_kwargs"]:
        note(f"Not given to the template: {listed(unread)}. Its arguments go in “chat_template_kwargs”.")


def _identity(string: JsonString) -> object:
    """What a string keeps when its row is read from another dialect."""
    parent, key = ("", *(step if isinstance(step, str) else "" for step in string.path))[-2:]
    is_tool = string.path[0] == "tools"
    return is_tool, "" if is_tool else parent, _SAME_KEYS.get(key, key), string.value


def _pieces(chat: Chat, tokenizer: Tokenizer) -> list[_Held]:
    bare = replace(chat, arguments={})
    listing = render(tokenizer, bare, template=_LISTING).text
    strings = list(json_strings(listing))
    starts = [int(string.positions[0]) for string in strings]
    held = []
    for piece in locate_pieces(tokenizer, bare, listing, _LISTING) or ():
        assert piece.span is not None
        string = strings[bisect_right(starts, piece.span[0]) - 1]
        span = string.positions.searchsorted(piece.span).tolist()
        held.append(_Held(piece, string, *without_edges(string.value, *span)))
    return held


def without_edges(text: str, start: int, stop: int) -> tuple[int, int]:
    """A span without the blanks and tags at its ends, which one template keeps and another rewrites."""
    start = _LEADING.match(text, start, stop).end()
    return start, _TRAILING.match(text, start, stop).start()


def _slots(held: list[_Held], string_starts: list[int]) -> list[Slot]:
    slots: list[Slot] = []
    for place, (each, at) in enumerate(zip(held, string_starts, strict=True)):
        slot = Slot(at, at + each.start, at + each.stop, at + len(each.string.value))
        if place and each.string is held[place - 1].string:  # reasoning and answer in one content
            slots[-1] = slots[-1]._replace(high=slot.start)
            slot = slot._replace(low=slots[-1].stop)
        slots.append(slot)
    return slots
