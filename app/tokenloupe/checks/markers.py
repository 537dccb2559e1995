"""Finding the strings in a template or in data that are meant to be one token."""

import re

from tokenloupe.checks.case import Case
from tokenloupe.core.reserved import is_marker

# Shapes that only ever stand for control tokens. Tags such as <think> and [INST] can be plain text by design.
_CONTROL = re.compile(r"<[|｜][^\s<>|｜]{1,40}[|｜]>|<(?:start|end)_of_\w{1,30}>|<[be]os>|</s>(?=\s*$)")
_BRACKETED = re.compile(r"<[^\s<>]{1,40}>|\[[^\s\[\]]{1,40}\]")


def markers_in(case: Case, text: str) -> list[str]:
    """Control-shaped strings, and bracketed ones that this tokenizer or a reference declares as tokens."""
    found = _CONTROL.findall(text)
    if bracketed := set(_BRACKETED.findall(text)):
        found += sorted(bracketed & _declared(case))
    return list(dict.fromkeys(found))


def _declared(case: Case) -> set[str]:
    tokenizers = [case.tokenizer, *(reference.tokenizer for reference in case.references)]
    return {
        token.content
        for tokenizer in tokenizers
        for token in tokenizer.added.values()
        if is_marker(token.content)
    }
