"""Checking, on the tokenizer itself, that each form is one token and decodes to itself."""

from collections.abc import Collection, Mapping

from tokenloupe.core.display import show_text
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit.forms import Form, context

_NEUTRAL_WORDS = ("so", "if", "we", "oh", "but", "yet", "why", "hers", "thus", "maybe")


def broken_guarantees(tokenizer: Tokenizer, ids: Mapping[Form, int]) -> dict[Form, str]:
    """The forms that do not behave as the token they were given, and why."""
    word = _neutral_word(ids)
    leads = {context(tokenizer, form, word) for form in ids} | {word, f"{word} {word}", f"{word}, {word}"}
    known = dict(zip(leads, tokenizer.encode_ids(list(leads)), strict=True))
    tail = known[f"{word} {word}"][len(known[word]) :]
    # A tokenizer that cannot decode plain words is not asked to decode terms.
    can_decode = _decodes(tokenizer, known[f"{word}, {word}"], f"{word}, {word}")
    forms = [form for form in ids if form.place != "piece"]
    starts = [context(tokenizer, form, word) + form.written for form in forms]
    texts = [start + ending for start in starts for ending in (f" {word}", f", {word}")]
    encoded = tokenizer.encode_ids(texts)
    broken = {}
    for place, form in enumerate(forms):
        plain, with_comma = encoded[2 * place : 2 * place + 2]
        lead = known[context(tokenizer, form, word)]
        if form.place == "special":
            if ids[form] not in plain or tokenizer.decode([ids[form]]).strip() != form.text:
                broken[form] = "It would not encode and decode as itself. Use plain ASCII for markers."
        elif plain != [*lead, ids[form], *tail]:
            split = " ".join(map(tokenizer.label, plain[len(lead) : len(plain) - len(tail)]))
            broken[form] = f"In running text it would still be {split or 'dropped'}."
        elif can_decode:
            for text, tokens in zip(texts[2 * place : 2 * place + 2], (plain, with_comma), strict=True):
                if not _decodes(tokenizer, tokens, text):
                    broken[form] = (
                        f"“{show_text(text)}” would decode as “{show_text(tokenizer.decode(tokens))}”."
                    )
    for form, token_id in ids.items():
        if form.place == "piece" and [t.id for t in tokenizer.backend.model.tokenize(form.text)] != [
            token_id
        ]:
            broken[form] = "The tokenizer's model would not reach it."
    return broken


def _neutral_word(forms: Collection[Form]) -> str:
    """A word to stand round the terms that is part of none of them."""
    used = {word for form in forms for word in form.text.lower().split()}
    return next((word for word in _NEUTRAL_WORDS if word not in used), "qzq")


def _decodes(tokenizer: Tokenizer, ids: list[int], text: str) -> bool:
    spelling, decoded = tokenizer.spelling, tokenizer.decode(ids)
    expected = tokenizer.normalise(text).replace(spelling.space_mark or " ", " ")
    if spelling.word_end or not (spelling.byte_level or spelling.space_mark):
        return "".join(decoded.split()) == "".join(expected.split())  # these families keep no spacing at all
    return decoded.strip() == expected.strip()
