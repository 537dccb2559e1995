"""Where each token goes on screen, in widths of one monospace character.

This is worked out in the worker, so that the window can lay out a million tokens without measuring any.
"""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np

from tokenloupe.compare.comparison import Comparison, check_text, compare_text
from tokenloupe.compare.lanes import Lane, TextOptions
from tokenloupe.core import progress
from tokenloupe.core.alignment import DROPPED, code_points
from tokenloupe.sources import Setup, Side

MAX_LABEL = 24  # characters on a chip
COLUMN_GAP = 0.6
_CHIP_PADDING = 1.0
_FLOW_PADDING = 0.5
_SMALL_TYPE = 0.85  # IDs and row names
_MAX_COLUMN = 48.0
_FIRST_SCREEN = 3000  # characters


@dataclass(frozen=True)
class Geometry:
    token_widths: dict[Side, np.ndarray]
    offsets: np.ndarray  # where each column would begin on one endless line


@dataclass(frozen=True)
class Columns:
    """A column is a region, or a part of one that is too wide for a line."""

    comparison: Comparison
    complete: bool  # false for the first screen of a long text
    edges: dict[Side, np.ndarray]
    regions: np.ndarray
    chips: Geometry
    flow: Geometry
    line_ends: np.ndarray  # for each column, the first one after the text's next line break


def lay_out_text(setup: Setup, text: str, options: TextOptions) -> Columns:
    if len(text) > 10 * _FIRST_SCREEN and not options.chat_template:
        check_text(text)
        start = text[: max(text.rfind(" ", 0, _FIRST_SCREEN), _FIRST_SCREEN // 2)]
        progress.publish(lay_out(compare_text(setup, start, options), start, complete=False))
    found = compare_text(setup, text, options)
    return lay_out(found, found.conversation.text if found.conversation else text, complete=True)


@lru_cache(maxsize=4096)
def _char_cells(char: str) -> float:
    if unicodedata.category(char) in ("Mn", "Me"):
        return 0.0
    if unicodedata.east_asian_width(char) in "WF":
        return 2.1 if unicodedata.category(char)[0] == "S" else 1.7
    return 1.0 if char < "\u0590" or char in "↵→◌" else 1.25


def cells(label: str) -> float:
    if len(label) > MAX_LABEL:
        label = label[:MAX_LABEL]
    return len(label) if label.isascii() else sum(map(_char_cells, label))


@lru_cache(maxsize=1 << 16)
def _entry_widths(token_id: int, label: str, row_label: str, verdict: str | None) -> tuple[float, float]:
    small = max(len(str(abs(token_id))), cells(row_label) if verdict in ("wrong", "out-of-range") else 0)
    flow = max(cells(label) - 2 * label.startswith("##"), 1) + _FLOW_PADDING
    return max(cells(label), _SMALL_TYPE * small), flow


def _widths(lane: Lane, text: str) -> tuple[np.ndarray, np.ndarray]:
    """Each token's width as a chip, and in flowing text."""
    ids, starts, ends = lane.encoding.ids, lane.encoding.starts, lane.encoding.ends
    entries = map(_entry_widths, lane.distinct_ids.tolist(), lane.labels, lane.row_labels, lane.verdicts)
    widths = np.fromiter(chain.from_iterable(entries), np.float32, 2 * len(lane.labels))
    chips, flow = widths[0::2][lane.entries], widths[1::2][lane.entries]
    for index in np.flatnonzero(
        (ids == DROPPED) | (ids == (DROPPED if lane.unknown_id is None else lane.unknown_id))
    )[:20_000].tolist():
        shown = lane.token(index, text)
        lost = cells(text[shown.start : shown.end]) if shown.id != DROPPED else cells(shown.label)
        chips[index] = max(chips[index], lost, _SMALL_TYPE * len("dropped"))
        flow[index] = max(flow[index], lost if shown.id == DROPPED else 0)
    flow[1:] += starts[1:] > ends[:-1]  # whitespace that no token holds
    return chips + _CHIP_PADDING, flow


def _geometry(widths: dict[Side, np.ndarray], edges: dict[Side, np.ndarray], gap: float) -> Geometry:
    offsets = np.zeros(len(next(iter(edges.values()))))
    for side, each in widths.items():
        running = np.zeros(len(each) + 1)
        each.cumsum(dtype=np.float64, out=running[1:])
        at_edges = running[edges[side]]
        np.maximum(offsets[1:], at_edges[1:] - at_edges[:-1] + gap, out=offsets[1:])
    return Geometry(widths, offsets.cumsum())


def _divide(whole: dict[Side, np.ndarray], parts: np.ndarray) -> tuple[dict[Side, np.ndarray], np.ndarray]:
    """The edges when each region is cut into so many columns, and each column's region."""
    parts = np.clip(parts, 1, np.maximum.reduce([np.diff(each) for each in whole.values()]))
    regions = np.repeat(np.arange(len(parts)), parts)
    place = np.arange(len(regions)) - np.repeat(np.cumsum(parts) - parts, parts)
    edges = {
        side: np.append(each[regions] - (-np.diff(each)[regions] * place // parts[regions]), each[-1])
        for side, each in whole.items()
    }
    return edges, regions


def lay_out(comparison: Comparison, text: str, complete: bool) -> Columns:
    alignment = comparison.alignment
    widths = {side: _widths(lane, text) for side, lane in comparison.lanes.items()}
    chip_widths, flow_widths = ({side: pair[at] for side, pair in widths.items()} for at in (0, 1))
    whole = {side: alignment.a_edges if side == "a" else alignment.b_edges for side in widths}

    chips = _geometry(chip_widths, whole, COLUMN_GAP)
    spans = chips.offsets[1:] - chips.offsets[:-1] - COLUMN_GAP
    edges, regions = whole, np.arange(len(spans))
    if (spans > _MAX_COLUMN).any():
        edges, regions = _divide(whole, np.ceil(spans / _MAX_COLUMN).astype(np.int64))
        chips = _geometry(chip_widths, edges, COLUMN_GAP)

    newlines = np.flatnonzero(code_points(text) == 10)
    newlines = newlines[np.diff(newlines, append=len(text) + 2) > 2]  # blank lines take no room
    after_break = np.append(np.searchsorted(alignment.text_edges, newlines, "right"), len(spans))
    breaks = np.searchsorted(regions, after_break)
    line_ends = breaks[np.searchsorted(breaks, np.arange(len(regions)), "right")]
    flow = _geometry(flow_widths, edges, 0)
    return Columns(comparison, complete, edges, regions, chips, flow, line_ends)
