"""Naming the terms that the model's answers speak against, for the wizard and for an evaluation alike."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from tokenloupe.core.display import shorten
from tokenloupe.core.wording import listed
from tokenloupe.expansion.meaning.results import Meaning, Status, Tone

LEAK_WARNING, LEAK_DANGER = 0.005, 0.05  # of the probability on general text
_NAMED = 5
_FINDINGS: dict[Status, tuple[str, str]] = {  # for one term, and for several
    "loops": ("the model loops on {}", "the model loops on {}"),
    "lost": ("{} has lost its meaning", "{} have lost their meaning"),
    "drifts": ("{} drifts from its meaning", "{} drift from their meaning"),
    "described": (
        "{} starts from the meaning that you gave, and was only checked for loops",
        "{} start from the meanings that you gave, and were only checked for loops",
    ),
    "untried": ("{} was not tried", "{} were not tried"),
}


@dataclass(frozen=True)
class Verdict:
    sentence: str
    tone: Tone


def named(terms: Sequence[str]) -> str:
    return listed([f"“{shorten(term, 40)}”" for term in terms], most=_NAMED)


def sentence_of(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def findings(meanings: Collection[Meaning]) -> Iterator[tuple[Status, Tone, str]]:
    """The worst first, each as a clause."""
    for status, (one, several) in _FINDINGS.items():
        found = sorted((each for each in meanings if each.status == status), key=lambda each: -each.badness)
        if own := [each.label or each.term for each in found if not each.relative]:
            yield status, found[0].tone, (one if len(own) == 1 else several).format(named(own))
        # The word itself may be the corpus's, and a verdict is shared.
        if others := [each.label or each.term for each in found if each.relative]:
            yield status, found[0].tone, f"the model now misreads words that are spelt like {named(others)}"


def grade(value: float, warning: float, danger: float) -> Tone | None:
    return None if value <= warning else "warning" if value <= danger else "bad"  # NaN is bad


def worst(tones: Iterable[Tone]) -> Tone:
    return max(tones, key=("good", "warning", "bad").index, default="good")
