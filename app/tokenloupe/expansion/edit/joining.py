"""Phrases for a SentencePiece pipeline that splits at every space.

An added token would not do there: the pipeline puts a space before whatever follows one, so "heart failure,"
would decode as "heart failure ,". Instead the split is lifted before the later words of phrases only, and the
phrase becomes an ordinary piece. No old piece spans a space, so all other text keeps its tokens.
"""

import re
from collections.abc import Iterable
from typing import Any

from tokenloupe.core.tokenizer import Tokenizer

Step = dict[str, Any]

# A split at spaces or space marks, perhaps with the exceptions of an earlier expansion.
_SPACE_SPLIT = re.compile(r"(?:\(\?!.\(\?:(?P<words>.*)\)\))?(?P<at>\\s\+|▁\+?)")


def splits_only_at_spaces(tokenizer: Tokenizer) -> bool:
    steps = tokenizer.steps("pre_tokenizer")
    is_plain = all(step["type"] in ("Metaspace", "WhitespaceSplit") or _space_split(step) for step in steps)
    return is_plain and bool(tokenizer.spelling.space_mark)


def class_would_split(tokenizer: Tokenizer) -> bool:
    """transformers' classes put these steps back, whatever the file says."""
    return any(
        step["type"] == "WhitespaceSplit" or step.get("split") for step in tokenizer.steps("pre_tokenizer")
    )


def joining_pre_tokenizer(tokenizer: Tokenizer, later_words: Iterable[str]) -> Step:
    mark, words = tokenizer.spelling.space_mark, sorted(map(re.escape, set(later_words)))

    def split(at: str, behaviour: str, earlier: str | None = None) -> Step:
        space = mark if at.startswith(mark) else " "
        pattern = f"(?!{space}(?:{'|'.join([earlier, *words] if earlier else words)})){at}"
        return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behaviour, "invert": False}

    steps: list[Step] = []
    for step in tokenizer.steps("pre_tokenizer"):
        if found := _space_split(step):
            steps.append(split(found["at"], step["behavior"], found["words"]))
        elif step["type"] == "WhitespaceSplit":
            steps.append(split(r"\s+", "Removed"))
        else:
            needs_split = step["split"] and not steps
            steps += [step | {"split": False}, *([split(mark, "MergedWithNext")] if needs_split else [])]
    return {"type": "Sequence", "pretokenizers": steps}


def _space_split(step: Step) -> re.Match[str] | None:
    return _SPACE_SPLIT.fullmatch(step["pattern"].get("Regex", "")) if step["type"] == "Split" else None
