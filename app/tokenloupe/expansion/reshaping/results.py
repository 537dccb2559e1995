"""What a reshaped model is measured to do, and the verdict on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tokenloupe.core.wording import percent
from tokenloupe.expansion.meaning.verdict import Tone, Verdict, grade, worst
from tokenloupe.expansion.recipe import Way

WORSE_WARNING, WORSE_DANGER = 0.01, 0.10  # of bits per byte
LONGER_WARNING, _LONGER_DANGER = 0.02, 0.25  # of a pruned model's tokens
_LEAST_SAVING = 0.05
_TRAIN = "train it with train_new_rows.py, which is written beside it"
UNTAUGHT = "New rows alone do not teach a model a language: train it before you rely on it."
REMEDIES: dict[Way, str] = {
    "language": f"A language needs more training than this: {_TRAIN}.",
    "prune": "Keep more tokens.",
    "transplant": f"To win more of it back, {_TRAIN}.",
}


@dataclass(frozen=True)
class Measured:
    """Bits per byte at one stage. `general` is on everyday English, where that is not the text itself."""

    stage: str  # original, blend, reading, donor, trained or pruned
    bits_per_byte: float
    general: float | None = None

    @property
    def title(self) -> str:
        return {
            "original": "The original",
            "blend": "Mean of pieces",
            "reading": "Reading",
            "donor": "With its weights",
            "trained": "After a short run",
            "pruned": "Pruned",
        }.get(self.stage, self.stage.capitalize())


@dataclass(frozen=True)
class Placed:
    """A new token among the old ones."""

    label: str
    nearest: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    way: Way
    text: str  # what it was measured on, as part of a sentence
    saved: float | None  # the share of that text's tokens; negative if it takes more
    growth: float  # the share of parameters
    stages: tuple[Measured, ...] = ()  # the original first
    written: str = ""  # the stage whose rows are written
    placed: tuple[Placed, ...] = ()  # the commonest new tokens
    warnings: tuple[str, ...] = ()
    unmeasured: str = ""  # why there are no stages, if they were needed

    @property
    def final(self) -> Measured | None:
        return next((each for each in self.stages if each.stage == self.written), None)

    @property
    def worse(self) -> float | None:
        return self.final.bits_per_byte / self.stages[0].bits_per_byte - 1 if self.final else None

    @property
    def worse_in_general(self) -> float | None:
        before = self.stages[0].general if self.stages else None
        return self.final.general / before - 1 if self.final and self.final.general and before else None

    def bars(self) -> list[tuple[str, float, str, bool]]:
        """For a chart: each figure's title, bits per byte and caption, and whether its rows are written."""

        def bar(stage: Measured, title: str, value: float, first: float) -> tuple[str, float, str, bool]:
            change = f" ({percent(value / first - 1, signed=True)})" * (stage.stage != "original")
            return title, value, f"{value:.3f}{change}", stage is self.final

        bars = [
            bar(each, each.title, each.bits_per_byte, self.stages[0].bits_per_byte) for each in self.stages
        ]
        if (after := self.final) and after.general and (before := self.stages[0].general):
            bars.append(bar(self.stages[0], "English, before", before, before))
            bars.append(bar(after, "English, after", after.general, before))
        return bars

    @property
    def faults(self) -> list[tuple[Tone, str]]:
        faults = list(losses(self.way, self.saved, self.worse, self.worse_in_general, self.text))
        if self.way == "language" and self.worse is not None and self.worse <= WORSE_WARNING:
            faults.append(("warning", UNTAUGHT))
        return faults + [("warning", sentence) for sentence in (self.unmeasured, *self.warnings) if sentence]

    @property
    def verdict(self) -> Verdict:
        return verdict_on(
            gain_sentence(self.way, self.saved, self.growth, self.text), self.worse, self.faults
        )


def verdict_on(gain: str, worse: float | None, faults: Sequence[tuple[Tone, str]]) -> Verdict:
    """The gain comes first, unless a fault is grave."""
    kept = ["It predicts that text no worse than the original."] * (
        worse is not None and worse <= WORSE_WARNING
    )
    grave, others = ([text for tone, text in faults if (tone == "bad") == is_bad] for is_bad in (True, False))
    verdict = [f"Do not use it as it is: {text[0].lower()}{text[1:]}" for text in grave[:1]]
    sentences = [*verdict, *grave[1:], gain, *kept, *others]
    return Verdict(" ".join(sentences), worst(tone for tone, _ in faults))


def token_change(saved: float) -> str:
    return (
        f"{percent(abs(saved))} {'fewer' if saved > 0 else 'more'} tokens"
        if saved
        else "the same number of tokens"
    )


def gain_sentence(way: Way, saved: float | None, growth: float, text: str) -> str:
    takes = f"{text} takes {token_change(saved)}" if saved is not None else ""
    if way == "language":
        return f"{takes[0].upper()}{takes[1:]}." if takes else "The language's pieces have their rows."
    first = (
        f"The model is {percent(-growth)} smaller" if way == "prune" else "The model reads the new tokenizer"
    )
    return f"{first}, and {takes}." if takes else f"{first}."


def losses(
    way: Way,
    saved: float | None,
    worse: float | None,
    general: float | None,
    text: str,
    has_script: bool = True,
) -> Iterator[tuple[Tone, str]]:
    """What is still lost, for a preview and for an evaluation alike. `worse` and `general` are shares."""
    if worse is not None and (tone := grade(worse, WORSE_WARNING, WORSE_DANGER)):
        remedy = REMEDIES[way] if has_script or way == "prune" else "Fine-tune it."
        yield tone, f"It predicts {text} {percent(worse)} worse than the original. {remedy}"
    if general is not None and (tone := grade(general, WORSE_WARNING, WORSE_DANGER)):
        # Pruning gives up other text on purpose.
        advice = ": use it only on text like yours" * (way == "prune")
        yield "warning" if advice else tone, f"It predicts everyday English {percent(general)} worse{advice}."
    if way == "prune" and saved is not None and (tone := grade(-saved, LONGER_WARNING, _LONGER_DANGER)):
        yield tone, "Many words are now spelt in pieces that the model has rarely seen."
    if way == "language" and saved is not None and saved < _LEAST_SAVING:
        yield "warning", "The new rows hardly pay on this text."
