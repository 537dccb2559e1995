"""Texts on which another program must give a model's IDs: its new tokens in sentences, and everyday lines."""

from collections.abc import Iterable, Sequence

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.corpus import general_text
from tokenloupe.expansion.edit import Form
from tokenloupe.expansion.edit.forms import context

_MOST_FORMS, _MOST_LINES, _LONGEST_LINE = 2000, 300, 500


def probe_texts(tokenizer: Tokenizer, forms: Iterable[Form], documents: Sequence[str] = ()) -> list[str]:
    """Each form alone, beside another, and inside a longer word. Of many forms or lines, a sample."""
    texts, earlier, forms = [], "so", list(forms)
    for form in _spread([form for form in forms if form.place != "special"], _MOST_FORMS):
        if form.place == "piece":
            form = Form.parse(tokenizer.spelling.to_bytes(form.text).decode(errors="ignore"))
        start = context(tokenizer, form, "We saw") + form.written
        texts += [f"{start} again.", f"{start} {earlier}, not{form.text}s."]
        earlier = form.text
    lines = [*_spread(documents, _MOST_LINES), *_spread(general_text(), _MOST_LINES)]
    texts += filter(None, (line[:_LONGEST_LINE].strip() for line in lines))
    # Programs differ on the space after any marker, so these come last, where they hide no other difference.
    if markers := [form.text for form in forms if form.place == "special"]:
        texts += ["We saw" + "".join(markers), f"We saw {markers[-1]}it, and {markers[-1]} again."]
    return list(dict.fromkeys(texts))


def _spread(items: Sequence, most: int) -> Sequence:
    return items[:: -(-len(items) // most) or 1]
