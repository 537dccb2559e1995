"""The characters of a text that its token IDs no longer hold."""

import unicodedata
from collections import Counter

import numpy as np
import regex

from tokenloupe.core.alignment import code_points
from tokenloupe.corpus.batch import Batch
from tokenloupe.corpus.pieces import Pieces

_END = b"\xff"  # never part of UTF-8
_END_CODE = 0xDCFF  # what "surrogateescape" makes of it
# NFKC changes what these mean: 10² is not 102, nor 1½ 11⁄2, nor ℝ R.
_MEANINGFUL = regex.compile(r"([\p{dt=Super}\p{dt=Sub}\p{dt=Fraction}\p{dt=Font}\p{dt=Circle}]+)")


def one_form(text: str) -> str:
    """The same for texts that differ only in composition, width, ligatures or the kind of a space."""
    if unicodedata.is_normalized("NFKC", text):
        return text
    parts = _MEANINGFUL.split(text)
    parts[::2] = [unicodedata.normalize("NFKC", part) for part in parts[::2]]
    return "".join(parts)


def lost_characters(
    batch: Batch, pieces: Pieces, ids: np.ndarray, token_counts: np.ndarray
) -> tuple[Counter[str], np.ndarray]:
    """Each document's characters less those that its tokens spell: by character, and by document.

    A changed character counts as lost, unless it has only become an equivalent Unicode form.
    """
    restored = b"".join(np.insert(pieces.bytes[ids], np.cumsum(token_counts), _END).tolist())
    if pieces.adds_leading_space:
        restored = restored.removeprefix(b" ").replace(_END + b" ", _END)
    if restored.replace(_END, b"\n") == batch.raw:
        return Counter(), np.zeros(len(token_counts), dtype=np.int64)

    after = code_points(one_form(restored.decode(errors="surrogateescape")))
    before = code_points(one_form(chr(_END_CODE).join([*batch.documents, ""])))
    size = int(max(before.max(), after.max())) + 1
    is_short = np.bincount(before, minlength=size) > np.bincount(after, minlength=size)
    is_short[ord(" ")] = True  # spaces gained in one document must not hide those lost in another

    keys, had = _count_by_document(before, is_short)
    kept_keys, kept = _count_by_document(after, is_short)
    _, here, there = np.intersect1d(keys, kept_keys, assume_unique=True, return_indices=True)
    had[here] -= kept[there]
    lost = np.bincount(keys % size, weights=had.clip(0))
    by_document = np.bincount(keys // size, had.clip(0), len(token_counts)).astype(np.int64)
    by_character = Counter({chr(code): int(lost[code]) for code in np.flatnonzero(lost).tolist()})
    return by_character, np.minimum(by_document, batch.lengths)  # the one form can be the longer


def _count_by_document(codes: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.flatnonzero(wanted[codes])
    documents = np.searchsorted(np.flatnonzero(codes == _END_CODE), places)
    return np.unique(documents * len(wanted) + codes[places], return_counts=True)
