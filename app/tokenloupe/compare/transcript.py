"""A typed or pasted conversation, and the one text on which all its renderings are lined up.

For lines that begin "System:", "User:" or "Assistant:", that text is what was typed. JSON lists the parts of
a conversation in another order than templates write them, so it is replaced by the messages' own words.
"""

import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenloupe.compare.json_strings import json_strings
from tokenloupe.conversation.pieces import JsonPath, Piece, list_pieces
from tokenloupe.core.chat import REASONING_FIELDS, Chat
from tokenloupe.core.notes import note
from tokenloupe.core.tokenizer import check_encodable
from tokenloupe.core.wording import listed
from tokenloupe.formats.data.chats import json_text, parse_chat

_SPEAKER = re.compile(r"^(system|user|assistant): ?", re.IGNORECASE | re.MULTILINE | re.ASCII)
_JSON = re.compile(r"""\s*(\[\s*\{|\{\s*["'])""")
_FIRST_ROW = re.compile(r"\s*\{.*\}\r?\n(?=\s*\{)")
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


def read_transcript(text: str) -> Transcript:
    if _JSON.match(text):
        return _from_json(text)
    turns = _split_turns(text)
    chat = Chat(tuple({"role": turn.role, "content": turn.content} for turn in turns))
    pieces = list_pieces(chat)
    return Transcript(chat, text, _slots(pieces, [turns[piece.message].start for piece in pieces]), None)


def _split_turns(text: str) -> list[_Turn]:
    """Text before the first speaker is the user's."""
    speakers = list(_SPEAKER.finditer(text))
    stops = [speaker.start() for speaker in speakers] + [len(text)]
    turns = [_Turn("user", 0, text[: stops[0]])] if not speakers or text[: stops[0]].strip() else []
    for speaker, stop in zip(speakers, stops[1:], strict=True):
        turns.append(_Turn(speaker[1].lower(), speaker.end(), text[speaker.end() : stop]))
    return [turn._replace(content=turn.content.rstrip("\r\n")) for turn in turns] if speakers else turns


def _from_json(source: str) -> Transcript:
    if first_row := _FIRST_ROW.match(source):
        source = first_row[0]
        note("Only the first row is shown.")
    chat, as_json = parse_chat(source), json_text(source)
    _note_unread_keys(json.loads(as_json))
    pieces = list_pieces(chat)
    written: defaultdict[object, deque[np.ndarray]] = defaultdict(deque)
    for string in json_strings(source) if as_json == source else ():
        written[_identity(string.path, string.value)].append(string.positions)

    # Most templates write the tools after the system message.
    tools_place = 0.5 if chat.messages[0]["role"] == "system" else -1
    ordered = sorted(pieces, key=lambda piece: tools_place if piece.message < 0 else piece.message)
    parts: list[str] = []
    origins: list[np.ndarray] = []
    starts: dict[JsonPath, int] = {}
    length = 0
    for place, piece in enumerate(ordered):
        if piece.path not in starts:
            if place:
                parts.append("\t" if ordered[place - 1].message in (-1, piece.message) else "\n")
            parts.append(piece.string)
            twins = written[_identity(piece.path, piece.string)]
            origins.append(twins.popleft() if twins else np.full(len(piece.string) + 1, -1))
            starts[piece.path] = length
            length += len(piece.string) + 1
    text = "".join(parts)
    check_encodable(text)
    slots = _slots(pieces, [starts[piece.path] for piece in pieces])
    return Transcript(chat, text, slots, np.concatenate(origins) if origins else np.array([-1]))


def _note_unread_keys(record: object) -> None:
    keys = [key for key in record if key not in _READ_KEYS] if isinstance(record, dict) else []
    if unread := [f"“{key}”" for key in keys if key != "chat_template_kwargs"]:
        note(f"Not given to the template: {listed(unread)}. Its arguments go in “chat_template_kwargs”.")


def _identity(path: JsonPath, string: str) -> object:
    """What a string keeps when its row is read from another dialect."""
    parent, key = ("", *(step if isinstance(step, str) else "" for step in path))[-2:]
    is_tool = path[0] == "tools"
    return is_tool, "" if is_tool else parent, _SAME_KEYS.get(key, key), string


def _slots(pieces: list[Piece], string_starts: list[int]) -> list[Slot]:
    slots: list[Slot] = []
    for place, (piece, at) in enumerate(zip(pieces, string_starts, strict=True)):
        slot = Slot(at, at + piece.within[0], at + piece.within[1], at + len(piece.string))
        if place and piece.path == pieces[place - 1].path:  # reasoning and answer in one content
            slots[-1] = slots[-1]._replace(high=slot.start)
            slot = slot._replace(low=slots[-1].stop)
        slots.append(slot)
    return slots
