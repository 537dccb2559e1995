"""How well a network models texts, in measures that hold across tokenizers: bits per byte, drift and leak.

Each function takes a loaded network, so it serves an exported model and one under `with_rows` alike.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from tokenloupe.core import progress
from tokenloupe.core.special_ids import opening_id
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.inference.continuation import context_length
from tokenloupe.inference.passes import encoder_of, padded

Spot = tuple[int, int]  # a text's index, and a token's place in it

_TOKENS_PER_BATCH = 384
_LONGEST_PASS = 1024
_LONGEST_PASSAGE = 256


@dataclass(frozen=True)
class Encoded:
    """Texts under the old and the new tokenizer. At each spot, both have just read the same characters."""

    old: list[list[int]]
    new: list[list[int]]
    sizes: np.ndarray  # UTF-8 bytes of each text
    old_spots: list[Spot]
    new_spots: list[Spot]  # each is a new token

    @property
    def spot_ids(self) -> np.ndarray:
        return np.array([self.new[text][place] for text, place in self.new_spots], np.int64)


@dataclass(frozen=True)
class Reading:
    bits: np.ndarray  # spent on each text
    leak: float  # the mean probability given to new tokens
    predictions: Any  # log-probabilities over the old tokens after each spot, renormalised


def short_passages(network: Any, tokenizer: Tokenizer, texts: Sequence[str]) -> list[str]:
    """The texts, with those too long for one pass cut before a space where possible. Nothing is dropped."""
    limit, parts = max(2, context_length(network, _LONGEST_PASSAGE + 8) - 8), []
    for text, ids in zip(texts, tokenizer.encode_ids(texts), strict=True):
        starts, begin, first = tokenizer.encode(text).starts if len(ids) > limit else np.empty(0), 0, 0
        while len(starts) - first > limit:
            hard = max(begin + 1, int(starts[first + limit]))
            cut = space if (space := text.rfind(" ", begin + 1, hard + 1)) > 0 else hard
            parts.append(text[begin:cut])
            begin, first = cut, int(np.searchsorted(starts, cut))
        parts.append(text[begin:])
    return [part for part in parts if part]


def encode_both(old: Tokenizer, new: Tokenizer, texts: Sequence[str], max_spots: int = 1000) -> Encoded:
    old_ids, new_ids = old.encode_ids(texts), new.encode_ids(texts)
    old_spots: list[Spot] = []
    new_spots: list[Spot] = []
    for index, text in enumerate(texts):
        if len(new_spots) >= max_spots or max(new_ids[index], default=0) < old.size:
            continue
        # Several tokens can end on one character; the last of them has read all of it.
        old_last, new_last = (
            {end: i for i, end in enumerate(t.encode(text).ends.tolist())} for t in (old, new)
        )
        for end, place in new_last.items():
            if new_ids[index][place] >= old.size and end in old_last:
                old_spots.append((index, old_last[end]))
                new_spots.append((index, place))
    return Encoded(old_ids, new_ids, np.array([len(text.encode()) for text in texts]), old_spots, new_spots)


def start_id(network: Any, tokenizer: Tokenizer | None) -> int:
    """`opening_id`, for a loaded network."""
    return opening_id(tokenizer, vars(network.config.get_text_config()))


def batches(
    network: Any, sequences: Sequence[Sequence[int]], message: str
) -> Iterator[tuple[list[int], Any, Any]]:
    """Indices, right-padded IDs and masks, with sequences of like length together."""
    order = sorted((i for i, ids in enumerate(sequences) if ids), key=lambda i: -len(sequences[i]))
    done = 0
    while done < len(order):
        progress.report(message, done, len(order))
        width = len(sequences[order[done]])
        chosen = order[done : done + max(1, _TOKENS_PER_BATCH // width)]
        yield chosen, *padded(network, [sequences[i] for i in chosen])
        done += len(chosen)


class Window(NamedTuple):
    """One pass over a document's tokens `[start, stop)`. Its predictions count from `first` on."""

    document: int
    start: int
    first: int
    stop: int


def overlapping(document: int, length: int, size: int) -> Iterator[Window]:
    """Windows of `size` tokens that overlap by half."""
    first = 0
    while first < length:
        start = max(0, first + 1 - max(1, size // 2))
        yield (window := Window(document, start, first, min(start + size, length)))
        first = window.stop


@torch.no_grad()
def read(
    network: Any,
    own: Tokenizer | None,
    documents: Sequence[Sequence[int]],
    spots: Sequence[Spot] = (),
    new_ids: Collection[int] = (),
    message: str = "Running the model",
    start: int | None = None,
) -> Reading:
    """Run a decoder over the documents. Every decoder's bits per byte come from here.

    Each is read alone after an uncounted `start_id`, which is not doubled if the document begins with it. A
    long one is read in windows that overlap by half. `own` is the tokenizer that the weights were pre-trained
    with, and may be None unless `spots` are given. `start` is for a network whose config has other IDs.
    """
    start, size = start_id(network, own) if start is None else start, own.size if own else 0
    opened = [list(ids) if ids and ids[0] == start else [start, *ids] for ids in documents]
    prefix = getattr(getattr(network, "active_peft_config", None), "num_virtual_tokens", 0)
    room = context_length(network, _LONGEST_PASS + prefix) - prefix
    passes = [window for at, ids in enumerate(opened) for window in overlapping(at, len(ids), room)]
    wanted: dict[int, list[tuple[int, int]]] = {}
    for number, (text, place) in enumerate(spots):
        wanted.setdefault(text, []).append((number, place + len(opened[text]) - len(documents[text])))
    bits, leaked = np.zeros(len(documents)), 0.0
    predictions = torch.full((len(spots), size), -math.inf)  # a last marker may have no row in the head
    for chosen, ids, mask in batches(
        network, [opened[w.document][w.start : w.stop] for w in passes], message
    ):
        logits = network(input_ids=ids, attention_mask=mask, use_cache=False).logits
        for row, index in enumerate(chosen):
            text, begin, first, stop = passes[index]
            log_p = logits[row, first - begin : stop - begin].float().log_softmax(-1)
            targets = opened[text][first + 1 : stop + 1]
            bits[text] -= log_p[range(len(targets)), targets].sum().item() / math.log(2)
            leaked += log_p[: len(targets), list(new_ids)].exp().sum().item()
            for number, place in wanted.get(text, ()):
                if first <= place < stop:
                    predictions[number, : log_p.shape[1]] = log_p[place - first, :size].log_softmax(-1)
    return Reading(bits, leaked / max(1, sum(map(len, documents))), predictions)


def drift(before: Reading, after: Reading) -> np.ndarray:
    """At each spot, the KL divergence in nats of the new prediction from the original one."""
    pairs = zip(before.predictions, after.predictions, strict=True)
    return np.array([(p.exp() * (p - q)).nan_to_num(0.0).sum().item() for p, q in pairs])


def drift_by_token(encoded: Encoded, drifts: np.ndarray) -> Mapping[int, float]:
    ids = encoded.spot_ids
    return {int(token_id): float(drifts[ids == token_id].mean()) for token_id in np.unique(ids)}


@torch.no_grad()
def text_vectors(
    network: Any, tokenizer: Tokenizer, texts: Sequence[str], message: str, first_only: bool = False
) -> np.ndarray:
    """The mean (or first) of each text's last hidden states, at length one: the measure for encoders."""
    vectors: dict[int, np.ndarray] = {}
    for chosen, ids, mask in batches(network, tokenizer.encode_ids(texts, special_tokens=True), message):
        states = encoder_of(network)(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        pooled = torch.nn.functional.normalize(
            states[:, 0] if first_only else (states * mask[..., None]).sum(1)
        )
        vectors |= dict(zip(chosen, pooled.cpu().numpy(), strict=True))
    return np.stack([vectors[index] for index in sorted(vectors)])
