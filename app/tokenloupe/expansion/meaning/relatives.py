"""A term's relatives: other words that its tokens now cut, as `·chole` cuts cholelithiasis."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import regex

from tokenloupe.core.tokenizer import Tokenizer

Relatives = dict[str, dict[str, int]]  # by term: each word, with the term's token that it holds

_WORD = regex.compile(r"(?<= )[\p{L}\p{M}]+(?=[^\p{L}\p{M}\ufffd])")
_LEAD = "What is"
_BRANCHES, _WORD_TOKENS = 4, 6
_MOST_CHARS, _MOST_WORDS = 4_000_000, 50_000


def common_words(documents: Iterable[str]) -> list[str]:
    """The commonest first."""
    text = " ".join(["", *documents])[:_MOST_CHARS] + " "
    return [word for word, _ in Counter(_WORD.findall(text)).most_common(_MOST_WORDS)]


def relatives_among(words: Sequence[str], new: Tokenizer, terms: Mapping[int, str]) -> Relatives:
    """`terms` gives the term that each new ID was added for."""
    found: Relatives = {}
    for word, (_, *ids) in zip(words, new.encode_ids([f"so {word}" for word in words]), strict=True):
        for token_id in ids if len(ids) > 1 else ():
            if token_id in terms:
                found.setdefault(terms[token_id], {}).setdefault(word, token_id)
    return found


def completions(network: Any, old: Tokenizer, stems: Iterable[Sequence[int]]) -> dict[str, float]:
    """The words that a decoder makes of these pieces, the likeliest first. It invents most of them."""
    from tokenloupe.inference.sampling import likeliest_next, sample_ids
    from tokenloupe.inference.scoring import start_id

    lead = [start_id(network, old), *old.encode_ids([_LEAD])[0]]
    if not (starts := [[*lead, *stem] for stem in stems if old.bytes_of(stem).startswith(b" ")]):
        return {}
    pairs = zip(starts, likeliest_next(network, starts, _BRANCHES), strict=True)
    branches = sorted(((chance, [*ids, i]) for ids, best in pairs for i, chance in best), reverse=True)
    endings = sample_ids(network, [ids for _, ids in branches], _WORD_TOKENS, old.size, 0, 0)
    words: dict[str, float] = {}
    for (chance, ids), ending in zip(branches, endings, strict=True):
        if whole := _WORD.match(old.bytes_of([*ids[len(lead) :], *ending]).decode(errors="replace"), 1):
            words.setdefault(whole[0], chance)
    return words
