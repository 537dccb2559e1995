"""The order in which a vocabulary's tokens are worth keeping. Every start of it is a working vocabulary."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.reserved import is_marker
from tokenloupe.core.tokenizer import ROLES, Tokenizer
from tokenloupe.expansion.edit.models import as_pair

Parents = tuple[int, ...]


class Keeping:
    """`named` are the IDs that the model's other files or its chat template need."""

    def __init__(self, tokenizer: Tokenizer, named: Collection[int]) -> None:
        self._tokenizer = tokenizer
        self._named = named
        self._vocabulary: dict[str, int] = tokenizer.backend.get_vocab(with_added_tokens=False)

    @cached_property
    def required(self) -> np.ndarray:
        """True for the tokens that no budget may drop."""
        tokenizer = self._tokenizer
        roles = (tokenizer.unknown_id, *map(tokenizer.role_id, ROLES))
        ids = [*tokenizer.added, *self._named, *(i for i in roles if i is not None), *self._alphabet()]
        is_required = np.zeros(tokenizer.size, bool)
        is_required[ids] = True
        return self._passed_up(is_required, np.logical_or)

    def order(self, counts: np.ndarray, letters: Collection[str]) -> np.ndarray:
        """All IDs, for a corpus that uses each so often and has these letters.

        Dropping a BPE token costs one more token wherever it, or one built on it, stood. Unused tokens follow
        from common to rare, and those with foreign letters come last.
        """
        weights = self._passed_up(counts, np.add)
        rarity = self._rarity + self._tokenizer.size * self._is_foreign(letters)
        keys = (self._lengths, self._passed_up(rarity, np.minimum), -weights, ~self.required)
        order = np.lexsort(keys)
        return order[[self._tokenizer.piece(i) is not None for i in order.tolist()]]

    def _alphabet(self) -> Iterator[int]:
        """Every byte and character, and each piece with a character that has no token by itself."""
        tokenizer, spelling = self._tokenizer, self._tokenizer.spelling
        if tokenizer.algorithm == "WordLevel":
            yield from self._vocabulary.values()
            return
        has_bytes = spelling.byte_fallback and "<0xFF>" in self._vocabulary
        for piece, token_id in self._vocabulary.items():
            symbols = self._symbols(piece)
            if has_bytes:
                if len(spelling.to_bytes(piece)) == 1:
                    yield token_id
            elif len(symbols) == 1 or (
                not is_marker(piece) and not all(s in self._vocabulary for s in symbols)
            ):
                yield token_id

    def _symbols(self, piece: str) -> list[str]:
        """The piece's characters, each as the vocabulary would spell it in that place."""
        spelling = self._tokenizer.spelling
        start = spelling.continuation * spelling.continues_word(piece)
        end = spelling.word_end * (piece.endswith(spelling.word_end) and piece != spelling.word_end)
        chars = piece[len(start) : len(piece) - len(end)] or piece
        symbols = [start + chars[0], *(spelling.continuation + char for char in chars[1:])]
        return [*symbols[:-1], symbols[-1] + end]

    @cached_property
    def _parents(self) -> list[tuple[int, Parents]]:
        """Each BPE token with the two that make it, the longest tokens first."""
        vocabulary, prefix = self._vocabulary, self._tokenizer.spelling.continuation
        ranks = {pair: rank for rank, pair in enumerate(merges_of(self._tokenizer))}
        ways: dict[str, list[tuple[str, str]]] = {}
        for left, right in ranks:
            ways.setdefault(left + right.removeprefix(prefix), []).append((left, right))
        found = []
        for number, (piece, pairs) in enumerate(ways.items()):
            if number % 20_000 == 0:
                progress.report("Tracing the merges", number, len(ways))
            parts = self._last_merge(piece, ranks) if len(pairs) > 1 else None
            found.append((vocabulary[piece], tuple(vocabulary[part] for part in parts or pairs[0])))
        return sorted(found, key=lambda item: -self._lengths[item[0]])

    def _last_merge(self, piece: str, ranks: dict[tuple[str, str], int]) -> list[str] | None:
        """Converted vocabularies list every split of a token, of which BPE only ever uses one."""
        parts, prefix = self._symbols(piece), self._tokenizer.spelling.continuation
        while len(parts) > 2:
            ranked = [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]
            if not ranked:
                return None
            _, at = min(ranked)
            parts[at : at + 2] = [parts[at] + parts[at + 1].removeprefix(prefix)]
        return parts if tuple(parts) in ranks else None

    def _passed_up(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """Each token's value, combined with those of all the tokens that are built on it."""
        values = values.copy()
        for child, parents in self._parents:
            for parent in parents:
                values[parent] = combine(values[parent], values[child])
        return values

    @cached_property
    def _lengths(self) -> np.ndarray:
        lengths = np.zeros(self._tokenizer.size, np.int64)
        lengths[list(self._vocabulary.values())] = [len(self._symbols(piece)) for piece in self._vocabulary]
        return lengths

    @cached_property
    def _rarity(self) -> np.ndarray:
        return rarity_of(self._tokenizer)

    def _is_foreign(self, letters: Collection[str]) -> np.ndarray:
        known = {case for letter in letters for case in (letter.lower(), letter.upper())}
        texts = ((raw or b"").decode(errors="ignore") for raw in self._tokenizer.all_bytes)
        return np.array(
            [any(c.isalpha() and not c.isascii() and c not in known for c in text) for text in texts]
        )


def merges_of(tokenizer: Tokenizer) -> list[tuple[str, str]]:
    return list(map(as_pair, tokenizer.spec["model"].get("merges") or ()))


def rarity_of(tokenizer: Tokenizer) -> np.ndarray:
    """Each token's rank, from common to rare: by Unigram's scores, or else by ID."""
    ranks = np.arange(tokenizer.size)
    if tokenizer.algorithm == "Unigram":
        scores = np.array([score for _, score in tokenizer.spec["model"]["vocab"]])
        ranks[np.argsort(-scores, kind="stable")] = np.arange(len(scores))
    return ranks
