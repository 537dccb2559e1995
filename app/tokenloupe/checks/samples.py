"""Training data as a trainer turns it into IDs and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.checks.long_text import encode_long
from tokenloupe.checks.vocabularies import is_control, wrapping
from tokenloupe.core import progress
from tokenloupe.core.chat import Message, render_chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.data import Row

IGNORED_LABEL = -100
_BATCH = 256
_PLACEHOLDER = re.compile("\ue000(\\d+)\ue001")

SampleKind = Literal["text", "completion", "chat", "ids"]
Span = tuple[int, int]


@dataclass(frozen=True)
class Sample:
    row: Row
    kind: SampleKind
    text: str  # as rendered
    ids: np.ndarray
    loss: np.ndarray  # true where the token is a label
    content: np.ndarray  # true where it comes from the data, not from the template or the post-processor
    prompt: str | None = None  # what the model is given when it is to write the first answer


@dataclass(frozen=True)
class _Text:
    text: str
    answers: Sequence[Span]
    contents: Sequence[Span]
    prompt: str | None = None


def kind_of(row: Row) -> SampleKind:
    if row.ids is not None:
        return "ids"
    return "chat" if row.messages else "completion" if row.completion is not None else "text"


def make_samples(tokenizer: Tokenizer, rows: Sequence[Row], separate_target: bool = False) -> list[Sample]:
    """With `separate_target`, as for an encoder-decoder, a completion is encoded apart from its prompt."""
    samples: list[Sample] = []
    for first in range(0, len(rows), _BATCH):
        progress.report("Tokenizing the training data", first, len(rows))
        samples += [_sample(tokenizer, row, separate_target) for row in rows[first : first + _BATCH]]
    return samples


def _sample(tokenizer: Tokenizer, row: Row, separate_target: bool) -> Sample:
    kind = kind_of(row)
    if kind == "ids":
        return _from_ids(tokenizer, row)
    if kind == "completion" and separate_target:
        source, target = (encode_long(tokenizer, part or "", True) for part in (row.prompt, row.completion))
        ids, inserted = np.r_[source.ids, target.ids], np.r_[source.inserted, target.inserted]
        return Sample(row, kind, row.text, ids, np.arange(len(ids)) >= len(source.ids), ~inserted)
    whole = (0, len(row.text))
    if row.messages:
        try:
            parts = _render(tokenizer, row.messages)
        except InputError as error:
            raise InputError(row.file, f"Line {row.line:,}: {error.cause}", error.fix) from error
    else:
        parts = _Text(row.text, [(len(row.prompt or ""), whole[1])], [whole], row.prompt)
    # A template writes its own special tokens; other text gets the post-processor's.
    encoding = encode_long(tokenizer, parts.text, special_tokens=kind != "chat")
    ids = encoding.ids

    def within(spans: Sequence[Span]) -> np.ndarray:
        inside = np.zeros(len(ids), dtype=bool)
        for start, stop in spans:
            inside[
                np.searchsorted(encoding.ends, start, "right") : np.searchsorted(encoding.starts, stop)
            ] = True
        return inside & ~encoding.inserted

    loss, content = within(parts.answers), within(parts.contents)
    if kind == "chat":
        for _, stop in parts.answers:
            first = int(np.searchsorted(encoding.starts, stop))
            loss[first : first + _closing_length(tokenizer, ids[first:], content[first:])] = True
    else:
        loss |= encoding.inserted & (np.cumsum(~encoding.inserted) > 0)
    return Sample(row, kind, parts.text, ids, loss, content, parts.prompt)


def _closing_length(tokenizer: Tokenizer, ids: np.ndarray, content: np.ndarray) -> int:
    """How many of the tokens after an answer close its turn: up to a control token, or all that is left."""
    for place, token_id in enumerate(ids[:12].tolist()):
        if content[place]:
            return 0
        if is_control(tokenizer, token_id):
            return place + 1
    return 0 if content.any() else len(ids)


def _render(tokenizer: Tokenizer, messages: Sequence[Message]) -> _Text:
    text = render_chat(tokenizer, messages)
    answers: list[Span] = []
    contents: list[Span] = []
    prompt, cursor, frames = None, 0, _frames(tokenizer, messages)
    for place, message in enumerate(messages):
        is_answer = message["role"] == "assistant"
        if is_answer and place and prompt is None:
            prompt = render_chat(tokenizer, messages[:place], add_generation_prompt=True)
        content, frame = message["content"].strip(), frames.get(place, "")
        start = text.find(content, cursor)
        # A short message, such as "a", also occurs in the header before it.
        if start >= 0 and (framed := text.find(frame, cursor, start + len(frame))) >= 0:
            start = max(start, text.find(content, framed + len(frame)))
        if start < 0:  # the template rewrote or dropped it
            continue
        cursor = start + len(content)
        contents.append((start, cursor))
        if is_answer:
            answers.append((start, cursor))
    return _Text(text, answers, contents, prompt)


def _frames(tokenizer: Tokenizer, messages: Sequence[Message]) -> dict[int, str]:
    """What the template writes before each message's content, from one rendering with placeholders."""
    blanks = [{**message, "content": f"\ue000{place}\ue001"} for place, message in enumerate(messages)]
    parts = _PLACEHOLDER.split(render_chat(tokenizer, blanks))
    return dict(zip(map(int, parts[1::2]), parts[0::2], strict=False))


def _from_ids(tokenizer: Tokenizer, row: Row) -> Sample:
    ids = np.array(row.ids, dtype=np.int64)
    labels = np.array(row.labels if row.labels is not None else ids, dtype=np.int64)
    if len(labels) == len(ids):
        loss = labels != IGNORED_LABEL
    else:  # an encoder-decoder's target
        target = labels[labels != IGNORED_LABEL]
        ids, loss = np.r_[ids, target], np.arange(len(ids) + len(target)) >= len(ids)
    text = tokenizer.decode(ids[(ids >= 0) & (ids < tokenizer.size)].tolist())
    return Sample(row, "ids", text, ids, loss, ~np.isin(ids, list(tokenizer.special_ids)))


def unpadded_length(sample: Sample, tokenizer: Tokenizer, stops: Sequence[int]) -> int:
    """The length without the padding and whitespace at the end. The first stop token there is kept."""
    ids, pad = sample.ids, tokenizer.role_id("pad")
    end = len(ids)
    while end:
        last = int(ids[end - 1])
        if last in stops and last != pad:
            if end < 2 or ids[end - 2] != last:
                break
        elif last != pad and (tokenizer.text(last) or "?").strip():
            break
        end -= 1
    if (
        pad in stops
        and (padded := np.flatnonzero(ids[end:] == pad)).size
        and not (end and ids[end - 1] in stops)
    ):
        return end + int(padded[0]) + 1
    return end


def prefix_of(tokenizer: Tokenizer) -> int | None:
    """The BOS that the post-processor adds."""
    return next(iter(wrapping(tokenizer)[0]), None)
