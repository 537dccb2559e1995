"""One run of a model on a few prompts, for Doctor's checks. Each part runs when it is first needed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tokenloupe.behaviour.answers import MAX_NEW_TOKENS, Answer, prompt_of, write
from tokenloupe.behaviour.lining_up import line_up
from tokenloupe.behaviour.models import Model, Pair, announce_cost, networks_of
from tokenloupe.behaviour.results import Surprise
from tokenloupe.behaviour.samples import text_sample
from tokenloupe.behaviour.scoring import fill
from tokenloupe.conversation.samples import Sample, chat_sample
from tokenloupe.core import progress
from tokenloupe.core.chat import Chat

# Each answer is whole, so that even a wordy model gives stopping a real share after it.
_EXCHANGES = (
    ("What is the capital of France?", "The capital of France is Paris."),
    ("What is 2 + 3?", "2 + 3 is 5."),
    ("Translate into French: Good morning.", "Bonjour."),
    ("Say hello to me.", "Hello! How can I help you today?"),
)
_TEXTS = (
    "The doctors at the hospital said that she could go home on Friday.",
    "In 1969, two astronauts walked on the Moon for the first time.",
    "To bake bread, first mix the flour with water, salt and yeast.",
    "The river rises in the mountains and flows west into the sea.",
)
_CHATS = tuple(
    Chat(({"role": "user", "content": question}, {"role": "assistant", "content": answer}))
    for question, answer in _EXCHANGES
)
EXAMPLE_CHAT = _CHATS[0]


def input_behind(rendered: str) -> Chat | str:
    """The one of our conversations or texts that this is the rendering of; else our first text."""
    chats = (chat for chat in _CHATS if chat.messages[0]["content"] in rendered)
    return next(chats, rendered or _TEXTS[0])


class Trial:
    """`own` are samples of the training data. Ours are conversations if the model has a working template."""

    def __init__(self, pair: Pair, own: Sequence[Sample], has_template: bool) -> None:
        self.pair = pair
        model = pair.model
        self.own = [replace(sample, kept=slice(None)) for sample in own]
        if has_template:
            self.ours = [chat_sample(model.tokenizer, chat) for chat in _CHATS]
        else:
            self.ours = [text_sample(model, text, special_tokens=True) for text in _TEXTS]
        self.samples = [*self.own, *self.ours]
        self.asked = self.own[: len(self.ours)] or self.ours
        tokens = sum(len(sample.ids) for sample in self.samples)
        announce_cost([model], 2 * tokens + len(self.asked) * MAX_NEW_TOKENS, MAX_NEW_TOKENS)

    @cached_property
    def results(self) -> list[Surprise]:
        """One for each of `samples`."""
        results = [line_up(self.pair, _with_ending(sample)) for sample in self.samples]
        for _ in fill(self.pair, results):
            pass
        return results

    @cached_property
    def answers(self) -> list[Answer]:
        """One for each of `asked`."""
        return self._answers(self.pair.model)

    @cached_property
    def base_answers(self) -> list[Answer]:
        return self._answers(self.pair.other) if self.pair.other else []

    def _answers(self, model: Model) -> list[Answer]:
        def report(written: list[Answer]) -> None:
            progress.report(f"Letting {model.name} answer", max(len(a.ids) for a in written), MAX_NEW_TOKENS)

        prompts = [prompt_of(sample, self.pair, model) for sample in self.asked]
        with networks_of([model]) as (network,):
            return write(model, network, prompts, MAX_NEW_TOKENS, report)

    def have_same_weights(self) -> bool:
        from tokenloupe.inference.stored import have_same_weights

        with networks_of(self.pair.models) as networks:
            return have_same_weights(*networks)


def _with_ending(sample: Sample) -> Sample:
    """A document of the data ends as an answer does."""
    if sample.kind == "chat" or sample.prompt or not sample.row.file:
        return sample
    has_answer = sample.kind == "ids" and (sample.answers.any() or not sample.loss[0])
    return sample if has_answer else replace(sample, answers=np.arange(len(sample.ids)) > 0)
