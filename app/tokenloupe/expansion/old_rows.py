"""The rows that a model already has: what new ones are made from and measured against."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from tokenloupe.compare.sources import TokenizerSource
from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.neighbours import Nearest, nearest
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.vocabulary.untrained import score_rows

_SIMILAR_TOKENS = 8
_QUERIES_PER_REPORT = 256


class OldRows:
    def __init__(self, checkpoint: Checkpoint, tokenizer: Tokenizer) -> None:
        self.checkpoint, self.tokenizer = checkpoint, tokenizer
        self.embedding = checkpoint.embedding
        self.head = checkpoint.head if checkpoint.roles.head and not checkpoint.tied else None
        self.bias = checkpoint.bias
        self._similar: dict[tuple[int, ...], tuple[int, ...]] = {}

    @cached_property
    def is_token(self) -> np.ndarray:
        """False for padding rows."""
        return np.arange(len(self.embedding)) < self.tokenizer.size

    @cached_property
    def untrained(self) -> frozenset[int]:
        scores = score_rows(self.checkpoint.name, TokenizerSource(self.checkpoint.name), k=0)
        return frozenset(np.flatnonzero(scores.values < scores.result.threshold).tolist())

    @cached_property
    def is_trained(self) -> np.ndarray:
        """True for ordinary tokens whose rows were trained."""
        trained = self.is_token.copy()
        trained[[*self.untrained, *self.tokenizer.special_ids]] = False
        return trained

    @cached_property
    def norms(self) -> np.ndarray:
        norms = self.embedding.norms[: self.tokenizer.size]
        return np.sort(norms[np.isfinite(norms)])

    @cached_property
    def mean_input(self) -> np.ndarray:
        return self._mean(self.embedding)

    @cached_property
    def mean_head(self) -> np.ndarray:
        return self.mean_input if self.head is None else self._mean(self.head)

    @cached_property
    def mean_bias(self) -> float:
        return 0.0 if self.bias is None else float(self.bias[: self.tokenizer.size].mean())

    def _mean(self, matrix: Matrix) -> np.ndarray:
        total = np.zeros(matrix.width)
        for _, block in matrix.blocks(0, self.tokenizer.size):
            total += block.sum(axis=0)
        return (total / self.tokenizer.size).astype(np.float32)

    def nearest(
        self, rows: np.ndarray, k: int, exclude: Sequence[Sequence[int]], allowed: np.ndarray | None = None
    ) -> list[Nearest]:
        found: list[Nearest] = []
        for first in range(0, len(rows), _QUERIES_PER_REPORT):
            progress.report("Finding neighbours", first, len(rows))
            part = slice(first, first + _QUERIES_PER_REPORT)
            mask = self.is_token if allowed is None else allowed
            found += nearest(self.embedding, rows[part], k, "cosine", mask, exclude[part])
        return found

    def similar(self, splits: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """For each split, the trained, ordinary tokens nearest to the mean of its pieces, without those."""
        if missing := list(dict.fromkeys(split for split in splits if split not in self._similar)):
            means = np.stack([self.embedding.rows(split).mean(axis=0) for split in missing])
            for split, found in zip(
                missing, self.nearest(means, _SIMILAR_TOKENS, missing, self.is_trained), strict=True
            ):
                self._similar[split] = tuple(found.ids.tolist()) or split
        return [self._similar[split] for split in splits]


@lru_cache(maxsize=1)
def old_rows(checkpoint: Checkpoint, tokenizer: Tokenizer) -> OldRows:
    return OldRows(checkpoint, tokenizer)
