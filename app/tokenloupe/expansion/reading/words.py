"""The whole words of a vocabulary, and ways to spell them in pieces."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import regex

from tokenloupe.core.scripts import UNSPACED
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit.forms import Form, old_splits
from tokenloupe.expansion.old_rows import OldRows

_WORD = regex.compile(rf" [\p{{L}}\p{{M}}]+|[\p{{L}}\p{{M}}]+ |(?=[{UNSPACED}])[\p{{L}}\p{{M}}]+")
_FEWEST_WORDS = 200
_SHORTEST_SPLIT = 5  # bytes


@lru_cache(maxsize=1)
def word_ids(old: OldRows) -> np.ndarray:
    """Trained tokens that are words, in any script; or all trained tokens where the vocabulary marks none."""
    trained, spellings = np.flatnonzero(old.is_trained), old.tokenizer.all_bytes
    words = [i for i in trained.tolist() if _WORD.fullmatch((spellings[i] or b"").decode(errors="replace"))]
    return np.array(words) if len(words) >= _FEWEST_WORDS else trained


def fewer_words(tokenizer: Tokenizer, ids: np.ndarray, count: int) -> np.ndarray:
    """At most `count`, from common to rare. Short fragments and a word's other cases are given up first."""
    if len(ids) <= count:
        return ids
    spellings = {i: (tokenizer.all_bytes[i] or b"").lower() for i in ids[::-1].tolist()}
    distinct = sorted({raw: i for i, raw in spellings.items() if len(raw) >= _SHORTEST_SPLIT}.values())
    pool = np.array(distinct) if len(distinct) >= count else ids
    return pool[np.linspace(0, len(pool) - 1, count).astype(np.int64)]


def splits_of(tokenizer: Tokenizer, ids: Sequence[int], count: int) -> dict[int, tuple[int, int]]:
    """For up to `count` of the words, two tokens that spell the word too."""
    known = {raw: i for i, raw in enumerate(tokenizer.all_bytes) if raw}
    draw, found = np.random.default_rng(0), dict[int, tuple[int, int]]()
    for token_id in draw.permutation(ids).tolist():
        raw = tokenizer.all_bytes[token_id] or b""
        cuts = [at for at in range(3, len(raw) - 1) if raw[:at] in known and raw[at:] in known]
        if cuts and len(raw) > _SHORTEST_SPLIT:
            at = cuts[draw.integers(len(cuts))]
            found[token_id] = known[raw[:at]], known[raw[at:]]
        if len(found) == count:
            break
    return found


def respellings(tokenizer: Tokenizer, ids: np.ndarray, splits: Sequence[Sequence[int]]) -> list[list[int]]:
    """For each split, the places among `ids` of its pieces in any case, which share its letters only."""

    def plain(token_id: int) -> bytes:
        return (tokenizer.all_bytes[token_id] or b"").strip().lower()

    places = defaultdict(list)
    for place, token_id in enumerate(ids.tolist()):
        places[plain(token_id)].append(place)
    return [[place for piece in split for place in places[plain(piece)]] for split in splits]


def nonsense(tokenizer: Tokenizer, ids: Sequence[int], count: int) -> list[tuple[int, ...]]:
    """The pieces of words that mean nothing: each is a few letters from within three real words."""
    texts = [(tokenizer.text(i) or "").strip() for i in ids]
    triples = np.random.default_rng(0).integers(len(texts), size=(count, 3)).tolist()
    words = ("".join(texts[i][len(texts[i]) // 3 :][:3] for i in triple) for triple in triples)
    return [tuple(split) for split in old_splits(tokenizer, [Form(word) for word in words]) if split]
