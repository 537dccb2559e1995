"""Finding thousands of terms in a corpus in one pass."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import regex

from tokenloupe.core import progress
from tokenloupe.core.scripts import UNSPACED, is_unspaced, unspaced_ranges
from tokenloupe.core.tokenizer import Tokenizer

# Where a word takes the token that it has after a space: only there, also at a text's start, or anywhere.
Spacing = Literal["literal", "prefixed", "ignored"]

_WORD_CHAR = regex.compile(rf"(?![{UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}_]")
_PASSAGES = 3
_PASSAGE_MARGIN = 60


def is_capitalised(text: str) -> bool:
    """Whether it begins as lines and sentences do, unlike an acronym or a code."""
    first = text.partition(" ")[0]
    return first.isalpha() and first.istitle()


def spacing_of(tokenizer: Tokenizer) -> Spacing:
    if not (tokenizer.spelling.byte_level or tokenizer.spelling.space_mark) or tokenizer.spelling.word_end:
        return "ignored"
    once, twice = tokenizer.encode_ids(["so", "so so"])
    return "prefixed" if twice == once * 2 else "literal"


def counts_as_spaced(before: str, spacing: Spacing) -> bool:
    """`before` is the character before the word, or a line end."""
    return before == " " or spacing == "ignored" or (before == "\n" and spacing == "prefixed")


@dataclass
class Occurrences:
    spaced: int = 0  # after a space
    bare: int = 0  # at a line's start, after punctuation, or inside unspaced text
    passages: list[str] = field(default_factory=list)

    @property
    def calls_for_bare(self) -> bool:
        return self.bare >= max(2, 0.1 * (self.spaced + self.bare))


def find_terms(text: str, terms: Iterable[str]) -> Iterator[re.Match[str]]:
    """Where a term starts a word, the longest term first. It may run on into a longer word."""
    terms = [term for term in terms if term]
    # Not after a letter or digit of a spaced script. `re` is faster here than `regex`.
    at_word_start = rf"(?<![^\W{unspaced_ranges()}])"
    for guard, unspaced in ((at_word_start, False), ("", True)):
        if chosen := [term for term in terms if is_unspaced(term[0]) == unspaced]:
            yield from re.finditer(guard + _trie_pattern(chosen), text)


def ends_word(text: str, end: int) -> bool:
    return not (_WORD_CHAR.match(text, end) and _WORD_CHAR.match(text, end - 1))


def count_terms(text: str, terms: Iterable[str], spacing: Spacing) -> dict[str, Occurrences]:
    """Whole occurrences. Where terms overlap, the longer one counts, as it would when tokenizing."""
    found = {term: Occurrences() for term in terms}
    for number, match in enumerate(find_terms(text, found)):
        start, end = match.span()
        if number % 50_000 == 0:
            progress.report("Counting the terms", start, len(text))
        if not ends_word(text, end):
            shorter = (stop for stop in range(end - 1, start, -1) if text[start:stop] in found)
            end = next((stop for stop in shorter if ends_word(text, stop)), start)
        if (entry := found.get(text[start:end])) is None:
            continue
        if counts_as_spaced(text[start - 1] if start else "\n", spacing):
            entry.spaced += 1
        else:
            entry.bare += 1
        # The 1st, 4th and 16th: neighbouring lines are often alike.
        if entry.spaced + entry.bare == 4 ** len(entry.passages) and len(entry.passages) < _PASSAGES:
            entry.passages.append(_passage(text, start, end))
    return found


def _passage(text: str, start: int, end: int) -> str:
    before, after = text[max(0, start - _PASSAGE_MARGIN) : start], text[end : end + _PASSAGE_MARGIN]
    if "\n" not in before and start > _PASSAGE_MARGIN:
        before = before.split(" ", 1)[-1]
    if "\n" not in after and len(after) == _PASSAGE_MARGIN:
        after = after.rsplit(" ", 1)[0]
    return before.rpartition("\n")[2] + text[start:end] + after.partition("\n")[0]


def _trie_pattern(terms: Iterable[str]) -> str:
    root: dict[str, Any] = {}
    for term in terms:
        node = root
        for char in term:
            node = node.setdefault(char, {})
        node[""] = {}

    def pattern(node: dict[str, Any]) -> str:
        branches = [re.escape(char) + pattern(child) for char, child in node.items() if char]
        if "" in node:
            return f"(?:{'|'.join(branches)})?" if branches else ""
        return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"

    return pattern(root)
