"""A text as a chat: lines that begin "System:", "User:" or "Assistant:" start its messages."""

import re
from typing import NamedTuple

import numpy as np

from tokenloupe.compare.dropped import encode_with_dropped
from tokenloupe.core.tokenizer import Encoding, Tokenizer

_SPEAKER = re.compile(r"^(system|user|assistant): ?", re.IGNORECASE | re.MULTILINE | re.ASCII)
_PLACEHOLDER = "\ue000"


class Turn(NamedTuple):
    role: str
    start: int
    content: str


def split_turns(text: str) -> list[Turn]:
    """Text before the first speaker is the user's."""
    speakers = list(_SPEAKER.finditer(text))
    stops = [speaker.start() for speaker in speakers] + [len(text)]
    turns = [Turn("user", 0, text[: stops[0]])] if not speakers or text[: stops[0]].strip() else []
    for speaker, stop in zip(speakers, stops[1:], strict=True):
        turns.append(Turn(speaker[1].lower(), speaker.end(), text[speaker.end() : stop]))
    return [turn._replace(content=turn.content.rstrip("\r\n")) for turn in turns] if speakers else turns


def encode_as_chat(tokenizer: Tokenizer, text: str, special_tokens: bool) -> Encoding:
    """Offsets point into `text`; what the template adds counts as inserted."""
    from tokenloupe.conversation.render import render_chat

    turns = split_turns(text)

    def render(contents: list[str]) -> str:
        messages = [{"role": turn.role, "content": each} for turn, each in zip(turns, contents, strict=True)]
        return render_chat(tokenizer, messages, add_generation_prompt=turns[-1].role != "assistant")

    rendered = render([turn.content for turn in turns])
    # Knowing the template's own text keeps a message such as "user" from being found inside a marker.
    frames = render([_PLACEHOLDER] * len(turns)).split(_PLACEHOLDER)
    spans, cursor = [], 0
    for index, turn in enumerate(turns):
        if len(frames) == len(turns) + 1 and rendered.startswith(frames[index], cursor):
            cursor += len(frames[index])
        content = turn.content if rendered.startswith(turn.content, cursor) else turn.content.strip()
        if (found := rendered.find(content, cursor)) >= 0:
            spans.append((found, len(content), turn.start + turn.content.find(content)))
            cursor = found + len(content)
    at, lengths, origins = np.array([*spans, (len(rendered) + 1, 0, len(text))]).T

    encoding = encode_with_dropped(tokenizer, rendered, special_tokens)
    first = np.searchsorted(at + lengths, encoding.starts, "right")  # the message it begins in, or the next
    last = np.maximum(np.searchsorted(at, encoding.ends) - 1, 0)
    starts = origins[first] + np.maximum(encoding.starts - at[first], 0)
    ends = origins[last] + np.minimum(encoding.ends - at[last], lengths[last])
    inserted = encoding.inserted | (encoding.ends <= at[first])
    return Encoding(encoding.ids, starts, np.where(inserted, starts, ends), inserted)
