"""The scripts of a corpus, and a pre-tokenizer that keeps their words whole.

A script is named by the first word of its characters' Unicode names, so it has its own signs and marks too.
"""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.tokenizers.patterns import GPT2

LATIN = "Latin"
LIFTED_RUNTIMES = (
    "tokenizers, transformers and servers built on them, such as vLLM, follow a lifted pre-tokenizer. "
    "llama.cpp and Ollama have their patterns built in, and go on cutting these words."
)
_LEAST_SHARE = 0.05  # of the letters
_LETTER = r"\p{L}"
_PATTERN_PARTS = re.compile(r"\\p\{\w+\}|\\.|.", re.DOTALL)


def script_of(char: str) -> str:
    word = re.split("[ -]", unicodedata.name(char, ""))[0]
    return "Han" if word in ("CJK", "IDEOGRAPHIC") else word.capitalize()


def main_scripts(texts: Iterable[str]) -> tuple[str, ...]:
    """The commonest first. Latin names and codes do not count in the text of another script."""
    letters: Counter[str] = Counter()
    for char, count in Counter("".join(texts)).items():
        letters[script_of(char)] += count * char.isalpha()
    found = [name for name, count in letters.most_common() if count > _LEAST_SHARE * letters.total()]
    return tuple(name for name in found if name != LATIN or found[0] == LATIN)


@cache
def marks_of(script: str) -> str:
    marks = (char for char in map(chr, range(sys.maxunicode)) if unicodedata.category(char)[0] == "M")
    return "".join(char for char in marks if script_of(char) == script)


def lifted_pre_tokenizer(base: Tokenizer, scripts: Collection[str]) -> dict[str, Any] | None:
    """With the marks of these scripts counted as letters, so that text without them is split as before.

    None if that changes nothing.
    """
    marks = "".join(map(marks_of, scripts))
    before = base.steps("pre_tokenizer")
    steps = [changed for step in before for changed in _lifted_step(step, marks)] if marks else before
    return None if steps == before else {"type": "Sequence", "pretokenizers": steps}


def _lifted_step(step: dict[str, Any], marks: str) -> list[dict[str, Any]]:
    # After a split, a step that adds a leading space would add one to every word.
    if step["type"] == "ByteLevel" and step["use_regex"] and not step["add_prefix_space"]:
        split = {"type": "Split", "pattern": {"Regex": GPT2}, "behavior": "Isolated", "invert": False}
        return [*_lifted_step(split, marks), step | {"use_regex": False}]
    if step["type"] == "Split" and (pattern := step["pattern"].get("Regex")) and marks not in pattern:
        return [step | {"pattern": {"Regex": _with_marks(pattern, marks)}}]
    return [step]


def _with_marks(pattern: str, marks: str) -> str:
    depth, parts = 0, []
    for part in _PATTERN_PARTS.findall(pattern):
        depth += (part == "[") - (part == "]")
        parts.append(part if part != _LETTER else part + marks if depth else f"[{part}{marks}]")
    return "".join(parts)
