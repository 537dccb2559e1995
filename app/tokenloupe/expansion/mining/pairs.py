"""Byte-pair encoding's training loop, for any symbols: pieces, characters or words."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

Pair = tuple[str, str]


class PairMerger:
    """`join` gives the symbol that two make, or None if they must stay apart."""

    def __init__(
        self, sequences: Mapping[tuple[str, ...], int], join: Callable[[str, str], str | None]
    ) -> None:
        self._sequences = list(sequences)
        self._weights = list(sequences.values())
        self._join = join
        self._counts: Counter[Pair] = Counter()
        self._holders: defaultdict[Pair, set[int]] = defaultdict(set)
        for index in range(len(self._sequences)):
            self._tally(index, 1)

    def merges(self, min_count: int = 2) -> Iterator[tuple[Pair, str, int]]:
        """Merge the commonest pair, again and again. Yields the pair, its symbol and how often it stood."""
        heap = [(-count, pair) for pair, count in self._counts.items() if count >= min_count]
        heapq.heapify(heap)
        while heap:
            negative, pair = heapq.heappop(heap)
            if (count := self._counts[pair]) != -negative:
                if count >= min_count:
                    heapq.heappush(heap, (-count, pair))
            elif (symbol := self._join(*pair)) is not None:
                merged, fresh = 0, set[Pair]()
                for index in self._holders.pop(pair, ()):
                    old, new = self._sequences[index], _merged(self._sequences[index], pair, symbol)
                    self._tally(index, -1)
                    self._sequences[index] = new
                    self._tally(index, 1)
                    merged += (len(old) - len(new)) * self._weights[index]
                    fresh.update(other for other in pairwise(new) if symbol in other)
                for other in fresh:
                    if self._counts[other] >= min_count:
                        heapq.heappush(heap, (-self._counts[other], other))
                yield pair, symbol, merged

    def symbols(self) -> Counter[str]:
        """How often each symbol stands now. No two overlap."""
        counts: Counter[str] = Counter()
        for sequence, weight in zip(self._sequences, self._weights, strict=True):
            for symbol in sequence:
                counts[symbol] += weight
        return counts

    def _tally(self, index: int, sign: int) -> None:
        weight = sign * self._weights[index]
        for pair in pairwise(self._sequences[index]):
            self._counts[pair] += weight
            if sign > 0:
                self._holders[pair].add(index)


def _merged(sequence: tuple[str, ...], pair: Pair, symbol: str) -> tuple[str, ...]:
    result, at = [], 0
    while at < len(sequence):
        is_pair = sequence[at] == pair[0] and sequence[at + 1 : at + 2] == pair[1:]
        result.append(symbol if is_pair else sequence[at])
        at += 1 + is_pair
    return tuple(result)
