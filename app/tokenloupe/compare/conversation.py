"""A conversation under one template, with offsets into its transcript."""

from collections import defaultdict
from dataclasses import replace
from difflib import SequenceMatcher
from traceback import walk_tb
from typing import NamedTuple

import numpy as np

from tokenloupe.compare.dropped import encode_with_dropped
from tokenloupe.compare.templating import TemplateUse
from tokenloupe.compare.transcript import Slot, Transcript
from tokenloupe.conversation.pieces import Piece, locate_pieces, without_edges
from tokenloupe.conversation.render import render, template_for
from tokenloupe.core.alignment import DROPPED, shared_start
from tokenloupe.core.errors import InputError
from tokenloupe.core.notes import note
from tokenloupe.core.tokenizer import Encoding, Tokenizer, check_encodable
from tokenloupe.core.wording import listed

_NOUNS = {"content": "text", "arguments": "call's arguments"}


class _Placed(NamedTuple):
    at: int  # in the rendering
    until: int
    start: int  # in the transcript
    stop: int


def encode_conversation(
    tokenizer: Tokenizer, transcript: Transcript, special_tokens: bool, edited: str | None = None
) -> tuple[Encoding, TemplateUse]:
    """What the template adds counts as inserted, and each piece that it leaves out gets a stand-in.

    Without a template, the transcript itself is encoded. A template that fails gives no tokens.
    """
    chat = transcript.chat
    own = template_for(tokenizer, chat) if tokenizer.chat_template else ""
    use = TemplateUse(own, own == (tokenizer.chat_template or ""), edited not in (None, own))
    source = own if edited is None else edited
    if not own and not source:
        return encode_with_dropped(tokenizer, transcript.text, special_tokens), use
    if not source:
        return tokenizer.encode(""), replace(use, problem="it is empty")
    prompts = chat.arguments.get("add_generation_prompt", chat.messages[-1]["role"] != "assistant")
    try:
        rendered = render(tokenizer, chat, bool(prompts), source).text
        check_encodable(rendered)
    except InputError as error:
        return tokenizer.encode(""), _failed(use, error)

    pieces = locate_pieces(tokenizer, chat, rendered, source)
    slotted = sorted(zip(transcript.slots, pieces, strict=True), key=lambda pair: pair[0]) if pieces else []
    missing = [(slot, piece) for slot, piece in slotted if not piece.is_rendered]
    encoding = _into_transcript(
        encode_with_dropped(tokenizer, rendered, special_tokens),
        _place(slotted, rendered, transcript.text),
        missing,
        len(transcript.text),
    )
    return encoding, replace(
        use,
        rendered=rendered,
        is_located=pieces is not None,
        dropped=_named([piece for _, piece in missing]),
        dropped_pieces=len(missing),
        drops_only_reasoning={piece.kind for _, piece in missing} == {"reasoning"},
        ignored=tuple(name for name in chat.arguments if name not in source),
    )


def note_use(who: str, use: TemplateUse) -> None:
    if use.rendered is None and not use.problem:
        note(f"{who} has no chat template, so it gets the words as plain text.")
    if not use.is_located:
        note(f"Where {who}'s template puts the messages, and whether it drops any, cannot be told.")
    if use.ignored:
        note(f"{who}'s template does not read {listed([f'“{name}”' for name in use.ignored])}.")


def _failed(use: TemplateUse, error: InputError) -> TemplateUse:
    cause = error.__cause__
    if cause is None:
        return replace(use, problem="it writes text that is not valid Unicode")
    # Jinja rewrites a traceback so that it has the template's own line numbers.
    lines = [line for frame, line in walk_tb(cause.__traceback__) if frame.f_code.co_filename == "<template>"]
    line = getattr(cause, "lineno", lines[-1] if lines else None)
    message = (str(cause).strip().splitlines() or [type(cause).__name__])[0]
    return replace(use, problem=message[:300].rstrip("."), line=line)


def _place(slotted: list[tuple[Slot, Piece]], rendered: str, text: str) -> list[_Placed]:
    """The pieces that keep their order. One that the template moves elsewhere counts as its own text."""
    spans = {slot: without_edges(rendered, *piece.span) for slot, piece in slotted if piece.span}
    slots = [slot for slot, (at, until) in spans.items() if at < until]
    blocks = SequenceMatcher(None, slots, sorted(slots, key=spans.__getitem__), False).get_matching_blocks()
    kept = [slot for block in blocks for slot in slots[block.a : block.a + block.size]]
    limits = [*(spans[slot][0] for slot in kept[1:]), len(rendered)]
    placed = [_Placed(0, 0, 0, 0)]
    for slot, limit in zip(kept, limits, strict=False):
        at, until = spans[slot]
        # The blanks and tags around a piece are the message's too, as far as the template keeps them.
        before = text[max(slot.low, placed[-1].stop) : slot.start]
        left = shared_start(before[::-1], rendered[placed[-1].until : at][::-1])
        right = shared_start(text[slot.stop : slot.high], rendered[until:limit])
        placed.append(_Placed(at - left, until + right, slot.start - left, slot.stop + right))
    return placed[1:]


def _into_transcript(
    encoding: Encoding, placed: list[_Placed], missing: list[tuple[Slot, Piece]], length: int
) -> Encoding:
    beyond = int(encoding.ends.max(initial=0)) + 1
    last_stop = max(beyond, placed[-1].until if placed else 0)
    at, until, start, stop = np.array([*placed, _Placed(last_stop, last_stop + 1, length, length)]).T
    first = np.searchsorted(until, encoding.starts, "right")  # the piece that it begins in, or the next
    last = np.maximum(np.searchsorted(at, encoding.ends) - 1, 0)
    # In proportion, since a piece that was escaped for JSON has another length.
    size, room = stop - start, until - at
    starts = start[first] + np.maximum(encoding.starts - at[first], 0) * size[first] // room[first]
    ends = stop[last] - np.maximum(until[last] - encoding.ends, 0) * size[last] // room[last]
    inserted = encoding.inserted | (encoding.ends <= at[first])

    # A message's header goes before a piece of it that is left out, as in a lane that has the piece.
    lost = np.array([*(slot.start for slot, piece in missing if piece.kind != "tools"), length])
    next_lost = lost[np.searchsorted(lost, np.append(0, stop[:-1]))]
    starts = np.where(inserted, np.minimum(starts, next_lost[first]), starts)
    if missing and missing[0][1].kind == "tools" and missing[0][0].start < start[0] and len(starts):
        # The template's own system turn goes before the tools, and only the first message's header after.
        opening = encoding.ids[inserted & (first == 0)]
        openers = np.flatnonzero(opening == opening[:1])
        starts[: openers[-1] if len(openers) > 1 else len(opening)] = missing[0][0].start
    lost_starts = np.array([slot.start for slot, _ in missing], dtype=np.int64)
    places = np.searchsorted(starts, lost_starts, "right")
    return Encoding(
        np.insert(encoding.ids, places, DROPPED),
        np.insert(starts, places, lost_starts),
        np.insert(np.where(inserted, starts, ends), places, [slot.stop for slot, _ in missing]),
        np.insert(inserted, places, False),
    )


def _named(pieces: list[Piece]) -> tuple[str, ...]:
    """Such as "the reasoning of messages 2 and 4"."""
    messages: defaultdict[str, dict[str, None]] = defaultdict(dict)
    calls = {piece.message for piece in pieces if piece.kind == "tool call"}
    for piece in pieces:
        if piece.kind != "arguments" or piece.message not in calls:
            messages[_NOUNS.get(piece.kind, piece.kind)][str(piece.message + 1)] = None
    return tuple(
        "the tools" if noun == "tools" else f"the {noun} of message{'s' * (len(at) > 1)} {listed(list(at))}"
        for noun, at in messages.items()
    )
