"""The characters of a text that its token IDs no longer hold."""

from collections import Counter

import numpy as np

from tokenloupe.core.alignment import code_points
from tokenloupe.corpus.batch import Batch
from tokenloupe.corpus.pieces import Pieces

_END = b"\xff"  # never part of UTF-8
_END_CODE = 0xDCFF  # what "surrogateescape" makes of it


def lost_characters(batch: Batch, pieces: Pieces, ids: np.ndarray, token_counts: np.ndarray) -> Counter[str]:
    """Each document's characters, less those that its tokens spell. A changed character counts as lost."""
    restored = b"".join(np.insert(pieces.bytes[ids], np.cumsum(token_counts), _END).tolist())
    if pieces.adds_leading_space:
        restored = restored.removeprefix(b" ").replace(_END + b" ", _END)
    if restored.replace(_END, b"\n") == batch.raw:
        return Counter()

    after = code_points(restored.decode(errors="surrogateescape"))
    before = batch.codes.copy()
    before[batch.starts + batch.lengths] = _END_CODE
    size = int(max(before.max(), after.max())) + 1
    is_short = np.bincount(before, minlength=size) > np.bincount(after, minlength=size)
    is_short[ord(" ")] = True  # spaces gained in one document must not hide those lost in another

    keys, had = _count_by_document(before, is_short)
    kept_keys, kept = _count_by_document(after, is_short)
    _, here, there = np.intersect1d(keys, kept_keys, assume_unique=True, return_indices=True)
    had[here] -= kept[there]
    lost = np.bincount(keys % len(is_short), weights=had.clip(0))
    return Counter({chr(code): int(lost[code]) for code in np.flatnonzero(lost).tolist()})


def _count_by_document(codes: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(wanted[codes])
    documents = np.searchsorted(np.flatnonzero(codes == _END_CODE), places)
    return np.unique(documents * len(wanted) + codes[places], return_counts=True)
