"""Letting models answer: through their own templates, greedily, and up to their real stop tokens."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal

from tokenloupe.behaviour.inputs import Request
from tokenloupe.behaviour.models import Model, Pair, announce_cost, networks_of, open_pair
from tokenloupe.behaviour.results import Tone
from tokenloupe.behaviour.samples import answer_places, sample_of, with_template
from tokenloupe.conversation.long_text import encode_long
from tokenloupe.conversation.render import render_chat
from tokenloupe.conversation.samples import Sample
from tokenloupe.core import notes, progress, wording
from tokenloupe.core.display import isolate
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import is_control, wrapping

Ending = Literal["writing", "stopped", "empty", "loop", "limit"]
MAX_NEW_TOKENS = 64
_FEWEST_LOOPING = 16  # tokens
_FEWEST_ROUNDS = 3
_ENDINGS: dict[Ending, str] = {
    "writing": "is writing",
    "stopped": "answers and stops",
    "empty": "stops without a word",
    "loop": "repeats itself until it is cut off",
    "limit": "writes on until it is cut off",
}


@dataclass(frozen=True)
class Answer:
    source: str
    name: str
    ids: tuple[int, ...] = ()  # with the stop token, if it wrote one
    text: str = ""  # without it
    ending: Ending = "writing"
    why: str = ""  # it ended, as a sentence


@dataclass(frozen=True)
class Answers:
    answers: tuple[Answer, ...]  # the model's, then the other's
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        if [each.ending for each in self.answers] == ["limit", "limit"]:
            return "Both write on until they are cut off."
        return "; ".join(f"{each.name} {_ENDINGS[each.ending]}" for each in self.answers) + "."

    @property
    def tone(self) -> Tone:
        ours, theirs = self.answers[0].ending, self.answers[-1].ending
        return "warning" if ours in ("empty", "loop") or (ours, theirs) == ("limit", "stopped") else ""


@notes.kept_in_result
def answer(request: Request, length: int = MAX_NEW_TOKENS) -> Answers:
    """Both write at once, and each token is published. A text is continued; a last answer is written anew."""
    pair = open_pair(request.model, request.against)
    sample, _ = sample_of(pair, request)
    models = pair.models
    if isinstance(text := request.given, str):
        prompts = [encode_long(each.tokenizer, text, request.special_tokens).ids.tolist() for each in models]
    else:
        prompts = [prompt_of(sample, pair, each) for each in models]
    announce_cost(models, len(prompts[0]) + length, length, request.ask_first)
    so_far = [Answer(model.source, model.name) for model in models]

    def run(side: int, network: Any) -> None:
        def show(written: list[Answer]) -> None:
            so_far[side] = written[0]
            progress.report("Writing", min(len(each.ids) for each in so_far if not each.why), length)
            progress.publish(Answers(tuple(so_far)))

        (so_far[side],) = write(models[side], network, [prompts[side]], length, show)
        progress.publish(Answers(tuple(so_far)))

    with networks_of(models) as networks, ThreadPoolExecutor(len(models)) as pool:
        for started in [pool.submit(copy_context().run, run, *each) for each in enumerate(networks)]:
            started.result()
    return Answers(tuple(so_far))


def prompt_of(sample: Sample, pair: Pair, model: Model) -> list[int]:
    """What one of the pair is given to write the sample's last answer. Of a document, the first half."""
    partner = pair.other if model is pair.model else pair.model
    chat, tokenizer = sample.row.chat, model.tokenizer
    if chat and sample.kind == "chat":
        asked = sample.row.prompt_messages or len(chat.messages)
        while asked > 1 and chat.messages[asked - 1]["role"] == "assistant":
            asked -= 1
        return tokenizer.encode_ids([render_chat(with_template(model, partner), chat.first(asked), True)])[0]
    if sample.prompt:
        return encode_long(tokenizer, sample.prompt, special_tokens=True).ids.tolist()
    owner = pair.model.tokenizer
    starts, _ = answer_places(sample, owner)
    ids = sample.ids[: starts[-1] if len(starts) else max(1, len(sample.ids) // 2)].tolist()
    if owner.backend is tokenizer.backend:
        return ids
    text = owner.decode([each for each in ids[len(wrapping(owner)[0]) :] if 0 <= each < owner.size])
    return [*wrapping(tokenizer)[0], *tokenizer.encode_ids([text])[0]]


def write(
    model: Model,
    network: Any,
    prompts: Sequence[list[int]],
    length: int,
    show: Callable[[list[Answer]], None] = lambda written: None,
) -> list[Answer]:
    from tokenloupe.inference.predictions import window_of
    from tokenloupe.inference.sampling import write_ids

    window = window_of(network)
    length = min(length, max(window // 2, window - max(map(len, prompts))))
    room = window - length
    if max(map(len, prompts)) > room:
        notes.note(f"{model.name}: Only the last {room:,} tokens of the prompt fit beside its answer.")
    prompts = [prompt[-room:] for prompt in prompts]
    for prompt in prompts:
        _check_prompt(model, prompt)

    def so_far(written: list[list[int]]) -> list[Answer]:
        pairs = zip(prompts, written, strict=True)
        return [Answer(model.source, model.name, tuple(ids), _text(model, p, ids)) for p, ids in pairs]

    def on_step(written: list[list[int]]) -> None:
        show(so_far(written))

    written = write_ids(network, prompts, length, model.rows, stops=model.stops, on_step=on_step)
    return [_ended(model, each) for each in so_far(written)]


def _check_prompt(model: Model, prompt: list[int]) -> None:
    if not prompt:
        raise InputError(model.source, "The prompt has no tokens.", "Give a few words or more.")
    for token_id in prompt:
        if not 0 <= token_id < model.rows:
            label = isolate(model.tokenizer.label(token_id))
            cause = f"{label} has the ID {token_id:,}, and its last row is {model.rows - 1:,}."
            raise InputError(model.source, cause, "Doctor can repair that; or leave the token out.")


def _text(model: Model, prompt: list[int], ids: list[int]) -> str:
    """Decoding after the prompt's end keeps the space that a decoder strips from the start of a text."""
    tokenizer = model.tokenizer
    before = tokenizer.decode(prompt[-4:])
    parts = []
    written = (each for each in ids if each not in model.stops)
    for is_token, run in groupby(written, lambda each: tokenizer.piece(each) is not None):
        if is_token:
            parts.append(tokenizer.decode([*prompt[-4:], *run]).removeprefix(before))
        else:
            parts += [f"<ID {each}>" for each in run]
    return "".join(parts)


def _ended(model: Model, answer: Answer) -> Answer:
    tokenizer, ids = model.tokenizer, answer.ids
    if ids and ids[-1] in model.stops:
        label = tokenizer.label(ids[-1])
        if not answer.text.strip():
            return replace(answer, ending="empty", why=f"It wrote its stop token {label} at once.")
        why = f"It wrote its stop token {label} after {wording.count(len(ids) - 1, 'token')}."
        return replace(answer, ending="stopped", why=why)
    why = f"It was cut off after {wording.count(len(ids), 'token')}"
    period = loop_length(ids)
    why += f", repeating the same {wording.count(period, 'token')}." if period else "."
    if not model.stops:
        why += " Its configs name no stop token."
    elif marker := [each for each in ids if is_control(tokenizer, each)][:1]:
        stops = wording.listed([tokenizer.label(each) for each in model.stops])
        why += f" It wrote {tokenizer.label(marker[0])}, but stops only on {stops}."
    return replace(answer, ending="loop" if period else "limit", why=why)


def loop_length(ids: Sequence[int]) -> int | None:
    """The number of tokens that the end goes round and round in, if it does."""
    for period in range(1, len(ids) // _FEWEST_ROUNDS + 1):
        tail = ids[-max(_FEWEST_ROUNDS * period, _FEWEST_LOOPING) :]
        if len(tail) >= _FEWEST_LOOPING and tail[period:] == tail[:-period]:
            return period
    return None
