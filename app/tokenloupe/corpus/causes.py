"""Why a language needs its tokens. Every token begins at one of three kinds of cut, so the three add up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import regex

from tokenloupe.core.display import show_token
from tokenloupe.core.floor import begins_pre_token
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import percent
from tokenloupe.corpus.pieces import Pieces

Kind = Literal["floor", "broken", "missing"]
TITLES: dict[Kind, str] = {
    "floor": "Pre-tokenizer's floor",
    "broken": "Broken characters",
    "missing": "Missing words",
}
MEANINGS: dict[Kind, str] = {
    "floor": "Fixed rules cut the text first, and no token can cross a cut.",
    "broken": "The vocabulary lacks the character, and spells it in bytes.",
    "missing": "The vocabulary lacks the word, and spells it in pieces.",
}
SERIOUS_LOSS = 0.05  # past this, a count says nothing of the language
SAMPLED_CHARS = 10_000  # of each language in a corpus
SAMPLED = f"The causes' shares are from each language's first {SAMPLED_CHARS:,} characters."
_FLOOR, _BROKEN, _MISSING = range(3)
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*(?:['’]\p{L}+)?")
_SEARCHED = 3000  # tokens, for examples
_MOST_PIECES = 7
_WHOLE = 100  # how much better an example is for being a whole word of whole characters


@dataclass(frozen=True)
class Cause:
    kind: Kind
    tokens: int
    example: str  # empty if this never cuts a word
    pieces: tuple[str, ...]  # the example's tokens; for the floor, its pre-tokens
    ids: tuple[int, ...]  # none for the floor


def find_causes(tokenizer: Tokenizer, pieces: Pieces, text: str, encoding: Any) -> tuple[Cause, ...]:
    """In the order of `TITLES`. `encoding` has offsets, and `pieces` has learnt its IDs."""
    ids = np.array(encoding.ids, dtype=np.int64)
    first_bytes = pieces.first_byte[ids]
    # SentencePiece has no pre-tokenizer, but its vocabulary never crosses a space either.
    begins_word = (first_bytes == ord(" ")) & np.roll(pieces.is_visible[ids], 1)
    cuts = np.where(first_bytes & 0xC0 == 0x80, _BROKEN, _MISSING)
    cuts[begins_pre_token(encoding) | begins_word] = _FLOOR
    spans = np.array(encoding.offsets[:_SEARCHED], dtype=np.int64).reshape(-1, 2)
    examples = _examples(text, ids[:_SEARCHED], cuts[:_SEARCHED], spans, tokenizer.unknown_id)
    causes = []
    for place, kind in enumerate(TITLES):
        word, parts = max(examples[place], key=examples[place].__getitem__, default=("", ()))
        labels = map(show_token if kind == "floor" else tokenizer.label, parts)
        tokens = int(np.count_nonzero(cuts == place))
        causes.append(Cause(kind, tokens, word, tuple(labels), () if kind == "floor" else parts))
    return tuple(causes)


def causes_in(tokenizer: Tokenizer, texts: Sequence[str]) -> list[tuple[Cause, ...]]:
    pieces = Pieces(tokenizer)
    with tokenizer.guard():
        encodings = tokenizer.backend.encode_batch(list(texts), add_special_tokens=False)
    for encoding in encodings:
        pieces.learn(np.array(encoding.ids, dtype=np.int64))
    return [find_causes(tokenizer, pieces, *each) for each in zip(texts, encodings, strict=True)]


def shares(causes: Sequence[Cause]) -> list[float]:
    total = max(1, sum(cause.tokens for cause in causes))
    return [cause.tokens / total for cause in causes]


def with_main_cause(sentence: str, own: Sequence[float], other: Sequence[float]) -> str:
    """Adds the cause of most of the tokens by which `own` exceeds `other`. Both are counted by cause."""
    extra = {kind: max(0, ours - theirs) for kind, ours, theirs in zip(TITLES, own, other, strict=True)}
    most = max(extra, key=extra.__getitem__)
    if not extra[most]:
        return sentence
    cause = "the " * (most == "floor") + TITLES[most].lower()
    return f"{sentence} Of the extra, {percent(extra[most] / sum(extra.values()))} comes from {cause}."


def _examples(
    text: str, ids: np.ndarray, cuts: np.ndarray, spans: np.ndarray, unknown_id: int | None
) -> list[Counter[tuple[str, tuple[Any, ...]]]]:
    """For each kind of cut, the words that have it with their parts, scored by how well they show it."""
    found: list[Counter[tuple[str, tuple[Any, ...]]]] = [Counter(), Counter(), Counter()]
    starts, ends = np.ascontiguousarray(spans.T)
    start_of_text = text[: int(ends.max(initial=0))]
    is_latin = 2 * len(start_of_text.encode("ascii", "ignore")) > len(start_of_text)

    def tokens_of(start: int, end: int) -> range:
        return range(int(np.searchsorted(ends, start, "right")), int(np.searchsorted(starts, end)))

    for place in np.unique(starts[cuts == _BROKEN]).tolist():
        if text[place : place + 1].isalpha():
            inside = tokens_of(place, place + 1)
            found[_BROKEN][text[place], tuple(ids[inside].tolist())] += len(inside) - 1
    for word in _WORD.finditer(start_of_text):
        if word[0].isascii() and not is_latin:  # a foreign name says nothing of the language
            continue
        inside = tokens_of(*word.span())
        floor = [int(starts[at]) for at in inside[1:] if cuts[at] == _FLOOR and starts[at] > word.start()]
        if floor:
            edges = [word.start(), *floor, word.end()][: _MOST_PIECES + 1]
            parts = tuple(text[start:end] for start, end in pairwise(edges))
            found[_FLOOR]["".join(parts), parts] += (len(parts) - 1) ** 2 * (
                _WHOLE if edges[-1] == word.end() else 1
            )
        # Without spaces, a run of letters is a phrase: its start has to do.
        inside = inside[:_MOST_PIECES]
        while inside and inside.stop < len(cuts) and cuts[inside.stop] == _BROKEN:
            inside = inside[:-1]
        own = tuple(ids[inside].tolist())
        if (missing := int(np.count_nonzero(cuts[inside[1:]] == _MISSING))) and unknown_id not in own:
            is_clean = _BROKEN not in cuts[inside] and ends[inside[-1]] >= word.end()
            shown = text[word.start() : min(word.end(), ends[inside[-1]])]
            found[_MISSING][shown, own] += missing * (_WHOLE if is_clean else 1)
    return found
