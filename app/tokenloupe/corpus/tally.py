"""Running totals of one tokenizer over batches. Their size does not depend on the corpus's."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.corpus.batch import Batch
from tokenloupe.corpus.loss import lost_characters
from tokenloupe.corpus.pieces import Pieces
from tokenloupe.corpus.results import CorpusResult

RENYI_ORDER = 2.5
_UNSPACED_SHARE = 0.2


def renyi_efficiency(counts: np.ndarray, vocabulary_size: int) -> float | None:
    if vocabulary_size < 2 or not counts.any():
        return None
    shares = counts[counts > 0] / counts.sum()
    return abs(float(np.log2((shares**RENYI_ORDER).sum()) / (1 - RENYI_ORDER) / np.log2(vocabulary_size)))


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


class Counts(NamedTuple):
    """Of each document in a batch."""

    tokens: np.ndarray
    lost: np.ndarray
    characters: np.ndarray


class Tally:
    def __init__(self, tokenizer: Tokenizer, pieces: Pieces | None = None) -> None:
        self.tokenizer = tokenizer
        self._pieces = pieces or Pieces(tokenizer)
        self._uses = np.zeros(tokenizer.size, dtype=np.int64)
        self._totals: Counter[str] = Counter()
        self._lost: Counter[str] = Counter()
        self._document_lengths: Counter[int] = Counter()
        # Such tokens spell the text byte for byte, so their sizes stand in for the slow offsets.
        self._is_verbatim = (
            tokenizer.spelling.byte_level
            and not tokenizer.steps("normalizer")
            and not self._pieces.adds_leading_space
        )

    def encode(self, documents: Sequence[str]) -> list[Any]:
        """Runs on all cores and lets other threads run, so it can overlap with `add`."""
        return self._encode(documents, with_offsets=not self._is_verbatim)

    def _encode(self, documents: Sequence[str], with_offsets: bool) -> list[Any]:
        backend = self.tokenizer.backend
        with self.tokenizer.guard():
            encode = backend.encode_batch if with_offsets else backend.encode_batch_fast
            return encode(documents, add_special_tokens=False)

    def _spans(
        self, batch: Batch, encodings: Sequence[Any], ids: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Each token's start and end in the batch's text."""
        if self._is_verbatim:
            sizes = self._pieces.sizes[ids]
            if sizes.sum() == batch.bytes:
                ends = np.cumsum(sizes) + np.repeat(np.arange(len(counts)), counts)
                begun = np.cumsum(np.frombuffer(batch.raw, np.uint8) & 0xC0 != 0x80, dtype=np.int32)
                return np.column_stack([begun[ends - sizes] - 1, begun[ends - 1]])
            encodings = self._encode(batch.documents, with_offsets=True)  # it dropped something
        offsets = chain.from_iterable(chain.from_iterable(map(attrgetter("offsets"), encodings)))
        spans = np.fromiter(offsets, np.int64, 2 * len(ids)).reshape(len(ids), 2)
        return spans + np.repeat(batch.starts, counts)[:, None]

    def add(self, batch: Batch, encodings: Sequence[Any]) -> Counts:
        counts = np.fromiter(map(len, encodings), np.int64, len(encodings))
        total = int(counts.sum())
        ids = np.fromiter(chain.from_iterable(map(attrgetter("ids"), encodings)), np.int64, total)
        self._pieces.learn(ids)
        spans = self._spans(batch, encodings, ids, counts)
        self._uses += np.bincount(ids, minlength=len(self._uses))
        lost, lost_by_document = lost_characters(batch, self._pieces, ids, counts)
        self._lost += lost
        self._document_lengths.update(counts.tolist())
        self._totals.update(
            bytes=batch.bytes,
            characters=batch.characters,
            visible=batch.visible_characters,
            unspaced=batch.unspaced_characters,
            words=batch.words,
            lost=int(lost_by_document.sum()),
            whole_words=self._whole_words(batch, ids, spans),
        )
        return Counts(counts, lost_by_document, batch.lengths)

    def _whole_words(self, batch: Batch, ids: np.ndarray, spans: np.ndarray) -> int:
        """Words that exactly one token touches, if it is not the unknown token."""
        counted = self._pieces.is_visible[ids] & (spans[:, 1] > spans[:, 0])
        first = batch.words_ended[spans[:, 0][counted]]
        past = batch.words_begun[spans[:, 1][counted] - 1]
        weights = 1.0 + (ids[counted] == self.tokenizer.unknown_id)
        size = batch.words + 1
        touching = np.cumsum(np.bincount(first, weights, size) - np.bincount(past, weights, size))
        return int(np.count_nonzero(touching == 1))

    def result(self, source: str, data: str) -> CorpusResult:
        totals, uses, unknown_id = self._totals, self._uses, self.tokenizer.unknown_id
        tokens, used, lost = int(uses.sum()), int(np.count_nonzero(uses)), totals["lost"]
        unknown = 0 if unknown_id is None else int(uses[unknown_id])
        byte_tokens = int(uses[self._pieces.is_byte].sum())
        token_lengths = np.bincount(self._pieces.characters, weights=uses).astype(np.int64)
        return CorpusResult(
            tokenizer=source,
            data=data,
            documents=self._document_lengths.total(),
            bytes=totals["bytes"],
            words=totals["words"],
            tokens=tokens,
            unknown_tokens=unknown,
            characters=totals["characters"],
            lost_characters=lost,
            lost_whitespace=min(lost, sum(count for char, count in self._lost.items() if char.isspace())),
            byte_tokens=byte_tokens,
            whole_words=totals["whole_words"],
            vocabulary_size=len(uses),
            vocabulary_used=used,
            fertility=ratio(tokens, totals["words"]),
            bytes_per_token=ratio(totals["bytes"], tokens),
            whole_word_share=ratio(totals["whole_words"], totals["words"]),
            unknown_share=ratio(unknown, tokens),
            lost_share=ratio(lost, totals["characters"]),
            byte_share=ratio(byte_tokens, tokens),
            renyi_declared=renyi_efficiency(uses, len(uses)),
            renyi_observed=renyi_efficiency(uses, used),
            unspaced=totals["unspaced"] > _UNSPACED_SHARE * totals["visible"],
            most_lost=tuple(sorted(self._lost.items(), key=lambda item: (-item[1], item[0]))[:12]),
            document_lengths=tuple(sorted(self._document_lengths.items())),
            token_lengths=tuple((size, count) for size, count in enumerate(token_lengths.tolist()) if count),
        )
