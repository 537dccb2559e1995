"""The words and documents that stand out, found in bounded memory."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import combinations, islice

import numpy as np
import regex

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.corpus.results import Document, Split, Word

LISTED = 100
_KEPT_WORDS = 40_000
_SPLIT_WORDS = 8_000
_LONGEST_WORD = 40
_LONGEST_DOCUMENT = 20_000
_LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")


class WordCounter:
    """Exact until there are many distinct words; from then on the rarest are forgotten."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self.is_exact = True

    def add(self, text: str) -> None:
        before = len(self._counts)
        self._counts.update(text.split())
        # Without spaces a whole document is one "word", which must not be kept.
        new = islice(reversed(self._counts), len(self._counts) - before)
        for chunk in [chunk for chunk in new if len(chunk) > _LONGEST_WORD]:
            count = self._counts.pop(chunk)
            for word in _LETTERS.findall(chunk):
                if len(word) <= _LONGEST_WORD:
                    self._counts[word] += count
        if len(self._counts) > 2 * _KEPT_WORDS:
            self._counts = Counter(dict(self._counts.most_common(_KEPT_WORDS)))
            self.is_exact = False

    def frequent(self) -> list[tuple[str, int]]:
        """Runs of letters, without the punctuation round them."""
        merged: Counter[str] = Counter()
        for chunk, count in self._counts.items():
            for word in (chunk,) if chunk.isalpha() else _LETTERS.findall(chunk):
                merged[word] += count
        return merged.most_common(_SPLIT_WORDS)


class WordSplits:
    def __init__(self, tokenizers: Sequence[Tokenizer], words: Sequence[tuple[str, int]]) -> None:
        self._tokenizers = tokenizers
        self._words = words
        self._ids = [_after_a_space(tokenizer, [word for word, _ in words]) for tokenizer in tokenizers]

    def differing(self, one: int, other: int) -> tuple[Word, ...]:
        """By the tokens that the difference between the two tokenizers comes to."""
        return self._costliest(lambda index: abs(len(self._ids[one][index]) - len(self._ids[other][index])))

    def fragmented(self, tokenizer: int) -> tuple[Word, ...]:
        """By the tokens that keeping the word whole would save."""
        return self._costliest(lambda index: len(self._ids[tokenizer][index]) - 1)

    def _costliest(self, extra_tokens: Callable[[int], int]) -> tuple[Word, ...]:
        costs = [count * extra_tokens(index) for index, (_, count) in enumerate(self._words)]
        best = heapq.nlargest(LISTED, range(len(costs)), key=costs.__getitem__)
        return tuple(self._word(index) for index in best if costs[index] > 0)

    def _word(self, index: int) -> Word:
        splits = (
            Split(tuple(ids[index]), tuple(map(tokenizer.label, ids[index])))
            for tokenizer, ids in zip(self._tokenizers, self._ids, strict=True)
        )
        return Word(*self._words[index], tuple(splits))


def _after_a_space(tokenizer: Tokenizer, words: Sequence[str]) -> list[list[int]]:
    # Tokenizers disagree on a space at the very start of a text, so another word goes first.
    lead, *encoded = tokenizer.encode_ids(["a", *(f"a {word}" for word in words)])
    return [ids[len(lead) :] if ids[: len(lead)] == lead else ids for ids in encoded]


class DifferingDocuments:
    """For every pair of tokenizers, since the winner is known only at the end."""

    def __init__(self) -> None:
        self._best: defaultdict[tuple[int, int], list[Document]] = defaultdict(list)
        self._seen = 0

    def between(self, one: int, other: int) -> tuple[Document, ...]:
        return tuple(self._best[min(one, other), max(one, other)])

    def add(self, texts: Sequence[str], counts: Sequence[np.ndarray]) -> None:
        @cache
        def document(index: int) -> Document:
            tokens = tuple(int(count[index]) for count in counts)
            return Document(self._seen + index + 1, texts[index][:_LONGEST_DOCUMENT], tokens)

        for pair in combinations(range(len(counts)), 2):
            best = self._best[pair]
            gaps = np.abs(counts[pair[0]] - counts[pair[1]])
            larger = np.flatnonzero(gaps > (_gap(pair, best[-1]) if len(best) == LISTED else 0))
            best += map(document, larger[np.argsort(-gaps[larger], kind="stable")[:LISTED]].tolist())
            best[:] = heapq.nlargest(LISTED, best, key=partial(_gap, pair))
        self._seen += len(texts)


def _gap(pair: tuple[int, int], document: Document) -> int:
    return abs(document.tokens[pair[0]] - document.tokens[pair[1]])
