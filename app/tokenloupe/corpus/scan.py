"""One pass over a corpus: the next batch is encoded while this one is counted."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.corpus.batch import Batch, in_batches
from tokenloupe.corpus.tally import Tally

_AHEAD = 2


def scan(tallies: Sequence[Tally], documents: Iterable[str]) -> Iterator[tuple[Batch, list[np.ndarray]]]:
    """Feed every tally, and give each batch with its documents' token counts under each tokenizer."""
    waiting: deque[tuple[list[str], Tally, Future[list[Any]]]] = deque()
    counts: list[np.ndarray] = []
    batch: Batch

    def finish(leave: int) -> Iterator[tuple[Batch, list[np.ndarray]]]:
        nonlocal batch, counts
        while len(waiting) > leave:
            progress.check_cancelled()
            texts, tally, encoded = waiting.popleft()
            if not counts:
                batch = Batch(texts)
            counts.append(tally.add(batch, encoded.result()))
            if len(counts) == len(tallies):
                yield batch, counts
                counts = []

    pool = ThreadPoolExecutor(_AHEAD)
    try:
        for texts in in_batches(documents):
            for tally in tallies:
                waiting.append((texts, tally, pool.submit(tally.encode, texts)))
                yield from finish(leave=_AHEAD)
        yield from finish(leave=0)
    finally:
        pool.shutdown(cancel_futures=True)
