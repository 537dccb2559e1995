"""Text that a tokenizer leaves out without even an unknown token."""

from functools import cache

import numpy as np

from tokenloupe.core.alignment import DROPPED, code_points, is_space
from tokenloupe.core.tokenizer import Encoding, Tokenizer


def encode_with_dropped(tokenizer: Tokenizer, text: str, special_tokens: bool) -> Encoding:
    """The tokens, with a `DROPPED` stand-in for each run of visible text that none of them covers."""
    encoding = tokenizer.encode(text, special_tokens)
    starts, ends = encoding.starts, encoding.ends
    changes = np.bincount(starts, minlength=len(text) + 1) - np.bincount(ends, minlength=len(text) + 1)
    uncovered = (np.cumsum(changes)[: len(text)] == 0) & ~is_space(code_points(text))
    if not uncovered.any():
        return encoding
    runs = np.flatnonzero(np.diff(uncovered, prepend=False, append=False)).reshape(-1, 2)
    places = np.searchsorted(np.maximum.accumulate(starts), runs[:, 1])

    @cache
    def joins(before: str, run: str) -> bool:
        # Composing "e" and an accent into one letter credits the letter to the "e" alone.
        whole, head = tokenizer.normalise(before + run), tokenizer.normalise(before)
        return not whole.startswith(head)

    lost = np.ones(len(runs), dtype=bool)
    for index, ((start, end), place) in enumerate(zip(runs.tolist(), places.tolist(), strict=True)):
        if start and place and ends[place - 1] == start and joins(text[start - 1], text[start:end]):
            ends[place - 1], lost[index] = end, False
    runs, places = runs[lost], places[lost]
    return Encoding(
        np.insert(encoding.ids, places, DROPPED),
        np.insert(starts, places, runs[:, 0]),
        np.insert(ends, places, runs[:, 1]),
        np.insert(encoding.inserted, places, False),
    )
