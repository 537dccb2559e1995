"""The one definition of an untrained row. Doctor, Embeddings and Expand all ask here.

A row is untrained if it shows a sign of never having learnt (`signs.py`), or if it is a row of the embedding
and its score is low (`scores.py`). Which other rows are asked about does not matter.
"""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from tokenloupe.core.checkpoint import Checkpoint, MatrixName
from tokenloupe.core.reserved import is_marker, is_reserved
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.rows.scores import RowScores
from tokenloupe.rows.signs import USUAL_DEVIATION, Sign, find_signs, noise_at_the_end


class UntrainedRows:
    def __init__(self, checkpoint: Checkpoint, tokenizer: Tokenizer, new_ids: Collection[int] = ()) -> None:
        """`new_ids` are tokens that a fine-tune is known to have added, wherever the tokenizer keeps them."""
        self._checkpoint = checkpoint
        self._tokenizer = tokenizer
        self._new_ids = new_ids
        # Rows below this ID show what a trained one is like.
        self._ordinary = tokenizer.model_size
        while self._ordinary > 1 and self._ordinary - 1 in new_ids:
            self._ordinary -= 1

    @cached_property
    def scores(self) -> RowScores:
        return RowScores(self._checkpoint, self._tokenizer, self._spare_markers)

    def _spare_markers(self) -> list[int]:
        """Special tokens that are twins of each other: reserved by the publisher, and never trained."""
        special = self._tokenizer.special_ids
        return [item for item, sign in self.never_learnt(special).items() if sign.twin in special]

    def find(self, ids: Iterable[int] | None = None) -> dict[int, Sign]:
        """The untrained rows of the embedding, among `ids` or among all tokens, each with its sign."""
        ids = range(self._tokenizer.size) if ids is None else list(ids)
        return self.hardly_learnt(ids) | self.never_learnt(ids)

    def hardly_learnt(self, ids: Iterable[int]) -> dict[int, Sign]:
        """Rows of the embedding whose score is low, as a glitch token's is.

        Special and added tokens are spared unless they are reserved: they work well with low scores.
        """
        tokenizer = self._tokenizer
        late = {
            *tokenizer.special_ids,
            *self._new_ids,
            *(item for item in tokenizer.added if item >= self._ordinary),
        }
        spared = {item for item in late if not is_reserved(tokenizer.piece(item))}
        low = set(np.flatnonzero(self.scores.values < self.scores.threshold).tolist()) - spared
        return dict.fromkeys(sorted(low.intersection(ids)), Sign("low"))

    def never_learnt(self, ids: Iterable[int], side: MatrixName = "input") -> dict[int, Sign]:
        """Rows of the embedding or the head that are zero, the mean, a twin of another or noise."""
        checkpoint, tokenizer = self._checkpoint, self._tokenizer
        matrix = checkpoint.embedding if side == "input" else checkpoint.head
        asked = sorted(item for item in ids if item < len(matrix))
        deviation = checkpoint.text_config.get("initializer_range")
        deviation = deviation if isinstance(deviation, float) and deviation else USUAL_DEVIATION
        ordinary = min(self._ordinary, len(matrix))
        new = {
            item
            for item in asked
            if item >= ordinary
            or item in self._new_ids
            or item in tokenizer.added
            or is_marker(tokenizer.piece(item))
        }
        # Some tools put new tokens into the vocabulary itself, where only their rows give them away.
        if late := [item for item in asked if item >= ordinary // 2 and item not in new]:
            start = noise_at_the_end(matrix, ordinary, deviation)
            new.update(item for item in late if item >= start)
        return find_signs(matrix, asked, ordinary, sorted(new), deviation)
