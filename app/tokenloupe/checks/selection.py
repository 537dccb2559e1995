"""Which rows of the training data Doctor checks. Every row is parsed, so a broken one always shows."""

import heapq
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from tokenloupe.conversation.training_data import placed_rows
from tokenloupe.core import notes
from tokenloupe.formats.data import DataSource, Row

MAX_SAMPLES = 10_000
MAX_CHARS = 8_000_000
_FEWEST_SAMPLES = 16  # however long they are
_LONGEST_SHARE = 0.02  # on top of the even sample; more would skew its shares
_T = TypeVar("_T")


@dataclass(frozen=True)
class CheckedRows:
    rows: tuple[Row, ...] = ()
    places: tuple[int, ...] = ()  # of each in the data, from 0
    total: int = 0


def select_rows(data: DataSource, everything: bool = False) -> CheckedRows:
    """All rows if they are few. Otherwise one at random from each stretch of the data, and the longest."""
    draw = random.Random(0)  # a fixed step would miss a fault that comes in every other row
    even: list[tuple[int, Row]] = []
    longest: list[tuple[int, int, Row]] = []
    stretch, chars, longest_chars, place = 1, 0, 0, 0
    extremes: dict[int, tuple[int, int, Row]] = {}  # one ID out of range stops a training run
    for place, row in placed_rows(data):
        for sign, extreme in ((1, max(row.ids)), (-1, -min(row.ids))) if row.ids else ():
            if sign not in extremes or extreme > extremes[sign][0]:
                extremes[sign] = extreme, place, row
        if place // stretch == len(even):
            if not everything and len(even) % 2 == 0 and _is_full(len(even), chars):
                even = [draw.choice(pair) for pair in zip(even[::2], even[1::2], strict=True)]
                stretch, chars = 2 * stretch, sum(_cost(kept) for _, kept in even)
            even.append((place, row))
            chars += _cost(row)
        elif draw.randrange(place % stretch + 1) == 0:
            chars += _cost(row) - _cost(even[-1][1])
            even[-1] = place, row
        size = _size(row)
        heapq.heappush(longest, (size, place, row))
        longest_chars += size
        while len(longest) > _LONGEST_SHARE * MAX_SAMPLES or (longest_chars > MAX_CHARS and len(longest) > 1):
            longest_chars -= heapq.heappop(longest)[0]
    extra = [*heapq.nlargest(max(1, int(_LONGEST_SHARE * len(even))), longest), *extremes.values()]
    chosen = dict(sorted((dict(even) | {at: row for _, at, row in extra}).items()))
    if len(chosen) <= place:
        notes.note(
            f"{Path(data.path).name}: All {place + 1:,} rows were parsed, and {len(chosen):,} were checked: "
            "an even sample, and the longest (--all-rows)."
        )
    return CheckedRows(tuple(chosen.values()), tuple(chosen), place + 1)


def _is_full(rows: int, chars: int) -> bool:
    return rows >= MAX_SAMPLES or chars > MAX_CHARS


def _size(row: Row) -> int:
    """Bytes foretell tokens better than characters do, across scripts."""
    return 4 * len(row.ids) if row.ids else len(row.text.encode())


def _cost(row: Row) -> int:
    return min(len(row.text) + len(row.ids or ()), MAX_CHARS // (2 * _FEWEST_SAMPLES))


def spread(items: Sequence[_T], most: int) -> Sequence[_T]:
    """At most so many, from the start to the end."""
    return items[:: len(items) // (most + 1) + 1]
