"""How well a network models texts, in measures that hold across tokenizers: bits per byte, drift and leak.

Each function takes a loaded network, so it serves an exported model and one under `with_rows` alike.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.inference.passes import encoder_of, padded

Spot = tuple[int, int]  # a text's index, and a token's place in it

_TOKENS_PER_BATCH = 384
_LONGEST_WINDOW = 256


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


def windows(network: Any, tokenizer: Tokenizer, texts: Sequence[str]) -> list[str]:
    """The texts, with those too long for one pass cut before a space where possible. Nothing is dropped."""
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", None) or _LONGEST_WINDOW
    limit, parts = max(2, min(_LONGEST_WINDOW, positions - 8)), []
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


def start_id(network: Any, tokenizer: Tokenizer) -> int:
    """The token that stands before a document, so that its first token is scored too."""
    config = network.config.get_text_config()
    roles = (tokenizer.role_id("bos"), getattr(config, "bos_token_id", None), tokenizer.role_id("eos"))
    usable = (i for i in (*roles, getattr(config, "eos_token_id", None)) if isinstance(i, int))
    return next((i for i in usable if i < tokenizer.size), (tokenizer.encode_ids(["\n"])[0] or [0])[-1])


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


@torch.no_grad()
def read(
    network: Any,
    old: Tokenizer,
    sequences: Sequence[Sequence[int]],
    spots: Sequence[Spot] = (),
    new_ids: Collection[int] = (),
    message: str = "Running the model",
) -> Reading:
    """One pass of a decoder over the sequences. `old` is the tokenizer before the expansion."""
    start, bits, leaked = start_id(network, old), np.zeros(len(sequences)), 0.0
    wanted: dict[int, list[tuple[int, int]]] = {}
    for number, (text, place) in enumerate(spots):
        wanted.setdefault(text, []).append((number, place))
    predictions = torch.full((len(spots), old.size), -math.inf)  # a last marker may have no row in the head
    for chosen, ids, mask in batches(network, [[start, *ids] for ids in sequences], message):
        logits = network(input_ids=ids, attention_mask=mask, use_cache=False).logits
        for row, text in enumerate(chosen):
            length = len(sequences[text])
            log_p = logits[row, : length + 1].float().log_softmax(-1)
            bits[text] = -log_p[:-1].gather(1, ids[row, 1 : length + 1, None]).sum().item() / math.log(2)
            leaked += log_p[:-1, list(new_ids)].exp().sum().item()
            for number, place in wanted.get(text, ()):
                predictions[number, : log_p.shape[1]] = log_p[place + 1, : old.size].log_softmax(-1)
    return Reading(bits, leaked / max(1, sum(map(len, sequences))), predictions)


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
