"""One pass over a corpus: the next batch is encoded while this one is counted."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from tokenloupe.core import progress
from tokenloupe.corpus.batch import Batch, in_batches
from tokenloupe.corpus.chats import Conversation
from tokenloupe.corpus.tally import Counts, Tally

_AHEAD = 2


def scan(tallies: Sequence[Tally], documents: Iterable[str]) -> Iterator[tuple[Batch, list[Counts]]]:
    """Feed every tally, and give each batch with its documents' counts under each tokenizer.

    Of a `Conversation`, each tally counts its own rendering, and the batch holds the plain text.
    """
    waiting: deque[tuple[list[str], list[str], Tally, Future[list[Any]]]] = deque()
    counts: list[Counts] = []
    batch: Batch

    def finish(leave: int) -> Iterator[tuple[Batch, list[Counts]]]:
        nonlocal batch, counts
        while len(waiting) > leave:
            progress.check_cancelled()
            texts, own, tally, encoded = waiting.popleft()
            if not counts:
                batch = Batch(texts)
            counts.append(tally.add(batch if own is texts else Batch(own), encoded.result()))
            if len(counts) == len(tallies):
                yield batch, counts
                counts = []

    pool = ThreadPoolExecutor(_AHEAD)
    try:
        for texts in in_batches(documents):
            has_chats = Conversation in set(map(type, texts))
            for place, tally in enumerate(tallies):
                own = [_as_counted(text, place) for text in texts] if has_chats else texts
                waiting.append((texts, own, tally, pool.submit(tally.encode, own)))
                yield from finish(leave=_AHEAD)
        yield from finish(leave=0)
    finally:
        pool.shutdown(cancel_futures=True)


def _as_counted(text: str, tally: int) -> str:
    return text.renderings[tally] if isinstance(text, Conversation) else text
