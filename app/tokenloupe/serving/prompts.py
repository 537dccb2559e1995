"""Comparing, for each answer of a conversation, the prompt that is served with what was trained before it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from tokenloupe.conversation.render import render, render_chat
from tokenloupe.conversation.samples import Sample, chat_sample
from tokenloupe.core.alignment import shared_start
from tokenloupe.core.chat import Chat, content_text
from tokenloupe.core.errors import InputError
from tokenloupe.core.severity import SEVERITIES
from tokenloupe.core.special_ids import wrapping
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.hub.waiting import Unreachable
from tokenloupe.serving.results import (
    Fault,
    Lane,
    Lanes,
    Part,
    Trained,
    differing_places,
    token_counts,
)

Prompter = Callable[[Chat], list[int]]

# Digits, an apostrophe, accents and runs of blanks are where pre-tokenizers part ways.
PROBE_TEXT = "What's 12345 + 678?\n\nAsk  Zoë, she'll know."
_SYSTEM = {"role": "system", "content": "Answer briefly."}
_PROBE_TURNS = (("assistant", "It is 13023."), ("user", "Thanks!"), ("assistant", "Any time."))
_BLANKS = re.compile(" {2,}")
_MOST_TURNS = 6  # the first ones and the last: a server reads each prompt anew
_REASONING = re.compile("think|thought|reason|analysis", re.IGNORECASE)


@dataclass(frozen=True)
class Outcome:
    fault: Fault | None
    lanes: Lanes

    @property
    def rank(self) -> int:
        return SEVERITIES.index(self.fault.severity) if self.fault else len(SEVERITIES)


def probe_text(tokenizer: Tokenizer) -> str:
    """llama.cpp's SentencePiece has its own way with runs of blanks, which must not hide other faults."""
    return _BLANKS.sub(" ", PROBE_TEXT) if tokenizer.spelling.space_mark else PROBE_TEXT


def probes(trained: Trained, has_system: bool) -> list[Sample]:
    """Test conversations. `has_system` says that the server adds a system prompt of its own."""
    turns = (("user", probe_text(trained.tokenizer)), *_PROBE_TURNS)
    plain = tuple({"role": role, "content": content} for role, content in turns)
    found = []
    for messages in (plain, (_SYSTEM, *plain)):
        with suppress(InputError):  # some templates refuse a system message
            found.append(chat_sample(trained.tokenizer, Chat(messages)))
    if not (found or trained.samples):
        cause = "Its chat template cannot render a conversation of two turns."
        raise InputError(trained.tokenizer.name, cause, "Give the training data (--data).")
    # Without data, a server's system prompt is the user's choice, so the probe brings its own.
    return found[-1:] if has_system else found


def jinja_prompter(vocabulary: Tokenizer, template: str | None = None) -> Prompter:
    """llama.cpp puts a GGUF's BOS before a prompt, unless the template has; transformers adds nothing."""
    before = wrapping(vocabulary)[0] if vocabulary.file_format == "GGUF" else []
    bos = vocabulary.bytes_of(before).decode(errors="replace")

    def prompt(chat: Chat) -> list[int]:
        text = render(vocabulary, chat, True, template).text
        return before + vocabulary.encode_ids([text.removeprefix(bos)])[0]

    return prompt


class PromptCheck:
    """`vocabulary` names the served IDs."""

    def __init__(self, name: str, trained: Trained, prompter: Prompter, vocabulary: Tokenizer) -> None:
        self._name = name
        self._trained = trained
        self._tokenizer = trained.tokenizer
        self._prompter = prompter
        self._vocabulary = vocabulary

    def run(self, has_system: bool = False) -> Outcome:
        """The worst of the data's conversations decides, or without data the first probe."""
        everything = [*self._trained.samples, *probes(self._trained, has_system)]
        deciding = len(self._trained.samples) or 1
        others = everything[deciding:]
        outcome = min(map(self._conversation, everything[:deciding]), key=lambda each: each.rank)
        if outcome.fault and outcome.fault.severity != "info":
            if outcome.lanes.is_data and others and (probe := self._conversation(others[0])).fault:
                if outcome.fault.part == "tools" and probe.fault.severity == "error":
                    return probe  # it is wrong without tools too
                return replace(outcome, lanes=replace(outcome.lanes, on_probe=probe.lanes))
            return outcome
        for sample in others:
            other = self._conversation(sample)
            # What the model's own template does to a probe says nothing on what was trained.
            if other.fault and other.fault.part not in ("design", "prefix", "system"):
                return replace(other, fault=replace(other.fault, severity="warning"))
        return outcome

    def _conversation(self, sample: Sample) -> Outcome:
        outcomes = []
        for outcome in self._turns(sample):
            if outcome.fault and outcome.fault.part != "design":
                return outcome
            outcomes.append(outcome)
        return next((each for each in outcomes if each.fault), outcomes[-1])

    def _turns(self, sample: Sample) -> Iterator[Outcome]:
        chat = sample.row.chat
        assert chat
        places = list(enumerate(filter(None, chat.answer_places), 1))
        for number, place in places[: _MOST_TURNS - 1] + places[_MOST_TURNS - 1 :][-1:]:
            yield self._turn(sample, chat, place, number)

    def _turn(self, sample: Sample, chat: Chat, place: int, number: int) -> Outcome:
        is_data = any(sample is each for each in self._trained.samples)
        which = self._trained.name_of(sample) if is_data else "a test conversation"
        which += " with a system message" * (not is_data and chat.messages[0] == _SYSTEM)
        where = f"answer {number} of {which}"
        asked = chat.first(place)
        text = render_chat(self._tokenizer, asked, add_generation_prompt=True)
        own, whole = self._tokenizer.encode_ids([text])[0], sample.ids.tolist()

        def outcome(fault: Fault | None, expected: list[int], sent: list[int]) -> Outcome:
            left, right = differing_places(expected, sent)
            lanes = Lane.of(self._tokenizer, expected, left), Lane.of(self._vocabulary, sent, right)
            shown = Lanes(f"The prompt for {where}", text, *lanes, is_data)
            if fault and fault.part in ("vocabulary", "blanks", "prefix") and left and right:
                fault = replace(fault, detail=shown.differing_tokens)
            return Outcome(fault, shown)

        try:
            sent = self._prompter(asked)
        except Unreachable:
            raise
        except InputError as error:
            sentence = f"{self._name} cannot make a prompt of {which}."
            return outcome(
                Fault("error", "tools" if chat.tools else "template", sentence, error.cause), own, []
            )
        if sent == whole[: len(sent)] and self._reaches_answer(sent, own):
            return outcome(None, sent, sent)
        if sent != own:
            return outcome(self._difference(asked, own, sent, where), own, sent)
        fault = self._not_a_prefix(sample, place, text, where)
        if fault.part == "design" and not is_data:  # nothing was trained on a probe
            return outcome(None, own, sent)
        rest = len(sent) - shared_start(sent, whole)
        before_answer = self._before_answer(sample, place)
        expected = whole[: len(sent) - rest + 8] if before_answer is None else whole[:before_answer]
        return outcome(fault, expected or whole[:8], sent)

    def _reaches_answer(self, sent: list[int], own: list[int]) -> bool:
        """A prompt may leave it to the model to open its reasoning, but not to open its turn."""
        missing = self._tokenizer.decode(own[len(sent) :]).strip()
        return len(sent) >= len(own) or bool(re.fullmatch(r"(\s*[<\[]/?\w*think\w*[>\]])+", missing, re.I))

    def _before_answer(self, sample: Sample, place: int) -> int | None:
        starts = [piece.span[0] for piece in sample.pieces or () if piece.message == place and piece.span]
        return int((self._tokenizer.encode(sample.text).ends <= min(starts)).sum()) if starts else None

    def _difference(self, asked: Chat, own: list[int], sent: list[int], where: str) -> Fault:
        name, tokenizer = self._name, self._tokenizer
        if sent[1:] == own:
            twice = "a second time" if sent[0] == own[0] else "which training did not"
            part: Part = "template" if sent[0] == own[0] else "vocabulary"
            return Fault(
                "warning", part, f"{name} puts {tokenizer.label(sent[0])} before the prompt, {twice}."
            )
        counts = token_counts(own, sent)
        own_text, sent_text = tokenizer.bytes_of(own), self._vocabulary.bytes_of(sent)
        if own_text == sent_text:
            if tokenizer.spelling.space_mark and self._agrees(_with_single_blanks(asked)):
                return Fault("warning", "blanks", f"{name} splits runs of blanks otherwise, in {where}.")
            return Fault("error", "vocabulary", f"{name} turns the same text into other IDs: {counts}.")
        if tokenizer.spelling.space_mark and _without_marker_spaces(own_text) == _without_marker_spaces(
            sent_text
        ):
            return Fault("warning", "blanks", f"{name} adds or drops a space after markers: {counts}.")
        if asked.messages[0]["role"] != "system" and self._agrees(
            replace(asked, messages=(_SYSTEM, *asked.messages))
        ):
            sentence = f"{name} gives a chat without a system message another system prompt: {counts}."
            return Fault("warning", "system", sentence)
        sentence = f"{name} sends other tokens than were trained: {counts}, for {where}."
        return Fault("error", "tools" if asked.tools else "template", sentence)

    def _agrees(self, chat: Chat) -> bool:
        with suppress(InputError):
            return (
                self._prompter(chat)
                == self._tokenizer.encode_ids([render_chat(self._tokenizer, chat, True)])[0]
            )
        return False

    def _not_a_prefix(self, sample: Sample, place: int, prompt: str, where: str) -> Fault:
        """The server does as the model's own template does, and yet training saw something else."""
        assert sample.chat
        start = f"{self._name} follows the model's template, but its prompt for {where} is not"
        alone = render_chat(self._tokenizer, sample.chat.first(place + 1))
        if alone.startswith(prompt) and not sample.text.startswith(prompt):
            why = (
                "The template writes earlier turns otherwise than the last, as it does to drop old reasoning."
            )
            return Fault("info", "design", f"{start} how the trained text begins. {why}")
        shared = max(0, shared_start(prompt, alone))
        # A blank at the prompt's end is no such accident: in training it belongs to every first word.
        if shared == len(prompt) and not prompt.endswith(" "):
            return Fault("info", "design", f"{start} split like the trained text, where the answer begins.")
        if _REASONING.search(prompt[max(0, shared - 12) :][:60] + alone[max(0, shared - 12) :][:40]):
            why = "They differ in how the reasoning is opened."
            return Fault("info", "design", f"{start} how the trained text begins. {why}")
        return Fault("warning", "prefix", f"{start} how the trained text begins.")


def _with_single_blanks(chat: Chat) -> Chat:
    messages = ({**message, "content": _BLANKS.sub(" ", content_text(message))} for message in chat.messages)
    return replace(chat, messages=tuple(messages))


def _without_marker_spaces(text: bytes) -> bytes:
    return re.sub(rb"(^|[>\]]) ", rb"\1", text)
