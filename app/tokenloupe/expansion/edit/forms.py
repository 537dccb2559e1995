"""A form is one spelling that gets one token. This is how a tokenizer's pipeline sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tokenloupe.core.tokenizer import Tokenizer

Place = Literal["spaced", "bare", "special", "piece"]
_LEAD = "so"


class Refused(Exception):
    """Why a form cannot be one token."""


@dataclass(frozen=True)
class Form:
    text: str
    place: Place = "spaced"

    @classmethod
    def parse(cls, written: str) -> "Form":
        return cls(written.strip(), "spaced" if written.startswith(" ") else "bare")

    @property
    def written(self) -> str:
        return " " + self.text if self.place == "spaced" else self.text


def context(tokenizer: Tokenizer, form: Form, lead: str = _LEAD) -> str:
    """Text after which `form.written` stands where the form belongs."""
    if form.place != "bare":
        return lead
    # Outside byte-level BPE, a line end usually turns into a space.
    return lead + ("\n" if tokenizer.spelling.byte_level else " (")


def model_words(tokenizer: Tokenizer, form: Form) -> list[str]:
    """The strings that reach the tokenizer's model for this form. No model token spans two of them."""
    before = context(tokenizer, form)
    lead, whole = _pre_tokenize(tokenizer, before), _pre_tokenize(tokenizer, before + form.written)
    if not lead:
        return whole
    last = len(lead) - 1
    words = [whole[last].removeprefix(lead[last]), *whole[last + 1 :]] if len(whole) > last else []
    return [word for word in words if word]


def _pre_tokenize(tokenizer: Tokenizer, text: str) -> list[str]:
    text, splitter = tokenizer.normalise(text), tokenizer.backend.pre_tokenizer
    return [word for word, _ in splitter.pre_tokenize_str(text)] if splitter is not None else [text]


def old_splits(tokenizer: Tokenizer, forms: Sequence[Form]) -> list[list[int]]:
    """The tokens that each form has today."""
    leads = ["" if form.place == "special" else context(tokenizer, form) for form in forms]
    lengths = {lead: len(tokenizer.encode_ids([lead])[0]) for lead in set(leads)}
    encoded = tokenizer.encode_ids([lead + form.written for lead, form in zip(leads, forms, strict=True)])
    return [
        [token.id for token in tokenizer.backend.model.tokenize(form.text)]
        if form.place == "piece"
        else ids[lengths[lead] :]
        for form, lead, ids in zip(forms, leads, encoded, strict=True)
    ]
