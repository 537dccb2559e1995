"""Lining up two tokenizations of one text.

A region is a smallest stretch that no token of either side crosses. The space before a word counts as the
word's, whichever token holds it, so that " hospital" and "hospital" are one split.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.core.tokenizer import Encoding

Kind = Literal["same", "other-id", "split"]
KINDS: tuple[Kind, ...] = ("same", "other-id", "split")
SAME, OTHER_ID, SPLIT = range(3)
DROPPED = -1  # the ID of a stand-in for text that no token covers

_IS_SPACE = np.array([chr(code).isspace() for code in range(0x3002)])  # no whitespace lies further out


@dataclass(frozen=True)
class Alignment:
    """Region `i` runs from `edges[i]` to `edges[i + 1]`, in the text and in each side's tokens."""

    text_edges: np.ndarray  # a region of inserted tokens alone has no width
    a_edges: np.ndarray
    b_edges: np.ndarray
    kinds: np.ndarray


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)


def is_space(codes: np.ndarray) -> np.ndarray:
    return _IS_SPACE.take(codes, mode="clip")


def bare_size(token: bytes) -> int:
    """A token's length without the space before a word; it tells apart splits inside one character."""
    return len(token) - (token[:1] == b" " and token[1:2].strip() != b"")


def align(text: str, a: Encoding, b: Encoding, a_sizes: np.ndarray, b_sizes: np.ndarray) -> Alignment:
    """Line up two encodings of one text. The sizes are each token's `bare_size`."""
    codes = code_points(text)
    solid = ~is_space(codes)
    owned = np.arange(len(codes) + 1)
    owned[1:-1] -= (codes[:-1] == 32) & solid[1:]
    (a_low, a_high), (b_low, b_high) = _intervals(a, owned), _intervals(b, owned)

    lows, highs = np.concatenate([a_low, b_low]), np.concatenate([a_high, b_high])
    order = np.argsort(lows, kind="stable")
    lows, reach = lows[order], np.maximum.accumulate(highs[order])
    region_lows = lows[lows >= np.concatenate([[0], reach])[:-1]]
    a_edges, b_edges = (np.append(np.searchsorted(low, region_lows), len(low)) for low in (a_low, b_low))

    kinds = np.full(len(region_lows), SPLIT, dtype=np.int8)
    counts = np.diff(a_edges)
    even = np.flatnonzero(counts == np.diff(b_edges))
    if len(even):
        counts, a_first, b_first = counts[even], a_edges[even], b_edges[even]
        firsts = np.cumsum(counts) - counts
        place = np.arange(counts.sum()) - np.repeat(firsts, counts)
        a_at, b_at = np.repeat(a_first, counts) + place, np.repeat(b_first, counts) + place
        a_ids, b_ids = a.ids[a_at], b.ids[b_at]
        unlike = (a_ids == DROPPED) != (b_ids == DROPPED)
        unlike |= (a_sizes[a_at] != b_sizes[b_at]) & np.repeat(counts > 1, counts)
        solids_before = np.concatenate([[0], np.cumsum(solid)])
        split = np.logical_or.reduceat(unlike, firsts)
        split |= solids_before[a_low[a_first] // 2] != solids_before[b_low[b_first] // 2]
        split |= a_high[a_first + counts - 1] != b_high[b_first + counts - 1]
        kinds[even] = np.where(split, SPLIT, np.logical_or.reduceat(a_ids != b_ids, firsts))
    return Alignment(_tile(region_lows, len(codes)), a_edges, b_edges, kinds)


def _intervals(encoding: Encoding, owned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spans in half steps: `2p` is the gap before character `p`, where inserted tokens sit."""
    lows = np.maximum.accumulate(2 * owned[encoding.starts] + ~encoding.inserted)
    highs = np.maximum.accumulate(np.maximum(2 * owned[encoding.ends], lows + 1))
    return lows, highs


def _tile(region_lows: np.ndarray, length: int) -> np.ndarray:
    """Text that neither side covers joins the region before it, or the first."""
    has_text = region_lows % 2 == 1
    starts = np.append(np.where(has_text, region_lows // 2, length), length)
    starts = np.minimum.accumulate(starts[::-1])[::-1]
    if has_text.any():
        starts[: has_text.argmax() + 1] = 0
    return starts


def shared_start(left: Sequence[object], right: Sequence[object]) -> int:
    differing = (place for place, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(differing, min(len(left), len(right)))
