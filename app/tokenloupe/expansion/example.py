"""One short line that shows what an expansion does."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenloupe.core.tokenizer import Encoding, Tokenizer
from tokenloupe.expansion.edit import Edit

_LONGEST = 70
_LINES_TRIED = 500


@dataclass(frozen=True)
class ExampleToken:
    id: int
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
    gains = [sum(i >= edit.base.size for i in ids) for ids in edit.tokenizer.encode_ids(lines)]
    if any(gains):
        text = lines[gains.index(max(gains))]
    else:
        terms = [
            form.text for forms in edit.forms.values() for form in list(forms)[:1] if form.place != "piece"
        ]
        text = "Notes on " + " and ".join(terms[:3])
    old, new = edit.base.encode(text), edit.tokenizer.encode(text)

    def tokens(tokenizer: Tokenizer, own: Encoding, other: Encoding) -> tuple[ExampleToken, ...]:
        shared = set(zip(other.ids.tolist(), other.ends.tolist(), strict=True))
        places = zip(own.ids.tolist(), own.ends.tolist(), strict=True)
        return tuple(
            ExampleToken(i, tokenizer.label(i), (i, end) not in shared, i >= edit.base.size)
            for i, end in places
        )

    return Example(text, tokens(edit.base, old, new), tokens(edit.tokenizer, new, old))
