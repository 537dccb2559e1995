"""The assistant's turns in a rendered conversation: from after the header to the token that ends each."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from tokenloupe.conversation.pieces import Piece
from tokenloupe.conversation.sandbox import Span
from tokenloupe.conversation.template import Template
from tokenloupe.core.chat import Chat
from tokenloupe.core.tokenizer import Encoding


def answer_spans(
    template: Template, chat: Chat, text: str, encoding: Encoding, pieces: Sequence[Piece]
) -> dict[int, Span]:
    """By the message's place. A turn of which the template writes nothing has no span."""
    cores: dict[int, Span] = {}
    for piece in pieces:
        # Templates move the system message and the tools to wherever they like.
        if piece.span and piece.message >= 0 and chat.messages[piece.message]["role"] != "system":
            start, stop = cores.get(piece.message, piece.span)
            cores[piece.message] = min(start, piece.span[0]), max(stop, piece.span[1])
    places = sorted(cores)
    # For a few IDs, "sort" skips the table that NumPy would build for every sample.
    closings = encoding.ends[np.isin(encoding.ids, template.turn_ends, kind="sort")]
    openings = encoding.starts[np.isin(encoding.ids, template.turn_openers, kind="sort")]
    spans, cursor = {}, 0
    for place, message in enumerate(chat.messages):
        core = cores.get(place)
        if message["role"] == "assistant":
            following = bisect_right(places, place)
            limit = cores[places[following]][0] if following < len(places) else len(text)
            header = text.find(template.answer_header, cursor, core[0] if core else limit)
            if header >= 0 and template.answer_header:
                start = header + len(template.answer_header)
            elif core:  # as after a tool's output, where some templates write no header
                start = core[0]
            else:
                continue
            written = core[1] if core else start
            # GLM closes no turn: the marker of the next one does.
            end = _first_within(closings, written + 1, limit) or _first_within(openings, written, limit)
            spans[place] = start, end or (limit if following == len(places) else written)
            cursor = spans[place][1]
        elif core:
            cursor = max(cursor, core[1])
    return spans


def _first_within(offsets: np.ndarray, low: int, high: int) -> int | None:
    at = int(np.searchsorted(offsets, low))
    return int(offsets[at]) if at < len(offsets) and offsets[at] <= high else None


def answers_in_ids(template: Template, ids: np.ndarray) -> np.ndarray:
    """For a sample that is only IDs: true from each assistant's header to the end of its turn."""
    inside, header = np.zeros(len(ids), dtype=bool), template.answer_header_ids
    if not 0 < len(header) <= len(ids):
        return inside
    windows = np.lib.stride_tricks.sliding_window_view(ids, len(header))
    ends = np.flatnonzero(np.isin(ids, template.turn_ends or template.turn_openers)) + 1
    for start in np.flatnonzero((windows == header).all(axis=1)) + len(header):
        inside[start : _first_within(ends, start + 1, len(ids))] = True
    return inside
