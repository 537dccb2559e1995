"""What the model's answers say of one term."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, get_args

Tone = Literal["good", "warning", "bad"]
Status = Literal["loops", "lost", "drifts", "untried", "described", "kept"]  # worst first

# Each measure's levels: close enough not to be distilled; drifting; lost. docs/expand.md has their basis.
ANSWER_LEVELS = 0.05, 0.2, 0.4
DECODER_READING_LEVELS = 0.5, 1.5, math.inf
NAMING_LEVELS = 0.5, 0.5, math.inf
RELATIVE_ANSWER_LEVELS = 0.1, 0.25, math.inf  # for one question, which is noisier
RELATIVE_NAMING_LEVELS = 1.0, 3.0, math.inf
ENCODER_READING_LEVELS = 0.15, 0.4, 0.75

_STUTTER_GAP = 4  # tokens
_FEWEST_STUTTERS = 3
_LEAST_VARIETY = 1 / 3  # distinct tokens, as a share of all
_SUMMARIES = {
    "loops": "✕ loops",
    "lost": "✕ lost",
    "drifts": "! drifts",
    "untried": "not tried",
    "described": "as given",
    "kept": "✓ kept",
}


@dataclass(frozen=True)
class Meaning:
    """`described` is a term that follows the user's own description, so that only loops are looked for."""

    term: str
    status: Status
    reading_drift: float | None = None  # KL in nats just after it; in an encoder, 1 is an unrelated word
    answer_drift: float | None = None  # KL in nats along the original's answers
    question: str = ""
    before: str = ""
    after: str = ""
    badness: float = 0  # the worse drift, where 1 is the level at which a term is distilled
    distilled: bool = False
    label: str = ""  # as a person reads it, where the term is in the vocabulary's own spelling
    relative: str = ""  # the other word that drifts, where the term itself does not

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return get_args(Status).index(self.status), -self.badness

    @property
    def summary(self) -> str:
        return _SUMMARIES[self.status]

    @property
    def tone(self) -> Tone:
        return (
            "bad"
            if self.status in ("loops", "lost")
            else "warning"
            if self.status in ("drifts", "untried", "described")
            else "good"
        )

    def beats(self, other: "Meaning") -> bool:
        """Any row that does not loop beats one that was not tried."""
        if self.status == "loops" or other.status in ("loops", "untried"):
            return self.status != "loops"
        return self.badness < other.badness


def judge(measures: Sequence[tuple[float, tuple[float, float, float]]]) -> tuple[Status, float]:
    """The status and badness for drifts and their levels. NaN is lost."""
    if not all(drift <= levels[2] for drift, levels in measures):
        status: Status = "lost"
    else:
        status = "drifts" if any(drift > levels[1] for drift, levels in measures) else "kept"
    return status, max(drift / levels[0] for drift, levels in measures)


def loops(before: Sequence[int], after: Sequence[int], watched: Collection[int], drifts: bool) -> bool:
    """Whether an answer repeats the `watched` tokens, or a few others, as the original's does not.

    Small models repeat themselves anyway, and a slight change can tip them into it. So repeating other tokens
    counts only if the term `drifts` as well.
    """

    def stutters(ids: Sequence[int]) -> int:
        places = [at for at, token_id in enumerate(ids) if token_id in watched]
        return sum(later - earlier <= _STUTTER_GAP for earlier, later in pairwise(places))

    def variety(ids: Sequence[int]) -> float:
        return len(set(ids)) / len(ids) if ids else 1

    goes_round = variety(after) < _LEAST_VARIETY < variety(before) / 2
    return stutters(after) - stutters(before) >= _FEWEST_STUTTERS or (drifts and goes_round)
