"""Phrases for a SentencePiece pipeline that splits at every space.

An added token would not do there: the pipeline puts a space before whatever follows one, so "heart failure,"
would decode as "heart failure ,". Instead the split is lifted before the later words of phrases only, and the
phrase becomes an ordinary piece. No old piece spans a space, so all other text keeps its tokens.
"""

import re
from collections.abc import Iterable
from typing import Any

from tokenloupe.core.tokenizer import Tokenizer

_OWN_PATTERN = re.compile(r"\(\?!.\(\?:(?P<words>.*)\)\)(?:\\s\+|.)")


def splits_only_at_spaces(tokenizer: Tokenizer) -> bool:
    kinds = {step["type"] for step in tokenizer.steps("pre_tokenizer") if _kept_words(step) is None}
    return "Metaspace" in kinds and kinds <= {"Metaspace", "WhitespaceSplit"}


def joining_pre_tokenizer(tokenizer: Tokenizer, later_words: Iterable[str]) -> dict[str, Any]:
    steps = tokenizer.steps("pre_tokenizer")
    earlier = [words for step in steps if (words := _kept_words(step))]
    words = "|".join([*earlier, *sorted(map(re.escape, set(later_words)))])
    metaspace = next(step for step in steps if step["type"] == "Metaspace") | {"split": False}
    if steps[0]["type"] == "Metaspace":
        mark = metaspace["replacement"]
        new = [metaspace, _split(f"(?!{mark}(?:{words})){mark}", "MergedWithNext")]
    else:
        new = [_split(rf"(?! (?:{words}))\s+", "Removed"), metaspace]
    return {"type": "Sequence", "pretokenizers": new}


def _split(pattern: str, behaviour: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behaviour, "invert": False}


def _kept_words(step: dict[str, Any]) -> str | None:
    """The words of an earlier expansion's step."""
    match = _OWN_PATTERN.fullmatch(step["pattern"].get("Regex", "")) if step["type"] == "Split" else None
    return match["words"] if match else None
