"""Unreachable tokens: those in the vocabulary that the tokenizer does not produce from their own text."""

from functools import lru_cache

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer

NEVER_IN_UTF8 = frozenset({0xC0, 0xC1, *range(0xF5, 0x100)})
# Alone; after characters that start a word but seldom merge with what follows; and before a word.
_CONTEXTS = (
    ("", ""), ("§", ""), ("ж", ""), ("q", ""), ("ω", ""), ("7", ""), ("Q", ""), ("zq", ""), ("\n", ""),
    ("", "x"), ("x", "x"), ("", " x"), ("x", " x"), ("", "\n"),
)  # fmt: skip
_BATCH = 16_384


@lru_cache(maxsize=4)
def unreachable(tokenizer: Tokenizer) -> np.ndarray:
    """A mask by ID. A token is cleared as soon as one probe produces it."""
    mask = np.zeros(tokenizer.size, dtype=bool)
    waiting: dict[int, str] = {}
    unknown_id = tokenizer.unknown_id
    for token_id, raw in enumerate(tokenizer.all_bytes):
        if raw is None or token_id == unknown_id:
            continue
        try:
            waiting[token_id] = raw.decode()
        except UnicodeDecodeError:
            mask[token_id] = not _part_is_reachable(tokenizer, token_id, raw)
    total = len(waiting)
    for before, after in _CONTEXTS:
        ids = list(waiting)
        for first in range(0, len(ids), _BATCH):
            progress.report("Looking for unreachable tokens", total - len(waiting), total)
            batch = ids[first : first + _BATCH]
            produced = tokenizer.encode_ids([before + waiting[token_id] + after for token_id in batch])
            for token_id, found in zip(batch, produced, strict=True):
                if token_id in found:
                    del waiting[token_id]
    mask[list(waiting)] = True
    return mask


def _part_is_reachable(tokenizer: Tokenizer, token_id: int, raw: bytes) -> bool:
    """Part of a character is no text to probe with, so only the merges are asked."""
    if not NEVER_IN_UTF8.isdisjoint(raw):
        return False
    if len(raw) == 1 or tokenizer.spelling.word_end or token_id in tokenizer.added:
        return True
    with tokenizer.guard():
        merged = tokenizer.backend.model.tokenize(tokenizer.piece(token_id))
    return [token.id for token in merged] == [token_id]
