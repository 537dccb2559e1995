"""What a chat template does, learnt by rendering a few small conversations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tokenloupe.conversation.render import render_chat
from tokenloupe.core.alignment import shared_start
from tokenloupe.core.chat import Chat, Message
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import is_control
from tokenloupe.core.tokenizer import Tokenizer

ANSWER = "Paris is the capital"
_SYSTEM = {"role": "system", "content": "Answer briefly."}
_QUESTION = {"role": "user", "content": "What is the capital of France?"}
_REPLY = {"role": "assistant", "content": ANSWER}
_MORE = ({"role": "user", "content": "And of Peru?"}, {"role": "assistant", "content": "Lima"})
_CALL = {
    "type": "function",
    "id": "call00001",
    "function": {"name": "look_up", "arguments": {"city": "Lima"}},
}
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
        # A multimodal model's template may take content only as a list of parts.
        self.wants_parts = not self._shows_answer(Chat(EXCHANGE)) and self._shows_answer(
            Chat(EXCHANGE).in_parts()
        )
        self.exchange = self._render(*CONVERSATIONS[0])

    def _shows_answer(self, chat: Chat) -> bool:
        try:
            return ANSWER in render_chat(self.tokenizer, chat)
        except InputError:
            return False

    def _render(self, messages: Sequence[Message], prompts: bool) -> Rendered:
        chat = Chat(tuple(messages))
        text = render_chat(self.tokenizer, chat.in_parts() if self.wants_parts else chat, prompts)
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

    @cached_property
    def answer_header(self) -> str:
        """What stands before every answer, such as `<|im_start|>assistant` and a line end."""
        text, asked = self.exchange.text, self.rendered[1]
        between = text.rpartition(ANSWER)[0].rpartition(_QUESTION["content"])[2]
        if asked:  # a prompt may open the reasoning, or the answer may, where the other does not
            between = between[: shared_start(between, asked.text.rpartition(_QUESTION["content"])[2])]
        if longer := self.rendered[2]:  # and an earlier answer may lose it
            between = between[: shared_start(between, longer.text.partition(_QUESTION["content"])[2])]
        between = between.removesuffix("<")  # all that <think> and </think> have in common
        closing = self._after([_QUESTION], _QUESTION["content"])
        # Without a generation prompt of its own, what closes the question is the header, as `[/INST]` is.
        return between.removeprefix(closing) if between.strip() != closing.strip() else between

    @cached_property
    def answer_header_ids(self) -> list[int]:
        """The header's tokens as they stand in a conversation, but for blanks that may join the answer."""
        text, header = self.exchange.text, self.answer_header
        start = text.rfind(header, 0, text.rfind(ANSWER))
        encoding = self.tokenizer.encode(text)
        inside = (encoding.starts >= start) & (encoding.ends <= start + len(header))
        return encoding.ids[inside].tolist() if header else []

    @cached_property
    def turn_ends(self) -> list[int]:
        """The control tokens that close an answer: the last one, an earlier one, or a tool call."""
        if not self.terminators:
            return []
        closing, eos = self.closing_ids, self.tokenizer.role_id("eos")
        if eos in closing[1:2] and closing[0] in self.terminators:  # after a tag that closes only the text
            return [closing[1]]
        earlier = self._controls(self._after([*EXCHANGE, *_MORE], ANSWER))[:1]
        call = {"role": "assistant", "content": "", "tool_calls": [_CALL]}
        after_call = self._controls(self._after([_QUESTION, call], "Lima"))
        # A call is closed by tags of its own first. gpt-oss then ends it with another token than an answer.
        ends_call = after_call[-1:] if set(self.terminators).isdisjoint(after_call) else []
        return list(dict.fromkeys([self.terminators[0], *earlier, *ends_call]))

    @cached_property
    def turn_openers(self) -> list[int]:
        """Of a template that closes no turn: the control token with which the user's next one starts."""
        following = self._after([*EXCHANGE, *_MORE], ANSWER).partition(_MORE[0]["content"])[0]
        return [] if self.terminators else self._controls(following)[:1]

    def _after(self, messages: Sequence[Message], words: str) -> str:
        try:
            return self._render(messages, False).text.partition(words)[2]
        except InputError:
            return ""

    def _controls(self, text: str) -> list[int]:
        return [item for item in self.tokenizer.encode_ids([text])[0] if is_control(self.tokenizer, item)]
