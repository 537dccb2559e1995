"""Distinct rows for tokens that have none, or none that learnt anything: the mean of the token's pieces."""

import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from tokenloupe.checks.case import Case
from tokenloupe.checks.vocabularies import rebuilt
from tokenloupe.core.checkpoint import Tensor
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.tokenizer import Tokenizer

_MOST_PIECES = 4  # the mean of more is too close to the mean of all rows
# The share of an unrelated row, mixed in so that tokens with the same pieces still differ.
_OWN_SHARE = 0.2


def starting_rows(case: Case, tensor: Tensor, ids: Iterable[int]) -> dict[int, np.ndarray]:
    """The weights sum to one, so a new head row scores like its pieces and takes over no text."""
    wanted = list(ids)
    stored = tensor.array()
    matrix = Matrix(stored.reshape(len(stored), -1))
    tokenizer = case.tokenizer if case.stored_tokenizer else None
    unusable = frozenset(wanted)
    rows = {}
    for token_id in wanted:
        parts = [part for part in _pieces(tokenizer, token_id) if part < len(matrix) and part not in unusable]
        unrelated = np.random.default_rng(token_id).integers(len(matrix) // 50, len(matrix) // 2, size=3)
        others = matrix.rows(unrelated)
        centre = matrix.rows(parts[-_MOST_PIECES:]).mean(axis=0) if parts else others[1:].mean(axis=0)
        row = (1 - _OWN_SHARE) * centre + _OWN_SHARE * others[0]
        rows[token_id] = row.reshape(stored.shape[1:])
    return rows


def _pieces(tokenizer: Tokenizer | None, token_id: int) -> list[int]:
    text = tokenizer.text(token_id) if tokenizer else None
    if not tokenizer or not text:
        return []
    # A marker's brackets say nothing about it, and all markers share them.
    words = " ".join(re.findall(r"[^\W_]+", text)) or text
    return _without_added(tokenizer).encode_ids([f" {words}"])[0]


@lru_cache(maxsize=1)
def _without_added(tokenizer: Tokenizer) -> Tokenizer:
    return rebuilt(tokenizer, {"added_tokens": []})
