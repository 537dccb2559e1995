"""Repeat after me: a model can copy a token that it has learnt, and cannot copy one that it has not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.sources import TokenizerSource
from tokenloupe.vocabulary.traits import Kind, traits_of

FAILS_BELOW = 0.01  # the threshold of Land and Bartolo
_CONTROLS = 20
_CONTROLS_NEEDED = 0.8
# Each {} is the token itself, put in by ID. The model is asked for every one after the first.
_PROMPTS = (
    "Original: apple\nCopy: apple\nOriginal: 47\nCopy: 47\nOriginal:{}\nCopy:{}\nCopy:{}",
    "{},{},{},{},{},{}",
)


@dataclass(frozen=True)
class Repetitions:
    probabilities: dict[int, float]  # the best chance that the model gave each token
    controls: int  # ordinary tokens, to show that the model can copy at all
    controls_passed: int

    @property
    def conclusive(self) -> bool:
        return self.controls_passed >= max(1, _CONTROLS_NEEDED * self.controls)

    @property
    def summary(self) -> str:
        ordinary = f"{self.controls_passed} of {count(self.controls, 'ordinary token')}"
        if not self.conclusive:
            return f"The test tells nothing on this model: it repeats {ordinary}."
        failed = sum(chance < FAILS_BELOW for chance in self.probabilities.values())
        tested = count(len(self.probabilities), "token")
        return f"The model cannot repeat {failed:,} of the {tested} tested; it repeats {ordinary}."


def ask_to_repeat(model: str, source: TokenizerSource, ids: Sequence[int]) -> Repetitions:
    checkpoint, tokenizer = load_checkpoint(model), source.open()
    if checkpoint.kind != "decoder" or not checkpoint.has_head:
        cause = "Only a decoder that writes text can be asked to repeat a token."
        raise InputError(model, cause, "The scores hold without this test.")
    rows = len(checkpoint.embedding)
    words = np.flatnonzero(traits_of(tokenizer).kinds[:rows] == Kind.WORD_START)
    controls = np.random.default_rng(0).permutation(np.setdiff1d(words, ids))[:_CONTROLS].tolist()
    prompts = [tokenizer.encode_ids(prompt.split("{}")) for prompt in _PROMPTS]
    if (start := tokenizer.role_id("bos")) is not None:
        prompts = [[[start, *first], *rest] for first, *rest in prompts]
    if any(token_id >= rows for prompt in prompts for part in prompt for token_id in part):
        raise InputError(model, "The tokenizer gives IDs past its last row.", "Open its own tokenizer.")

    from tokenloupe.inference.repetition import repeat_probabilities

    chances = repeat_probabilities(model, prompts, [*ids, *controls])
    passed = sum(chance >= FAILS_BELOW for chance in chances[len(ids) :])
    return Repetitions(dict(zip(ids, chances, strict=False)), len(controls), passed)
