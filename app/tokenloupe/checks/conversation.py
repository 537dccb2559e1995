"""What a chat template does, learnt by rendering a few small conversations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tokenloupe.checks.vocabularies import is_control
from tokenloupe.core.chat import Message, render_chat
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer

ANSWER = "Paris is the capital"
_SYSTEM = {"role": "system", "content": "Answer briefly."}
_QUESTION = {"role": "user", "content": "What is the capital of France?"}
_REPLY = {"role": "assistant", "content": ANSWER}
_MORE = ({"role": "user", "content": "And of Peru?"}, {"role": "assistant", "content": "Lima"})
EXCHANGE = (_QUESTION, _REPLY)
# The messages, and whether a generation prompt follows.
CONVERSATIONS: tuple[tuple[Sequence[Message], bool], ...] = (
    (EXCHANGE, False),
    (EXCHANGE[:1], True),
    ((*EXCHANGE, *_MORE), False),
    ((_SYSTEM, *EXCHANGE), False),
)


@dataclass(frozen=True)
class Rendered:
    text: str
    ids: list[int]


class Template:
    """Raises `InputError` if the tokenizer's template cannot render a question and its answer."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.exchange = self._render(*CONVERSATIONS[0])

    def _render(self, messages: Sequence[Message], prompts: bool) -> Rendered:
        text = render_chat(self.tokenizer, messages, prompts)
        return Rendered(text, self.tokenizer.encode_ids([text])[0])

    @cached_property
    def rendered(self) -> list[Rendered | None]:
        """Each of `CONVERSATIONS`; None where the template refuses it, as some do a system message."""
        found: list[Rendered | None] = [self.exchange]
        for messages, prompts in CONVERSATIONS[1:]:
            try:
                found.append(self._render(messages, prompts))
            except InputError:
                found.append(None)
        return found

    @cached_property
    def text(self) -> str:
        return "\n".join(item.text for item in self.rendered if item)

    @cached_property
    def ids(self) -> frozenset[int]:
        """The markers and added tokens that it produces."""
        produced = {token_id for item in self.rendered if item for token_id in item.ids}
        tokenizer = self.tokenizer
        return frozenset(item for item in produced if item in tokenizer.added or is_control(tokenizer, item))

    @property
    def shows_answer(self) -> bool:
        return ANSWER in self.exchange.text

    @cached_property
    def closing_text(self) -> str:
        """What follows the last answer."""
        return self.exchange.text.rpartition(ANSWER)[2] if self.shows_answer else ""

    @cached_property
    def closing_ids(self) -> list[int]:
        encoding = self.tokenizer.encode(self.exchange.text)
        return encoding.ids[encoding.starts >= len(self.exchange.text) - len(self.closing_text)].tolist()

    @cached_property
    def terminators(self) -> list[int]:
        """The control tokens that follow the last answer. The first one ends the turn."""
        return [item for item in self.closing_ids if is_control(self.tokenizer, item)]
