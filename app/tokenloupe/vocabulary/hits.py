"""The rows that a text hits under A and B, and which of them stand for the same characters."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tokenloupe.core.tokenizer import check_encodable
from tokenloupe.core.wording import count
from tokenloupe.sources import Setup, TokenizerSource

MAX_CHARS = 600  # more would bury the map under lines


@dataclass(frozen=True)
class Hits:
    ids: dict[str, np.ndarray]  # by side, in reading order; some may lie past the last row
    pairs: np.ndarray  # an ID of A and an ID of B for each overlap in the text
    cut: bool
    names: dict[str, str]

    def summary(self, rows: int) -> str:
        """Empty when there is nothing to compare."""
        text = "the start of your text" if self.cut else "your text"
        beyond = "".join(
            f" {count(past, 'ID')} of {self.names[side]} {'has' if past == 1 else 'have'} no row."
            for side, ids in self.ids.items()
            if (past := int(np.count_nonzero(ids >= rows)))
        )
        if not len(self.pairs):
            hit = [(side, len(np.unique(ids[ids < rows]))) for side, ids in self.ids.items() if len(ids)]
            if not hit:
                return ""
            return f"Under {self.names[hit[0][0]]}, {text} hits {hit[0][1]:,} of the {rows:,} rows.{beyond}"
        apart = int(np.count_nonzero(self.pairs[:, 0] != self.pairs[:, 1]))
        both = " and ".join(self.names.values())
        if not apart:
            return f"{both} send {text} to the same rows.{beyond}"
        places = f"all {apart:,}" if apart == len(self.pairs) > 1 else f"{apart:,} of {len(self.pairs):,}"
        return f"{both} send {text} to different rows in {places} places.{beyond}"

    def agree(self, rows: int) -> bool:
        in_range = all((ids < rows).all() for ids in self.ids.values())
        return in_range and bool((self.pairs[:, 0] == self.pairs[:, 1]).all())


def find_hits(tokenizers: Mapping[str, TokenizerSource], text: str) -> Hits:
    start = text[:MAX_CHARS]
    check_encodable(start)
    encodings = {side: source.open().encode(start) for side, source in tokenizers.items()}
    pairs = np.empty((0, 2), np.int64)
    if len(encodings) == 2:
        a, b = encodings.values()
        in_a, in_b = np.nonzero((a.starts[:, None] < b.ends) & (b.starts < a.ends[:, None]))
        # The bytes of one character all overlap each other; they are matched in turn instead.
        turn_a, turn_b = (np.arange(len(e.ids)) - np.searchsorted(e.starts, e.starts) for e in (a, b))
        last_a, last_b = (np.diff(e.starts, append=-1) != 0 for e in (a, b))
        ahead = turn_a[in_a] - turn_b[in_b]
        kept = (ahead == 0) | np.where(ahead > 0, last_b[in_b], last_a[in_a])
        pairs = np.column_stack([a.ids[in_a[kept]], b.ids[in_b[kept]]])
    ids = {side: encoding.ids for side, encoding in encodings.items()}
    names = Setup(tokenizers.get("a"), tokenizers.get("b")).names
    return Hits(ids, pairs, len(text) > MAX_CHARS, dict(names.items()))
