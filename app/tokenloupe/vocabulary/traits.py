"""What sort of token each one is, and in which script it is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

import numpy as np

from tokenloupe.core.tokenizer import Tokenizer

# A token in several scripts counts as the last of them here, so Japanese with kanji is kana.
_NAMED_SCRIPTS = (
    "Latin", "Greek", "Cyrillic", "Armenian", "Georgian", "Hebrew", "Arabic", "Ethiopic", "Devanagari",
    "Bengali", "Gurmukhi", "Gujarati", "Oriya", "Tamil", "Telugu", "Kannada", "Malayalam", "Sinhala", "Thai",
    "Lao", "Tibetan", "Myanmar", "Khmer", "Han", "Hiragana", "Katakana", "Hangul",
)  # fmt: skip
SCRIPTS = ("No letters", "Other script", *_NAMED_SCRIPTS)
_SPACE, _SYMBOL, _DIGIT, _LETTER, _PART = range(5)  # a token is of the highest class that it contains


class Kind(IntEnum):
    WORD_START = 0
    WORD_PIECE = 1
    NUMBER = 2
    PUNCTUATION = 3
    WHITESPACE = 4
    PARTIAL_BYTES = 5
    ADDED = 6
    SPECIAL = 7
    NO_TOKEN = 8


KINDS = tuple(kind.name.replace("_", " ").capitalize() for kind in Kind)


@dataclass(frozen=True)
class Traits:
    """Each token's script, as an index into `SCRIPTS`, and its `Kind`, in arrays by ID."""

    scripts: np.ndarray
    kinds: np.ndarray


@lru_cache(maxsize=4)
def traits_of(tokenizer: Tokenizer) -> Traits:
    all_bytes = tokenizer.all_bytes
    scripts, kinds = _classify([raw or b" " for raw in all_bytes])
    kinds[[token_id for token_id, raw in enumerate(all_bytes) if raw is None]] = Kind.NO_TOKEN
    kinds[list(tokenizer.added)] = Kind.ADDED
    kinds[list(tokenizer.special_ids)] = Kind.SPECIAL
    scripts[kinds == Kind.SPECIAL] = 0
    return Traits(scripts, kinds)


def _classify(tokens: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct character is looked up once; numpy spreads the answers over the tokens."""
    if not tokens:
        return np.zeros(0, np.uint8), np.zeros(0, np.uint8)
    texts = [raw.decode(errors="surrogateescape") for raw in tokens]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    starts = np.cumsum([0, *map(len, texts[:-1])])
    distinct = np.flatnonzero(np.bincount(codes))
    table = np.zeros((distinct[-1] + 1, 2), np.uint8)
    table[distinct] = _describe([chr(code) for code in distinct.tolist()])
    scripts, classes = np.maximum.reduceat(table[codes], starts).T
    by_class = [Kind.WHITESPACE, Kind.PUNCTUATION, Kind.NUMBER, Kind.WORD_PIECE, Kind.PARTIAL_BYTES]
    kinds = np.array(by_class, np.uint8)[classes]
    kinds[(classes == _LETTER) & (codes[starts] == ord(" "))] = Kind.WORD_START
    return scripts.copy(), kinds


def _describe(characters: list[str]) -> list[tuple[int, int]]:
    import regex

    named = regex.compile("|".join(rf"(\p{{Script={name}}})" for name in _NAMED_SCRIPTS))
    shared = regex.compile(r"[\p{Script=Common}\p{Script=Inherited}]")
    letter = regex.compile(r"(?![\uFE00-\uFE0F])[\p{L}\p{M}]")

    def describe(char: str) -> tuple[int, int]:
        if "\udc80" <= char <= "\udcff":
            return 0, _PART
        if not letter.match(char):
            return 0, _DIGIT if char.isnumeric() else _SPACE if char.isspace() else _SYMBOL
        match = named.match(char)
        return (1 + (match.lastindex or 0) if match else 0 if shared.match(char) else 1), _LETTER

    return [describe(char) for char in characters]
