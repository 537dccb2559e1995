"""Counting what could be a term: words, codes and identifiers, words of unspaced scripts, and phrases."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice

import regex

from tokenloupe.core import progress
from tokenloupe.core.scripts import UNSPACED
from tokenloupe.expansion.corpus import Corpus
from tokenloupe.expansion.mining.pairs import PairMerger
from tokenloupe.expansion.occurrences import Occurrences, Spacing, counts_as_spaced

_LETTERS = rf"[[\p{{L}}\p{{M}}\p{{N}}_\u200c\u200d]--[{UNSPACED}]]+"
# A dot or hyphen beside a digit belongs to a code: E11.9, COVID-19, 5-FU.
_WORD = rf"{_LETTERS}(?:(?:(?<=\d)[.-]|[.-](?=\d)){_LETTERS})*"
_WORDS = regex.compile(_WORD, regex.V1)
_WORD_RUNS = regex.compile(rf"{_WORD}(?: {_WORD})+", regex.V1)
_UNSPACED_RUNS = regex.compile(rf"[[{UNSPACED}]&&[\p{{L}}\p{{M}}]]{{2,}}", regex.V1)
_GRAPHEMES = regex.compile(r"\X")
_HAN = regex.compile(r"\p{Han}")
_MAX_PHRASE_WORDS = 4
_MAX_UNSPACED_LENGTH = 12  # a Han character counts for two
_MAX_SYMBOLS = 1_000_000  # given to the pair merger
_MAX_RUN = 64


def count_words(corpus: Corpus, spacing: Spacing) -> dict[str, Occurrences]:
    found: defaultdict[str, Occurrences] = defaultdict(Occurrences)
    for number, (chunk, count) in enumerate(corpus.chunks.items()):
        if number % 20_000 == 0:
            progress.report("Counting words", number, len(corpus.chunks))
        if chunk.isascii() and chunk[1:].isalpha():
            words = [(chunk[0], chunk[1:])]
        else:
            words = [(chunk[match.start() - 1], match[0]) for match in _WORDS.finditer(chunk)]
        for before, word in words:
            if counts_as_spaced(before, spacing):
                found[word].spaced += count
            else:
                found[word].bare += count
    return {word: entry for word, entry in found.items() if any(map(str.isalpha, word))}


def find_unspaced_words(corpus: Corpus, limit: int) -> list[str]:
    """Words of scripts without spaces: runs of characters that often occur together."""
    runs: Counter[tuple[str, ...]] = Counter()
    for chunk, count in corpus.chunks.items():
        for run in () if chunk.isascii() else _UNSPACED_RUNS.findall(chunk):
            runs[tuple(_GRAPHEMES.findall(run))] += count

    def join(left: str, right: str) -> str | None:
        word = left + right
        return word if len(word) + len(_HAN.findall(word)) <= _MAX_UNSPACED_LENGTH else None

    return _commonest_units(runs, join, limit)


def find_phrases(corpus: Corpus, limit: int) -> list[str]:
    runs = Counter(tuple(run.split(" ")) for run in _WORD_RUNS.findall(corpus.text[: 8 * _MAX_SYMBOLS]))

    def join(left: str, right: str) -> str | None:
        return f"{left} {right}" if left.count(" ") + right.count(" ") + 2 <= _MAX_PHRASE_WORDS else None

    units = _commonest_units(runs, join, limit)
    return [unit for unit in units if " " in unit and any(map(str.isalpha, unit))]


def _commonest_units(
    runs: Counter[tuple[str, ...]], join: Callable[[str, str], str | None], limit: int
) -> list[str]:
    kept: Counter[tuple[str, ...]] = Counter()
    size = 0
    for run, count in runs.most_common():
        for first in range(0, len(run), _MAX_RUN):
            kept[run[first : first + _MAX_RUN]] += count
        if (size := size + len(run)) > _MAX_SYMBOLS:
            break
    merger, steps = PairMerger(kept, join), 2 * limit + 10
    for step, _ in enumerate(islice(merger.merges(), steps)):
        progress.report("Finding what belongs together", step, steps)
    return [unit for unit, count in merger.symbols().most_common(4 * limit + 100) if count > 1]
