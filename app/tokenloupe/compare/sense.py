"""Whether IDs read as text under a tokenizer, or as the jumble that another tokenizer's IDs give.

A jumble often encodes to the same IDs again, so that test is only one sign among several. The weights are
a logistic regression's: `python benchmarks/pasted_ids.py --fit` prints them.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, TypeVar

import regex

from tokenloupe.compare.reencoding import differences
from tokenloupe.core.reserved import is_reserved
from tokenloupe.core.tokenizer import Tokenizer

Sense = Literal["text", "jumble", "cannot-tell"]
_Name = TypeVar("_Name")

SURE = 2.0  # log odds
_MOST_IDS = 300
_FEWEST_TOKENS = 4
_EDGE = "\ue000"  # between two tokens
_COMMONEST = "the|of|and|to|in|a|is|that|for|it|you|de|la|el|que|le|et|der|die|und|и|в"
_PATTERNS = {
    name: regex.compile(pattern.replace("¦", _EDGE))
    for name, pattern in {
        "clause ends": r"[\p{L}\p{M}\d)]¦ ?[,.?!:।،](?=¦[ \n]|¦?\Z)|¦ ?[，。、](?=¦)",
        "sentence starts": r"(?:\A¦ ?|[.?!]¦ |\n¦)\p{Lu}(?=¦?\p{Ll})",
        "commonest words": rf"¦ (?i:{_COMMONEST})(?=¦ )",
        "short words": r"¦ [\p{L}\p{M}]{2,3}(?=¦ )",
        "long words": r"¦ \p{L}{6,}(?=¦)",
        "long pieces": r"¦\p{L}{5,}(?=¦)",
        "pieces after long words": r"[\p{Latin}]{6}¦(?=\p{Latin}{3})",
        "capitals in words": r"\p{Ll}¦(?=\p{Lu})",
        "capitals in sentences": r"\p{Ll}¦(?= \p{Lu})",
        "digits in words": r"\p{Ll}¦(?=\d)|\d¦(?=\p{Latin}{3})",
        "lone letters": r"¦ (?![aAIyeoвикс])\p{L}(?=¦ )",
        "numbers": r"\d¦ ?(?=[\d,.])",
        "unspaced letters": r"[\p{Han}\p{Hiragana}\p{Katakana}]¦ ?(?=[\p{Han}\p{Hiragana}\p{Katakana}])",
        "indented lines": r"\n[¦\n]*[ \t][¦ \t]*[ \t]",
        "control characters": r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]",
    }.items()
}
WEIGHTS = {
    "clause ends": 2.9,
    "sentence starts": 3.1,
    "commonest words": 3.4,
    "short words": -0.8,
    "long words": -2.3,
    "long pieces": -1.1,
    "pieces after long words": -3.8,
    "capitals in words": -5.3,
    "capitals in sentences": -2.4,
    "digits in words": -3.6,
    "lone letters": -2.4,
    "numbers": -0.5,
    "unspaced letters": 1.7,
    "indented lines": 2.1,
    "control characters": -4.0,
    "tokens": 1.0,
    "IDs without a token": -6.2,
    "reserved tokens": -0.9,
    "other encodings": -4.8,
    "broken characters": -4.8,
    "changes of script": -4.9,
    "further scripts": -0.5,
    "unmatched brackets": -1.5,
    "repeated short tokens": -0.5,
    "repeated long tokens": -2.1,
}
BIAS = -0.4


def log_odds(tokenizer: Tokenizer, ids: Sequence[int | None]) -> float:
    """That the IDs are this tokenizer's. None stands for a hole."""
    return BIAS + sum(WEIGHTS[name] * amount for name, amount in signs(tokenizer, ids).items())


def sense(odds: float) -> Sense:
    return "text" if odds >= SURE else "jumble" if odds <= -SURE else "cannot-tell"


def makes_sense(odds: Mapping[_Name, float]) -> _Name | None:
    """The one reading that is text, and clearly more so than any other."""
    best, *others = sorted(odds, key=lambda name: -odds[name])
    return best if odds[best] >= SURE and all(odds[best] - odds[each] >= SURE for each in others) else None


def signs(tokenizer: Tokenizer, ids: Sequence[int | None]) -> dict[str, float]:
    """How often each sign occurs, over the root of the length: more IDs are surer, but not in proportion."""
    known = [
        each if each is not None and tokenizer.piece(each) is not None else None for each in ids[:_MOST_IDS]
    ]
    real = [each for each in known if each is not None]
    words = [each for each in real if each not in tokenizer.special_ids]
    missing = sum(each is not None for each in ids[:_MOST_IDS]) - len(real)
    spelt = [tokenizer.token_bytes(each) or b"" for each in words]
    marked = _EDGE + "".join(each.decode(errors="ignore") + _EDGE for each in spelt)
    text = b"".join(spelt).decode(errors="replace")
    scripts = [_script(char) for char in text if char.isalpha()]
    repeats = [(token.strip(), times - 1) for token, times in Counter(spelt).items()]
    counts = {name: len(pattern.findall(marked)) for name, pattern in _PATTERNS.items()} | {
        "tokens": len(words),
        "IDs without a token": missing,
        "reserved tokens": sum(is_reserved(tokenizer.piece(each)) for each in set(real)),
        "other encodings": len(differences(tokenizer, known)),
        "broken characters": text.strip("\ufffd").count("\ufffd"),
        "changes of script": sum(one != other for one, other in pairwise(scripts)),
        "further scripts": max(0, len(set(scripts)) - 2),
        "unmatched brackets": sum(
            abs(text.count(pair[0]) - text.count(pair[1])) for pair in ("()", "[]", "{}")
        ),
        "repeated short tokens": sum(times for token, times in repeats if len(token) <= 3),
        "repeated long tokens": sum(
            times for token, times in repeats if len(token.decode(errors="ignore")) > 4
        ),
    }
    root = math.sqrt(max(len(words) + missing, _FEWEST_TOKENS))
    return {name: amount / root for name, amount in counts.items()}


@lru_cache(maxsize=4096)
def _script(letter: str) -> str:
    name = unicodedata.name(letter, "").partition(" ")[0]
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA", "IDEOGRAPHIC")) else name
