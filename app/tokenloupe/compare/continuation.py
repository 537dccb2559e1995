"""What the model writes next under A and under B."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenloupe.compare.comparison import encode_text
from tokenloupe.compare.lanes import TextOptions
from tokenloupe.compare.rows import RowNames
from tokenloupe.core import progress
from tokenloupe.core.alignment import DROPPED
from tokenloupe.core.display import isolate
from tokenloupe.core.errors import InputError, blame
from tokenloupe.core.tokenizer import Encoding, Tokenizer
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.sources import Setup, Side, holds_weights

if TYPE_CHECKING:
    from tokenloupe.inference.continuation import Prediction

_NEW_TOKENS = 20
_MAX_TOKENS = 384
_MAX_MASKED_TOKENS = 48  # each one costs a pass through the network
_TAIL_CHARACTERS = 8000
_MASK = re.compile(r" ?(\[MASK\]|<mask>)")
_LAST_WORD = re.compile(r" ?\w+(?=\W*\Z)")


@dataclass(frozen=True)
class NextToken:
    id: int
    label: str
    probability: float


@dataclass(frozen=True)
class Continuation:
    text: str = ""  # as this side's tokenizer decodes it
    top: tuple[NextToken, ...] = ()
    bits_per_byte: float | None = None  # a pseudo-likelihood for masked models; None for encoder-decoders
    note: str = ""
    failure: str = ""  # why the model could not run on these IDs


def far_worse(results: Mapping[Side, Continuation]) -> list[Side]:
    """The sides with which the text costs the model a quarter more than with the best."""
    costs = {side: each.bits_per_byte for side, each in results.items() if each.bits_per_byte is not None}
    return [side for side, cost in costs.items() if cost > 1.25 * min(costs.values())]


def continue_text(setup: Setup, text: str, options: TextOptions) -> dict[Side, Continuation]:
    names = RowNames(setup)
    checkpoint = names.checkpoint
    if not checkpoint.has_head:
        raise InputError(
            checkpoint.name, "It has no output head, so it writes nothing.", "Choose a language model."
        )
    text = text if options.chat_template else text[-_TAIL_CHARACTERS:]
    tokenizers = {side: names.tokenizers[side] for side in setup.tokenizers}
    encodings, conversation = encode_text(tokenizers, text, options)
    text = conversation.text if conversation else text
    progress.report("Loading torch")
    from tokenloupe.inference.network import shared_network

    network = shared_network(checkpoint.name)
    results = {}
    for side, tokenizer in tokenizers.items():
        if conversation and conversation.uses[side].problem:
            results[side] = Continuation(failure=f"Its template {conversation.uses[side].failure}")
            continue
        try:
            with blame(
                checkpoint.name, "It failed on this text", "Doctor can tell what is wrong with its files."
            ):
                if checkpoint.kind == "decoder":
                    results[side] = _continue(network, names, tokenizer, text, encodings[side])
                else:
                    run = _fill if checkpoint.kind == "encoder" else _answer
                    results[side] = run(network, names, tokenizer, text[-_TAIL_CHARACTERS:])
        except _CannotRun as reason:
            results[side] = Continuation(failure=reason.cause)
    return results


def other_model(setup: Setup) -> str | None:
    """The model that B's tokenizer comes with, or else A's, if it is another one and writes text."""
    for each in reversed(setup.tokenizers.values()):
        with suppress(InputError):
            is_other = each.source != setup.model and holds_weights(each.source)
            if is_other and load_checkpoint(each.source).kind == "decoder":
                return each.source
    return None


class _CannotRun(InputError):
    def __init__(self, cause: str) -> None:
        super().__init__("", cause, "")


def _tail(
    tokenizer: Tokenizer, names: RowNames, encoding: Encoding, room: int
) -> tuple[list[int], np.ndarray, str]:
    """The last IDs that fit, where each starts in the text, and a note if some were cut."""
    real = encoding.ids != DROPPED
    ids, starts = encoding.ids[real][-room:].tolist(), encoding.starts[real][-room:]
    for token_id in ids:
        if token_id >= names.rows:
            raise _CannotRun(
                f"{isolate(tokenizer.label(token_id))} has ID {token_id}, and the model's last row is "
                f"{names.rows - 1}: it would crash with an index error."
            )
    return ids, starts, f"Only the last {room} tokens were read." if real.sum() > room else ""


def _shown(
    tokenizer: Tokenizer, prediction: "Prediction", before: list[int], byte_count: int, note: str
) -> Continuation:
    parts = []
    run: list[int] = []
    for token_id in [*prediction.written, None]:
        if token_id is not None and tokenizer.piece(token_id) is not None:
            run.append(token_id)
            continue
        # Decoding after the prompt's end keeps the space that a decoder strips from the start of a text.
        context = tokenizer.decode(before[-4:])
        whole = tokenizer.decode([*before[-4:], *run])
        parts.append(whole.removeprefix(context) if whole.startswith(context) else tokenizer.decode(run))
        parts.append("" if token_id is None else f"<ID {token_id}>")
        run = []
    top = tuple(NextToken(at, tokenizer.label(at), probability) for at, probability in prediction.top)
    cost = prediction.bits / byte_count if prediction.bits is not None and byte_count else None
    return Continuation("".join(parts), top, cost, note)


def _continue(
    network: Any, names: RowNames, tokenizer: Tokenizer, text: str, encoding: Encoding
) -> Continuation:
    from tokenloupe.inference.continuation import context_length, continue_ids
    from tokenloupe.inference.sampling import stop_ids
    from tokenloupe.inference.scoring import read

    room = max(1, context_length(network, _MAX_TOKENS + _NEW_TOKENS) - _NEW_TOKENS)
    ids, starts, note = _tail(tokenizer, names, encoding, room)
    if not ids:
        raise _CannotRun("There is no text to continue.")
    own = names.labeller
    bits = float(read(network, own, [ids], message="Scoring the text").bits[0])
    prediction = replace(continue_ids(network, ids, _NEW_TOKENS, stop_ids(network, own)), bits=bits)
    return _shown(tokenizer, prediction, ids, len(text[starts[0] if note else 0 :].encode()), note)


def _frame(names: RowNames, tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """The special tokens that the model expects around a text, so that only the text's IDs differ."""
    probe = (names.labeller or tokenizer).encode("a", special_tokens=True)
    fitting = probe.inserted & (probe.ids < names.rows)
    return probe.ids[fitting & (probe.starts == 0)].tolist(), probe.ids[fitting & (probe.starts > 0)].tolist()


def _answer(network: Any, names: RowNames, tokenizer: Tokenizer, text: str) -> Continuation:
    from tokenloupe.inference.continuation import answer_ids, context_length

    ids, _, note = _tail(tokenizer, names, tokenizer.encode(text), context_length(network, _MAX_TOKENS) - 4)
    if not ids:
        raise _CannotRun("There is no text to answer.")
    opening, closing = _frame(names, tokenizer)
    return _shown(tokenizer, answer_ids(network, [*opening, *ids, *closing], _NEW_TOKENS), [], 0, note)


def _fill(network: Any, names: RowNames, tokenizer: Tokenizer, text: str) -> Continuation:
    from tokenloupe.inference.continuation import fill_mask

    owner = names.labeller or tokenizer
    masks = (owner.role_id("mask"), *map(owner.backend.token_to_id, ("[MASK]", "<mask>")))
    mask_id = next((each for each in masks if each is not None and each < names.rows), None)
    gap = _MASK.search(text) or _LAST_WORD.search(text)
    if mask_id is None or gap is None:
        raise _CannotRun("No tokenizer here has a mask token." if gap else "There is no word to mask.")
    room = _MAX_MASKED_TOKENS
    before, _, _ = _tail(tokenizer, names, tokenizer.encode(text[: gap.start()]), room)
    after, _, _ = _tail(tokenizer, names, tokenizer.encode(text[gap.end() :][: 2 * room]), room)
    opening, closing = _frame(names, tokenizer)
    whole = _MASK.sub("", text)
    ids, starts, note = _tail(tokenizer, names, tokenizer.encode(whole), room)
    places = range(len(opening), len(opening) + len(ids))
    masked = [*opening, *before, mask_id, *after, *closing]
    prediction = fill_mask(network, masked, mask_id, places, [*opening, *ids, *closing])
    shown = _shown(tokenizer, prediction, [], len(whole[starts[0] if note else 0 :].encode()), note)
    filled = f"{text[: gap.start()][-40:]} [{shown.text.strip()}]{text[gap.end() :][:20]}"
    return Continuation(filled.strip(), shown.top, shown.bits_per_byte, note)
