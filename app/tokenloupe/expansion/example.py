"""One short line that shows what an expansion does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenloupe.core.tokenizer import Encoding
from tokenloupe.expansion.edit import Edit

_LONGEST = 70
_MOST_TOKENS = 36
_LINES_TRIED = 500


@dataclass(frozen=True)
class ExampleToken:
    id: int  # in the original, unless it is new
    label: str
    differs: bool  # the other tokenizer has no such token here
    is_new: bool


@dataclass(frozen=True)
class Example:
    text: str
    before: tuple[ExampleToken, ...]
    after: tuple[ExampleToken, ...]


def find_example(edit: Edit, documents: Sequence[str]) -> Example:
    """The line with most new tokens, or a made-up one if the documents have none."""
    spread = (text.partition("\n")[0] for text in documents[:: len(documents) // _LINES_TRIED + 1])
    lines = [line if len(line) <= _LONGEST else line[:_LONGEST].rsplit(" ", 1)[0] for line in spread]
    pairs = zip(edit.base.encode_ids(lines), edit.tokenizer.encode_ids(lines), strict=True)
    gains = [
        len(set(old) - set(edit.old_ids[new]))
        if edit.origins is not None
        else sum(i >= edit.base.size for i in new)
        for old, new in pairs
    ]
    if any(gains) or edit.origins is not None:
        text = lines[gains.index(max(gains))]
    else:
        terms = [
            form.text for forms in edit.forms.values() for form in list(forms)[:1] if form.place != "piece"
        ]
        text = "Notes on " + " and ".join(terms[:3])
    if len(starts := edit.base.encode(text).starts) > _MOST_TOKENS:  # as in a script that is spelt in bytes
        text = text[: starts[_MOST_TOKENS]].rsplit(" ", 1)[0]
    old, new = edit.base.encode(text), edit.tokenizer.encode(text)
    old_differs, new_differs = differing(old, new, edit.old_ids)
    before = zip(old.ids.tolist(), old_differs, strict=True)
    after = zip(new.ids.tolist(), edit.old_ids[new.ids].tolist(), new_differs, strict=True)
    return Example(
        text,
        tuple(ExampleToken(i, edit.base.label(i), differs, False) for i, differs in before),
        tuple(
            ExampleToken(own if i < 0 else i, edit.tokenizer.label(own), differs, i < 0)
            for own, i, differs in after
        ),
    )


def differing(old: Encoding, new: Encoding, old_ids: np.ndarray) -> tuple[list[bool], list[bool]]:
    """For each token of two splits of a text, whether the other lacks that row in that place."""
    before = list(zip(old.ids.tolist(), old.ends.tolist(), strict=True))
    after = list(zip(old_ids[new.ids].tolist(), new.ends.tolist(), strict=True))
    return [each not in after for each in before], [each not in before for each in after]
