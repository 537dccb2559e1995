"""Reading terms, in their old pieces, against the dictionary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import regex

from tokenloupe.core import progress
from tokenloupe.core.matrix import unit_rows
from tokenloupe.core.neighbours import Nearest, nearest
from tokenloupe.expansion.corpus import general_text
from tokenloupe.expansion.edit import Form
from tokenloupe.expansion.edit.forms import old_splits
from tokenloupe.expansion.old_rows import OldRows
from tokenloupe.expansion.reading.dictionary import Dictionary, dictionary_of, read_words
from tokenloupe.expansion.reading.words import respellings

Split = tuple[int, ...]
Spelling = tuple[Split, ...]  # a term's pieces, or those of each word that describes it

ALIKE = 10
_SHARPNESS = 20  # of the softmax over the cosines of the words that are read alike
_KNOWN_MARGIN = 0.04  # above a nonsense word's cosine
_LONGEST_SYNONYM = 3  # words; a longer text is a description
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:[-'’.][\p{L}\p{M}\p{N}]+)*")
_BATCH = 1024


@dataclass(frozen=True)
class TermReading:
    alike: Nearest  # the words with the nearest states, without the term's own pieces
    mapped: np.ndarray  # what `Dictionary.mapping` makes of its state
    margin: float  # how much nearer its nearest word is than a nonsense word's

    @property
    def weights(self) -> np.ndarray:
        weights = np.exp(_SHARPNESS * (self.alike.scores - self.alike.scores.max()))
        return (weights / weights.sum()).astype(np.float32)

    @property
    def is_known(self) -> bool:
        return self.margin >= _KNOWN_MARGIN


def spelling_of(old: OldRows, meaning: str, term: str) -> Spelling:
    """A synonym is read whole. Of a sentence, the words that say something are read one by one."""
    words = _WORD.findall(regex.sub(rf"(?i)\b{regex.escape(term)}\b", " ", meaning))
    if len(words) <= _LONGEST_SYNONYM:
        words = [" ".join(words)] if words else [meaning.strip()]
    else:
        words = [word for word in words if word.casefold() not in _everyday_words()] or words
    splits = old_splits(old.tokenizer, list(map(Form, words)))
    return tuple(tuple(ids) for ids in splits if ids and max(ids) < old.size)


@cache
def _everyday_words() -> frozenset[str]:
    counts = Counter(_WORD.findall(" ".join(general_text()).casefold()))
    return frozenset(word for word, count in counts.items() if count > 1)


def read_terms(old: OldRows, spellings: Sequence[Spelling]) -> list[TermReading]:
    """Raises `InputError` if the network cannot be run."""
    dictionary = dictionary_of(old)
    known = _readings(dictionary)
    missing = list(dict.fromkeys(spelling for spelling in spellings if spelling not in known))
    for first in range(0, len(missing), _BATCH):
        progress.report("Reading the terms", first, len(missing))
        batch = missing[first : first + _BATCH]
        known |= dict(zip(batch, _read(old, dictionary, batch), strict=True))
    return [known[spelling] for spelling in spellings]


@lru_cache(maxsize=1)
def _readings(_: Dictionary) -> dict[Spelling, TermReading]:
    """Every step of the wizard asks for the same terms again."""
    return {}


def _read(old: OldRows, dictionary: Dictionary, spellings: Sequence[Spelling]) -> list[TermReading]:
    from tokenloupe.inference.network import running

    splits = list(dict.fromkeys(split for spelling in spellings for split in spelling))
    with running(old.checkpoint.name) as network:
        found = read_words(network, old, splits, [dictionary.depth], "Reading the terms")[:, 0]
    by_split = dict(zip(splits, dictionary.standardised(found, splits), strict=True))

    def state(spelling: Spelling) -> np.ndarray:
        words = np.stack([by_split[split] for split in spelling])
        # The mean of unlike states is shorter than any of them.
        return unit_rows(unit_rows(words).sum(axis=0)) * np.linalg.norm(words, axis=1).mean()

    states = np.stack([state(spelling) for spelling in spellings])
    mapped = np.column_stack([states, np.ones(len(states), np.float32)]) @ dictionary.mapping
    # A synonym that is one token is the best word for its term; a term's last piece is not.
    pieces = [[i for split in spelling if len(split) > 1 for i in split] for spelling in spellings]
    own = respellings(old.tokenizer, dictionary.ids, pieces)
    return [
        TermReading(
            Nearest(dictionary.ids[near.ids], near.scores), row, float(near.scores[0]) - dictionary.chance
        )
        for near, row in zip(nearest(dictionary.matrix, states, ALIKE, exclude=own), mapped, strict=True)
    ]
