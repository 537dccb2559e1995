"""Every token's text in one buffer: it crosses to the window in one copy, and is searched with numpy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenloupe.core.display import show_token


@dataclass(frozen=True)
class Packed:
    data: bytes
    edges: np.ndarray  # item `i` is `data[edges[i]:edges[i + 1]]`

    @classmethod
    def of(cls, items: Sequence[bytes]) -> "Packed":
        lengths = np.fromiter(map(len, items), np.int64, len(items))
        return cls(b"".join(items), np.concatenate([[0], np.cumsum(lengths)]))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.edges[index] : self.edges[index + 1]]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.edges)

    def containing(self, needle: bytes) -> np.ndarray:
        """The items that contain `needle`, in order."""
        data = np.frombuffer(self.data, np.uint8)
        if not needle or len(needle) > len(data):
            return np.arange(0 if needle else len(self))
        starts = np.flatnonzero(data[: len(data) - len(needle) + 1] == needle[0])
        for offset in range(1, len(needle)):
            starts = starts[data[starts + offset] == needle[offset]]
        items = np.searchsorted(self.edges, starts, "right") - 1
        items = items[starts + len(needle) <= self.edges[items + 1]]
        return items[np.diff(items, prepend=-1) > 0]


def fold(raw: bytes) -> bytes:
    """Without case, so that a search for "paris" finds "Paris"."""
    if raw.isascii():
        return raw.lower()
    return raw.decode(errors="surrogateescape").casefold().encode(errors="surrogateescape")


@dataclass(frozen=True)
class TokenTexts:
    exact: Packed
    folded: Packed

    @classmethod
    def of(cls, items: Sequence[bytes]) -> "TokenTexts":
        return cls(Packed.of(items), Packed.of([fold(item) for item in items]))

    def __len__(self) -> int:
        return len(self.exact)

    def label(self, index: int) -> str:
        return show_token(self.exact[index])
