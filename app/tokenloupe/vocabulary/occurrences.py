"""Where given tokens occur in a corpus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count
from tokenloupe.formats.data import DataReader, DataSource, decoder_of
from tokenloupe.sources import TokenizerSource

_BATCH_CHARS = 500_000
_CONTEXT_CHARS = 40


@dataclass(frozen=True)
class Occurrence:
    count: int
    first_document: int  # from 1
    excerpt: str


@dataclass(frozen=True)
class Occurrences:
    documents: int
    tokens: int
    found: dict[int, Occurrence]

    def times(self, token_id: int) -> int:
        return self.found[token_id].count if token_id in self.found else 0

    def summary(self, suspects: Sequence[int]) -> str:
        times = [self.found[token_id].count for token_id in suspects if token_id in self.found]
        corpus = count(self.documents, "document")
        if not times:
            return f"No under-trained token occurs in your {corpus}."
        tokens, verb = count(len(times), "under-trained token"), "occurs" if len(times) == 1 else "occur"
        return f"{tokens} {verb} in your {corpus}, {count(sum(times), 'time')} in all."


def find_occurrences(source: TokenizerSource, data: DataSource, ids: Iterable[int]) -> Occurrences:
    tokenizer, reader = source.open(), DataReader(data)
    counts = np.zeros(tokenizer.size, np.int64)
    unseen = set(ids)
    firsts: dict[int, tuple[int, str]] = {}
    documents = 0
    for batch in _batches(reader.documents(decoder_of(tokenizer))):
        progress.report("Scanning the corpus", reader.bytes_read, reader.total_bytes, "bytes")
        encoded = tokenizer.encode_ids(batch)
        counts += np.bincount(np.fromiter(chain.from_iterable(encoded), np.int64), minlength=len(counts))
        for text, found in zip(batch, encoded, strict=True):
            documents += 1
            if new := unseen.intersection(found):
                unseen -= new
                firsts |= {i: (documents, excerpt) for i, excerpt in _excerpts(tokenizer, text, new).items()}
    occurrences = {i: Occurrence(int(counts[i]), *first) for i, first in firsts.items()}
    return Occurrences(documents, int(counts.sum()), occurrences)


def _batches(texts: Iterator[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    chars = 0
    for text in texts:
        batch.append(text)
        chars += len(text) + 1
        if chars > _BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    yield batch


def _excerpts(tokenizer: Tokenizer, text: str, ids: set[int]) -> dict[int, str]:
    encoding = tokenizer.encode(text)
    places = {token_id: np.argmax(encoding.ids == token_id) for token_id in ids}
    return {
        token_id: text[max(0, encoding.starts[at] - _CONTEXT_CHARS) : encoding.ends[at] + _CONTEXT_CHARS]
        for token_id, at in places.items()
    }
