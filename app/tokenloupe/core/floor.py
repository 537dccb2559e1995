"""The pre-tokenizer's floor: no merge crosses a pre-token, so no vocabulary needs fewer tokens than that."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
import regex

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer

_WORD_WITH_MARKS = regex.compile(r"(?<![\p{L}\p{M}])\p{L}++\p{M}[\p{L}\p{M}]*")
_MARK = regex.compile(r"\p{M}")
_BATCH = 256
_LONGEST_EXAMPLE = 12  # characters; without spaces, a run of letters can be a whole sentence


@dataclass(frozen=True)
class Floor:
    tokens: int
    pre_tokens: int  # the floor; about one for each text where the tokenizer has no pre-tokenizer
    cut_words: int  # words that are cut before a combining mark, such as a vowel sign
    example: tuple[str, ...]  # the pre-tokens of the word that such cuts cost most; empty if there is none

    @property
    def cuts_at_marks(self) -> bool:
        return self.cut_words > 0

    @property
    def example_word(self) -> str:
        return "".join(self.example)


def measure_floor(tokenizer: Tokenizer, texts: Iterable[str]) -> Floor:
    """Count the texts' pre-tokens. An added token is matched before the pre-tokenizer, and counts as one.

    GPT-2 cuts "हिन्दी" into ह, ि, न, ्, द and ी, so six tokens is the least that new merges can reach.
    """
    tokens = 0
    pre_tokens = 0
    cut: Counter[tuple[str, ...]] = Counter()
    remaining = iter(texts)
    while batch := list(islice(remaining, _BATCH)):
        progress.check_cancelled()
        with tokenizer.guard():
            encodings = tokenizer.backend.encode_batch(batch, add_special_tokens=False)
        for text, encoding in zip(batch, encodings, strict=True):
            firsts = np.flatnonzero(begins_pre_token(encoding))
            tokens += len(encoding)
            pre_tokens += len(firsts)
            if not text.isascii():
                offsets = encoding.offsets
                cut.update(_cut_words(text, {offsets[first][0] for first in firsts.tolist()}))

    def rank(parts: tuple[str, ...]) -> tuple[int, int]:
        return -max(_LONGEST_EXAMPLE, sum(map(len, parts))), cut[parts] * (len(parts) - 1)

    return Floor(tokens, pre_tokens, cut.total(), max(cut, key=rank, default=()))


def begins_pre_token(encoding: Any) -> np.ndarray:
    """For each token of a `tokenizers.Encoding` without special tokens, whether a pre-token begins there."""
    return np.diff(np.array(encoding.word_ids, dtype=np.int64), prepend=-1) != 0


def _cut_words(text: str, starts: set[int]) -> Iterable[tuple[str, ...]]:
    for word in _WORD_WITH_MARKS.finditer(text):
        cuts = [place for place in range(word.start() + 1, word.end()) if place in starts]
        if any(_MARK.match(text, place) for place in cuts):
            yield tuple(text[start:end] for start, end in pairwise([word.start(), *cuts, word.end()]))
