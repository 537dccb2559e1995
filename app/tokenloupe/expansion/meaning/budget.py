"""Working through terms in batches, for as long as a time budget lasts."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tokenloupe.core import progress, wording
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.progress import Progress
from tokenloupe.expansion.meaning.prompts import Subject
from tokenloupe.expansion.reading.cost import seconds_per_token

_TEXT_TOKENS = 40  # of a question with its answer
_WRITING_TOKENS = 600  # an answer's steps each read all the weights, however few prompts there are
_ASKING_BATCH, _DISTILLING_BATCH = 16, 8
_WORTH_SAYING = 30  # seconds


@dataclass
class Pace:
    """The seconds that some work takes: estimated from the model's size at first, and then measured."""

    message: str
    batch: int
    per_batch: float
    per_term: float
    step: Progress = field(init=False)  # at the start of the present batch

    def seconds(self, terms: int) -> float:
        return -(-terms // self.batch) * self.per_batch + terms * self.per_term

    def batches(self, subjects: Sequence[Subject], budget: float) -> Iterator[list[Subject]]:
        """None begins unless it is likely to end within `budget` seconds from now."""
        left, total, deadline = list(subjects), len(subjects), time.monotonic() + budget
        if self.seconds(total) > _WORTH_SAYING and self.seconds(1) <= budget:
            progress.announce(self._sentence(total, budget))
        while left:
            budget = deadline - time.monotonic()
            size = min(self.batch, len(left), int((budget - self.per_batch) / self.per_term))
            if size < 1:
                return
            remaining = wording.duration(min(budget, self.seconds(len(left))))
            self.step = Progress(f"{self.message} (about {remaining} left)", total - len(left), total)
            progress.report(self.step.message, self.step.done, total)
            started = time.monotonic()
            yield left[:size]
            scale = (time.monotonic() - started) / self.seconds(size)
            self.per_batch = scale * self.per_batch
            self.per_term = scale * self.per_term
            left = left[size:]

    def _sentence(self, terms: int, budget: float) -> str:
        seconds = self.seconds(terms)
        stops = f"; the budget stops it after {wording.duration(budget)}" * (seconds > budget)
        return f"{self.message}: {wording.count(terms, 'term')}, in about {wording.duration(seconds)}{stops}."


def asking_pace(checkpoint: Checkpoint) -> Pace:
    """About three questions, each answered and then scored by both models."""
    token, writes = seconds_per_token(checkpoint), checkpoint.kind != "encoder"
    return Pace(
        "Asking the model", _ASKING_BATCH, 2 * writes * _WRITING_TOKENS * token, 12 * _TEXT_TOKENS * token
    )


def distilling_pace(checkpoint: Checkpoint, texts: int, epochs: int) -> Pace:
    """Each text is written, recorded, and passed forward and back in every epoch; then the term is asked."""
    token, asking = seconds_per_token(checkpoint), asking_pace(checkpoint)
    per_term = texts * (2 + 2 * epochs) * _TEXT_TOKENS * token
    return Pace("Distilling", _DISTILLING_BATCH, 2 * asking.per_batch, per_term + asking.per_term)
