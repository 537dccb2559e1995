"""Choosing the text to train on: a few passages for each new token, never from the held-out lines."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer

MAX_PASSAGES = 4000
_PASSAGE_BYTES = 160
_BATCH = 2000
_MAX_SCANNED = 200_000
_MAX_SAMPLED, _SAMPLED_BYTES = 20_000, 600
_Item = TypeVar("_Item")


def cut(document: str, size: int = _PASSAGE_BYTES) -> Iterator[str]:
    """Parts of about `size` bytes, cut before a space where there is one."""
    length = max(1, size * len(document) // max(1, len(document.encode())))
    begin = 0
    while len(document) - begin > length * 1.25:
        space = document.rfind(" ", begin + length // 2, begin + length + 1)
        end = space if space > begin else begin + length
        yield document[begin:end]
        begin = end
    yield document[begin:]


def within(items: Sequence[_Item], size_of: Callable[[_Item], int], total: int) -> list[_Item]:
    """The first items, up to the one with which their sizes reach `total`."""
    return list(items[: bisect_left(list(accumulate(map(size_of, items))), total) + 1])


def random_passages(documents: Sequence[str], size: int, seed: int) -> list[str]:
    """From all over the documents, of about `size` bytes together."""
    some = documents[:: len(documents) // _MAX_SAMPLED + 1]
    parts = [part for text in some for part in cut(text[: 2 * size], _SAMPLED_BYTES) if part.strip()]
    shuffled = [parts[at] for at in np.random.default_rng(seed).permutation(len(parts))]
    return within(shuffled, lambda part: len(part.encode()), size)


def passages_by_token(
    documents: Sequence[str], new: Tokenizer, first_id: int, per_token: int, seed: int
) -> dict[int, list[str]]:
    """For each new ID that occurs, up to `per_token` passages that hold it."""
    parts = list(dict.fromkeys(part for document in documents for part in cut(document) if part.strip()))
    order = np.random.default_rng(seed).permutation(len(parts))[:_MAX_SCANNED].tolist()
    found: dict[int, list[str]] = {}
    for first in range(0, len(order), _BATCH):
        progress.report("Finding passages with the new tokens", first, len(order))
        batch = [parts[index] for index in order[first : first + _BATCH]]
        for text, ids in zip(batch, new.encode_ids(batch), strict=True):
            for token_id in {i for i in ids if i >= first_id}:
                if len(texts := found.setdefault(token_id, [])) < per_token:
                    texts.append(text)
    return found


def choose_passages(
    documents: Sequence[str], new: Tokenizer, first_id: int, per_token: int, seed: int
) -> list[str]:
    """Round by round, so that every token has its first passage before any has its second."""
    found = passages_by_token(documents, new, first_id, per_token, seed)
    rounds = (texts[turn] for turn in range(per_token) for texts in found.values() if turn < len(texts))
    return list(dict.fromkeys(rounds))[: max(MAX_PASSAGES, len(found))]
