"""A tokenizer's family card. Its habits are found by encoding probes, never by its name."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tokenloupe.core.habits import Habit, digits, habit
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count
from tokenloupe.sources import TokenizerSource
from tokenloupe.vocabulary.traits import SCRIPTS, traits_of

_Side = TypeVar("_Side", bound=str)
_STAGES = {
    "normalizer": "Normaliser",
    "pre_tokenizer": "Pre-tokenizer",
    "model": "Model",
    "post_processor": "Post-processor",
    "decoder": "Decoder",
}
_RARE_CHARACTERS = "𓀀ᚠ𐌰ꙮ🦜𒀭"
_COVERED_FROM = 50  # tokens; fewer are a stray alphabet


@dataclass(frozen=True)
class FamilyCard:
    name: str
    family: str
    size: int
    stages: dict[str, tuple[str, ...]]
    special_tokens: dict[int, str]
    scripts: dict[str, int]  # tokens by script, most first
    habits: tuple[Habit, ...]

    @property
    def covered_scripts(self) -> dict[str, int]:
        least = min(_COVERED_FROM, max(self.scripts.values(), default=0))
        return {name: tokens for name, tokens in self.scripts.items() if tokens >= least}


def family_card(source: TokenizerSource) -> FamilyCard:
    tokenizer = source.open()
    counts = np.bincount(traits_of(tokenizer).scripts, minlength=len(SCRIPTS))
    probes = (digits, _spaces, _line_ends, _case, _unknown_characters, _wrapping)
    return FamilyCard(
        name=tokenizer.name,
        family=tokenizer.family,
        size=tokenizer.size,
        stages={title: _steps(tokenizer, stage) for stage, title in _STAGES.items()},
        special_tokens={token_id: tokenizer.label(token_id) for token_id in sorted(tokenizer.special_ids)},
        scripts={SCRIPTS[i]: int(counts[i]) for i in np.argsort(-counts, kind="stable") if i and counts[i]},
        habits=tuple(probe(tokenizer) for probe in probes),
    )


def family_cards(sources: Mapping[_Side, TokenizerSource]) -> dict[_Side, FamilyCard]:
    return {side: family_card(source) for side, source in sources.items()}


def compare_families(cards: Mapping[_Side, FamilyCard], names: Mapping[_Side, str]) -> str:
    if len(cards) == 1:
        ((side, card),) = cards.items()
        return f"{names[side]} is {card.family} with {count(card.size, 'token')}."
    a, b = cards.values()
    first, second = (names[side] for side in cards)
    families = (
        f"{first} and {second} are both {a.family}"
        if a.family == b.family
        else f"{first} is {a.family} and {second} is {b.family}"
    )
    habits = zip(a.habits, b.habits, strict=True)
    topics = [one.topic.lower() for one, other in habits if one.finding != other.finding]
    if a.covered_scripts.keys() != b.covered_scripts.keys():
        topics.append(f"scripts covered ({len(a.covered_scripts)} against {len(b.covered_scripts)})")
    if not topics:
        return f"{families}; they have the same habits."
    listed = f"{', '.join(topics[:-1])} and {topics[-1]}" if len(topics) > 1 else topics[0]
    return f"{families}; they differ on {listed}."


def _steps(tokenizer: Tokenizer, stage: str) -> tuple[str, ...]:
    if stage == "model":
        return (tokenizer.algorithm,)
    return tuple(step["type"] for step in tokenizer.steps(stage))


def _ids(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode_ids([text])[0]


def _spelt(tokenizer: Tokenizer, text: str) -> str:
    """What the text's tokens stand for: all that the model gets to see."""
    return tokenizer.bytes_of(_ids(tokenizer, text)).decode(errors="replace")


def _spaces(tokenizer: Tokenizer) -> Habit:
    probe = "a    b"
    if _ids(tokenizer, probe) == _ids(tokenizer, "a b"):
        runs = "Runs collapse to one space"
    elif len(_ids(tokenizer, "a" + " " * 8 + "b")) < 8:
        runs = "Runs are kept, several to a token"
    else:
        runs = "Runs are kept, a token per space"
    alone, second = _ids(tokenizer, "the"), _ids(tokenizer, "of the")
    first_word = "is like any other" if second[-len(alone) :] == alone else "has other IDs"
    return habit(tokenizer, "Spaces", f"{runs}; a text's first word {first_word}", probe)


def _line_ends(tokenizer: Tokenizer) -> Habit:
    probe = "a\nb\tc"
    kept = [name for char, name in (("\n", "Line ends"), ("\t", "Tabs")) if char in _spelt(tokenizer, probe)]
    finding = (
        "Line ends and tabs are lost",
        f"Only {''.join(kept).lower()} are kept",
        "Line ends and tabs are kept",
    )
    return habit(tokenizer, "Line ends", finding[len(kept)], probe)


def _case(tokenizer: Tokenizer) -> Habit:
    case = _ids(tokenizer, "The") != _ids(tokenizer, "the")
    accents = "é" in unicodedata.normalize("NFC", _spelt(tokenizer, "café"))
    finding = f"Case is {'kept' if case else 'lost'}, accents are {'kept' if accents else 'lost'}"
    return habit(tokenizer, "Case", finding, "Café")


def _unknown_characters(tokenizer: Tokenizer) -> Habit:
    # The rarest one that is not a token in its own right.
    whole = [tokenizer.id_of_bytes(char.encode()) is not None for char in _RARE_CHARACTERS]
    char = _RARE_CHARACTERS[whole.index(False) if False in whole else 0]
    probe = f"a {char}"
    if char in _spelt(tokenizer, probe):
        finding = "Spelt in bytes"
    elif tokenizer.unknown_id in _ids(tokenizer, probe):
        finding = "Replaced by the unknown token, and lost"
    else:
        finding = "Dropped without a trace"
    return habit(tokenizer, "Unknown characters", finding, probe)


def _wrapping(tokenizer: Tokenizer) -> Habit:
    encoding = tokenizer.encode("Hi", special_tokens=True)
    leading = np.cumsum(~encoding.inserted) == 0
    places = {"before": encoding.inserted & leading, "after": encoding.inserted & ~leading}
    parts = [
        f"{' '.join(map(tokenizer.label, encoding.ids[where].tolist()))} {place}"
        for place, where in places.items()
        if where.any()
    ]
    finding = f"Adds {' and '.join(parts)} a text" if parts else "Adds nothing around a text"
    return habit(tokenizer, "Markers", finding, "Hi", special=True)
