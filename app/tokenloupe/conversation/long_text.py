"""Encoding a text of megabytes in windows. At once, `tokenizers` takes over 100 bytes for each character."""

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Encoding, Tokenizer

_WINDOW = 200_000
_OVERLAP = 4_000
_AGREED = 8  # tokens in a row


def encode_long(tokenizer: Tokenizer, text: str, special_tokens: bool) -> Encoding:
    """As `tokenizer.encode`. Windows overlap, and are joined where both give the same tokens."""
    done: list[np.ndarray] = []
    start, stop, skip = 0, _WINDOW, 0
    held = _window(tokenizer, text, start, stop, special_tokens)
    while stop < len(text):
        progress.check_cancelled()
        starts = held[1]
        restart = int(starts[max(0, np.searchsorted(starts, stop - _OVERLAP) - 1)])
        following = _window(tokenizer, text, restart, stop + _WINDOW, special_tokens)
        if (seam := _seam(held, following, stop - _OVERLAP // 2)) and seam[0] > skip:
            done.append(held[:, skip : seam[0]])
            held, start, skip, stop = following, restart, seam[1], stop + _WINDOW
        else:  # such as in one endless word
            stop += stop - start
            held = _window(tokenizer, text, start, stop, special_tokens)
    ids, starts, ends, inserted = np.concatenate([*done, held[:, skip:]], axis=1)
    return Encoding(ids, starts, ends, inserted.astype(bool))


def _window(tokenizer: Tokenizer, text: str, start: int, stop: int, special_tokens: bool) -> np.ndarray:
    """A row each for the IDs, their starts and ends in the whole text, and whether they were inserted."""
    found = tokenizer.encode(text[start:stop], special_tokens)
    return np.stack([found.ids, found.starts + start, found.ends + start, found.inserted])


def _seam(left: np.ndarray, right: np.ndarray, offset: int) -> tuple[int, int] | None:
    """Where each window has reached `offset`, if they go on alike from there."""
    a, b = (int(np.searchsorted(side[1], offset)) for side in (left, right))
    run = left[:, a : a + _AGREED]
    return (a, b) if run.shape[1] == _AGREED and np.array_equal(run, right[:, b : b + _AGREED]) else None
