"""One tokenizer's tokens for a text, ready to show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tokenloupe.compare.rows import RowNames, RowVerdict
from tokenloupe.core.alignment import DROPPED, bare_size
from tokenloupe.core.display import show_token
from tokenloupe.core.tokenizer import Encoding, Tokenizer
from tokenloupe.sources import Side


@dataclass(frozen=True)
class TextOptions:
    special_tokens: bool = False
    chat_template: bool = False
    templates: Mapping[Side, str] = field(default_factory=dict)  # in place of the tokenizers' own


@dataclass(frozen=True)
class Token:
    id: int
    piece: str  # as the vocabulary spells it
    text: str  # as a person reads it
    label: str  # with whitespace and invisible characters made visible
    start: int
    end: int
    row: RowVerdict | None  # None without a model
    row_holds: str | None  # the token that the row was trained for, where that is known


@dataclass(frozen=True)
class Lane:
    """Tokens as arrays; the lists have an entry per distinct ID, so a long text stays cheap to hand over."""

    name: str
    encoding: Encoding
    entries: np.ndarray  # each token's place in the lists
    distinct_ids: np.ndarray
    pieces: list[str]
    texts: list[str]
    labels: list[str]
    sizes: np.ndarray
    unknown_id: int | None
    verdicts: list[RowVerdict | None]
    row_texts: list[str | None]
    row_labels: list[str]

    def __len__(self) -> int:
        return len(self.entries)

    @property
    def token_count(self) -> int:
        return int(np.count_nonzero(self.encoding.ids != DROPPED))

    def count_verdict(self, verdict: RowVerdict) -> int:
        if verdict not in self.verdicts:
            return 0
        return int(np.array([each == verdict for each in self.verdicts])[self.entries].sum())

    def token(self, index: int, text: str) -> Token:
        encoding, entry = self.encoding, self.entries[index]
        token_id, start, end = (
            int(encoding.ids[index]),
            int(encoding.starts[index]),
            int(encoding.ends[index]),
        )
        if token_id == DROPPED:
            return Token(
                DROPPED,
                "",
                text[start:end],
                show_token(text[start : min(end, start + 40)]),
                start,
                end,
                None,
                None,
            )
        shown = self.pieces[entry], self.texts[entry], self.labels[entry]
        return Token(token_id, *shown, start, end, self.verdicts[entry], self.row_texts[entry])


class _Spelt(NamedTuple):
    piece: str
    text: str
    label: str
    size: int


_spelt: WeakKeyDictionary[Tokenizer, dict[int, _Spelt]] = WeakKeyDictionary()


def _distinct(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique` with the inverse, but in linear time."""
    present = np.zeros(ids.max(initial=0) + 2, dtype=bool)
    present[ids - DROPPED] = True
    found = np.flatnonzero(present)
    places = np.empty(len(present), dtype=np.int32)
    places[found] = np.arange(len(found))
    return found + DROPPED, places[ids - DROPPED]


def _transposed(rows: Iterable[tuple[Any, ...]], width: int) -> list[list[Any]]:
    return list(map(list, zip(*rows, strict=True))) or [[] for _ in range(width)]


def build_lane(side: Side, tokenizer: Tokenizer, encoding: Encoding, names: RowNames | None) -> Lane:
    distinct_ids, entries = _distinct(encoding.ids)
    distinct = distinct_ids.tolist()
    known = _spelt.setdefault(tokenizer, {DROPPED: _Spelt("", "", "", 0)})
    for token_id in set(distinct).difference(known):
        piece, text = tokenizer.piece(token_id) or "", tokenizer.text(token_id) or ""
        size = bare_size(tokenizer.token_bytes(token_id) or b"")
        known[token_id] = _Spelt(piece, text, tokenizer.label(token_id), size)
    pieces, texts, labels, sizes = _transposed(map(known.__getitem__, distinct), 4)
    verdicts, row_texts, row_labels = _transposed(
        names.hits(side, distinct) if names else [(None, None, "")] * len(distinct), 3
    )
    return Lane(
        tokenizer.name,
        encoding,
        entries,
        distinct_ids,
        pieces,
        texts,
        labels,
        np.array(sizes, dtype=np.int32),
        tokenizer.unknown_id,
        verdicts,
        row_texts,
        row_labels,
    )
