"""Documents taken together as one array of code points, so that no measure loops over tokens in Python."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from tokenloupe.core.alignment import code_points, is_space
from tokenloupe.core.scripts import unspaced_mask

_CORES = os.cpu_count() or 1
_BATCH_CHARS = min(100_000 * _CORES, 1_000_000)
_LARGEST_BATCH_CHARS = 4_000_000
_BATCH_DOCUMENTS = 20_000


def in_batches(documents: Iterable[str]) -> Iterator[list[str]]:
    """Enough documents at a time to keep every core busy, and no more."""
    batch: list[str] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += len(document)
        is_enough = size >= _BATCH_CHARS and (len(batch) >= _CORES or size >= _LARGEST_BATCH_CHARS)
        if is_enough or len(batch) >= _BATCH_DOCUMENTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Batch:
    """The documents joined, each followed by a line end that belongs to none of them."""

    def __init__(self, documents: Sequence[str]) -> None:
        self.documents = documents
        self.text = "\n".join(documents) + "\n"
        self.raw = self.text.encode()
        self.codes = code_points(self.text)
        self.lengths = np.fromiter(map(len, documents), np.int64, len(documents))
        self.starts = np.cumsum(self.lengths + 1) - self.lengths - 1
        space = is_space(self.codes)
        after_space = np.concatenate(([True], space[:-1]))
        # At each character, how many words have begun, and how many have ended.
        self.words_begun = np.cumsum(after_space & ~space, dtype=np.int32)
        self.words_ended = self.words_begun - ~space
        self.words = int(self.words_begun[-1])
        self.visible_characters = len(space) - int(np.count_nonzero(space))
        self.bytes = len(self.raw) - len(documents)
        self.characters = len(self.text) - len(documents)

    @cached_property
    def unspaced_characters(self) -> int:
        return 0 if self.text.isascii() else int(np.count_nonzero(unspaced_mask()[self.codes]))
