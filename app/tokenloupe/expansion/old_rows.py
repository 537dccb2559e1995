"""The rows that a model already has: what new ones are made from and measured against."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.neighbours import Nearest, nearest
from tokenloupe.core.reserved import is_reserved
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.rows.untrained import UntrainedRows

_SIMILAR_TOKENS = 8
_SAMPLE_ROWS, _POWER_ITERATIONS = 8000, 30


class _Centred(Matrix):
    def __init__(self, matrix: Matrix, centre: np.ndarray) -> None:
        self.stored = None
        self._matrix = matrix
        self._centre = centre

    @property
    def shape(self) -> tuple[int, int]:
        return self._matrix.shape

    @property
    def dtype(self) -> str:
        return "float32"

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        return self._matrix.take(rows) - self._centre


class OldRows:
    def __init__(self, checkpoint: Checkpoint, tokenizer: Tokenizer) -> None:
        self.checkpoint = checkpoint
        self.tokenizer = tokenizer
        self.embedding = checkpoint.embedding
        self.head = checkpoint.head if checkpoint.roles.head and not checkpoint.tied else None
        self.bias = checkpoint.bias
        tables = (self.embedding, self.head, self.bias)
        self.size = min(tokenizer.size, *(len(each) for each in tables if each is not None))  # with all rows
        self._similar: dict[tuple[int, ...], tuple[int, ...]] = {}

    @cached_property
    def is_token(self) -> np.ndarray:
        """False for padding rows."""
        return np.arange(len(self.embedding)) < self.size

    @cached_property
    def untrained(self) -> frozenset[int]:
        return frozenset(UntrainedRows(self.checkpoint, self.tokenizer).find())

    @cached_property
    def is_trained(self) -> np.ndarray:
        """True for ordinary tokens whose rows were trained."""
        others = [*self.untrained, *self.tokenizer.special_ids]
        return self.is_token & ~np.isin(np.arange(len(self.embedding)), others)

    @cached_property
    def reserved(self) -> tuple[int, ...]:
        """Tokens that only hold a place, were never trained, and that no template or config names."""
        tokenizer, checkpoint = self.tokenizer, self.checkpoint
        settings = {**tokenizer.config, **checkpoint.config, **checkpoint.text_config}
        named = str([value for key, value in settings.items() if key.endswith(("_token", "_template"))])
        numbered = [value for key, value in settings.items() if key.endswith(("_token_id", "_token_index"))]
        in_use = {i for value in numbered for i in (value if isinstance(value, list) else [value])}
        # T5's class would add its sentinels again, as new IDs.
        named += "".join(f"<extra_id_{number}>" for number in range(settings.get("extra_ids") or 0))
        pieces = ((i, tokenizer.piece(i)) for i in sorted(self.untrained - in_use))
        return tuple(i for i, piece in pieces if piece and is_reserved(piece) and piece not in named)

    @cached_property
    def centred(self) -> Matrix:
        """The embedding less its mean row. Without that, rows near the mean all resemble untrained ones."""
        return _Centred(self.embedding, self.mean_input)

    @cached_property
    def common_directions(self) -> np.ndarray:
        """The input rows' two principal axes, which tell how common a token is rather than what it means."""
        ids = np.flatnonzero(self.is_trained)
        sample = self.centred.finite_rows(ids[:: len(ids) // _SAMPLE_ROWS + 1])
        axes = sample[:2].T
        for _ in range(_POWER_ITERATIONS):
            axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
        return axes.T

    @cached_property
    def norms(self) -> np.ndarray:
        norms = self.embedding.norms[: self.size]
        return np.sort(norms[np.isfinite(norms)])

    @cached_property
    def mean_input(self) -> np.ndarray:
        return self.embedding.mean(self.size)

    @cached_property
    def mean_head(self) -> np.ndarray:
        return self.mean_input if self.head is None else self.head.mean(self.size)

    @cached_property
    def mean_bias(self) -> float:
        return 0.0 if self.bias is None else float(self.bias[: self.size].mean())

    def neighbours(self, rows: np.ndarray, k: int, exclude: Sequence[Sequence[int]]) -> list[Nearest]:
        """The tokens nearest to each row, by centred cosine."""
        return nearest(self.centred, rows - self.mean_input, k, "cosine", self.is_token, exclude)

    def similar(self, splits: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """For each split, the trained, ordinary tokens nearest to the mean of its pieces, without those."""
        if missing := list(dict.fromkeys(split for split in splits if split not in self._similar)):
            means = np.stack([self.embedding.rows(split).mean(axis=0) for split in missing])
            near = nearest(self.embedding, means, _SIMILAR_TOKENS, "cosine", self.is_trained, missing)
            for split, found in zip(missing, near, strict=True):
                self._similar[split] = tuple(found.ids.tolist()) or split
        return [self._similar[split] for split in splits]


@lru_cache(maxsize=1)
def old_rows(checkpoint: Checkpoint, tokenizer: Tokenizer) -> OldRows:
    return OldRows(checkpoint, tokenizer)
