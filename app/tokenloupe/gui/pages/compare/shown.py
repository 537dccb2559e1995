"""A comparison on screen, with the ways to get from a position or a table row to a token."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from tokenloupe.compare.columns import Columns
from tokenloupe.compare.comparison import Remark
from tokenloupe.compare.lanes import Lane, Token
from tokenloupe.core.alignment import SAME, SPLIT
from tokenloupe.sources import Side

_WORD = re.compile(r"[^\s!-,./:-@\[-^`{-~]+(?:\.\d+)?")  # "E11.9" and marks of any script stay whole
_WORD_REACH = 60


class Mark(NamedTuple):
    """One token of one lane."""

    side: Side
    place: int


@dataclass(frozen=True, eq=False)
class Shown(Sequence[Mark]):
    """As a sequence it lists every token, region by region, A before B: the rows of the table."""

    columns: Columns
    typed: str

    @property
    def text(self) -> str:
        """What the tokens' offsets count in: for JSON messages, not what was typed."""
        conversation = self.columns.comparison.conversation
        return conversation.text if conversation and self._origins is not None else self.typed

    @property
    def _origins(self) -> np.ndarray | None:
        conversation = self.columns.comparison.conversation
        return conversation.origins if conversation else None

    def typed_span(self, mark: Mark) -> tuple[int, int] | None:
        """Where a token stands in the editor."""
        token = self.token(mark)
        start, end = (
            (token.start, token.end) if self._origins is None else self._origins[[token.start, token.end]]
        )
        return (int(start), int(end)) if 0 <= start <= end else None

    def position_of(self, typed: int) -> int:
        """The position in `text` that is nearest to one in the editor."""
        return typed if self._origins is None else int(np.abs(self._origins - typed).argmin())

    @property
    def has_failed_template(self) -> bool:
        conversation = self.columns.comparison.conversation
        return conversation is not None and any(use.problem for use in conversation.uses.values())

    def remark(self, mark: Mark) -> Remark | None:
        decoded = self.columns.comparison.decoded
        return decoded.remarks[mark.side].get(mark.place) if decoded else None

    @cached_property
    def are_equal(self) -> bool:
        """Whether A and B would look the same, token for token."""
        comparison = self.columns.comparison
        if len(comparison.lanes) < 2 or self.kinds.any():
            return False
        a, b = comparison.lanes.values()
        remarks = comparison.decoded.remarks if comparison.decoded else {}
        return (
            np.array_equal(a.encoding.ids, b.encoding.ids)
            and (a.labels, a.verdicts) == (b.labels, b.verdicts)
            and remarks.get("a") == remarks.get("b")
        )

    @property
    def lanes(self) -> dict[Side, Lane]:
        """Those that are drawn: A stands for both when they are equal."""
        lanes = self.columns.comparison.lanes
        return {"a": lanes["a"]} if self.are_equal else lanes

    def letter(self, side: Side) -> str:
        return "A, B" if self.are_equal else side.upper()

    @property
    def kinds(self) -> np.ndarray:
        return self.columns.comparison.alignment.kinds

    def edges(self, side: Side) -> np.ndarray:
        alignment = self.columns.comparison.alignment
        return alignment.a_edges if side == "a" else alignment.b_edges

    def token(self, mark: Mark) -> Token:
        return self.lanes[mark.side].token(mark.place, self.text)

    def row_label(self, mark: Mark) -> str:
        lane = self.lanes[mark.side]
        return lane.row_labels[lane.entries[mark.place]]

    def region(self, mark: Mark) -> int:
        return int(self.edges(mark.side).searchsorted(mark.place, "right")) - 1

    def region_span(self, mark: Mark) -> tuple[int, int]:
        edges, region = self.columns.comparison.alignment.text_edges, self.region(mark)
        return int(edges[region]), int(edges[region + 1])

    def split_word_at(self, mark: Mark) -> str:
        """The word around a token, if either tokenizer splits it; else nothing."""
        token = self.token(mark)
        for word in _WORD.finditer(self.text, max(0, token.start - _WORD_REACH), token.end + _WORD_REACH):
            if word.start() < token.end and word.end() > token.start:
                ends = (lane.encoding.ends for lane in self.lanes.values())
                counts = (np.diff(each.searchsorted(word.span(), "right"))[0] for each in ends)
                return word[0] if max(counts) > 1 else ""
        return ""

    def first_mark(self, region: int) -> Mark:
        return self[int(self._row_edges[region])]

    def counterpart(self, mark: Mark) -> Mark | None:
        """The other lane's token at the same place."""
        other: Side = "b" if mark.side == "a" else "a"
        if other not in self.lanes:
            return None
        region = self.region(mark)
        first, stop = self.edges(other)[region : region + 2].tolist()
        if first == stop:
            return None
        token = self.token(mark)
        if self.kinds[region] != SPLIT or token.start == token.end:
            return Mark(other, min(first + mark.place - int(self.edges(mark.side)[region]), stop - 1))
        ends = self.lanes[other].encoding.ends[first:stop]
        return Mark(other, min(first + int(ends.searchsorted((token.start + token.end) / 2)), stop - 1))

    def mark_at(self, position: int, side: Side) -> Mark | None:
        """The token that holds a character, or else the next one."""
        side = side if side in self.lanes else next(iter(self.lanes))
        ends = self.lanes[side].encoding.ends
        return (
            Mark(side, min(int(ends.searchsorted(position, "right")), len(ends) - 1)) if len(ends) else None
        )

    def next_difference(self, after: Mark | None, step: int) -> Mark | None:
        """Other splits come first; where there are none, other IDs count. It wraps around."""
        if not len(regions := self._differences):
            return None
        here = self.region(after) if after else -1
        found = regions.searchsorted(here, "right") if step > 0 else regions.searchsorted(here) - 1
        return self.first_mark(int(regions[found % len(regions)]))

    @property
    def has_differences(self) -> bool:
        return bool(self.columns.comparison.decoded and len(self._differences)) or bool(self.kinds.any())

    @cached_property
    def _differences(self) -> np.ndarray:
        if decoded := self.columns.comparison.decoded:
            likeliest = max(decoded.readings, key=lambda side: decoded.readings[side].log_odds)
            if odd := [at for at, each in decoded.remarks[likeliest].items() if each.is_odd or each.is_lost]:
                return np.sort(odd)
        splits = np.flatnonzero(self.kinds == SPLIT)
        return splits if len(splits) else np.flatnonzero(self.kinds != SAME)

    @cached_property
    def _row_edges(self) -> np.ndarray:
        return reduce(np.add, map(self.edges, self.lanes))

    @cached_property
    def _length(self) -> int:
        return sum(map(len, self.lanes.values()))

    def row_of(self, mark: Mark) -> int:
        region = self.region(mark)
        if len(self.lanes) == 1:
            return mark.place
        return mark.place + int(self.edges("b")[region] if mark.side == "a" else self.edges("a")[region + 1])

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, row: Any) -> Any:
        if not 0 <= row < len(self):
            raise IndexError(row)
        if len(self.lanes) == 1:
            return Mark(next(iter(self.lanes)), row)
        region = int(self._row_edges.searchsorted(row, "right")) - 1
        in_a, a_stop = row - int(self.edges("b")[region]), int(self.edges("a")[region + 1])
        return Mark("a", in_a) if in_a < a_stop else Mark("b", row - a_stop)
