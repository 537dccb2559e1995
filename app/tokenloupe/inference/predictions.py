"""What one or two decoders expect at each place of documents of any length."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from tokenloupe.core import progress
from tokenloupe.inference.continuation import context_length
from tokenloupe.inference.logits import Logits
from tokenloupe.inference.network import free_memory
from tokenloupe.inference.scoring import batches, overlapping

_BLOCK_VALUES = 1 << 23  # of logits
_LONGEST_WINDOW = 1 << 17
_SHORTEST_WINDOW = 1024  # that a lack of memory can force
_ACTIVATIONS = 24  # about how many vectors of the network's width one token needs at once


@dataclass(frozen=True)
class Expectations:
    """One network's, with an entry for each place."""

    bits: np.ndarray  # of the token that stands there; NaN past the document's end
    stop: np.ndarray  # the probability of any stop token
    top_ids: np.ndarray
    top_chances: np.ndarray


@dataclass(frozen=True)
class Block:
    documents: np.ndarray
    places: np.ndarray  # of the token that is predicted
    expectations: list[Expectations]  # for each network
    kl: np.ndarray | None  # KL(first ‖ second) in nats, over the tokens that both heads have


def window_of(network: Any) -> int:
    """How many tokens it reads at once: its context, or less if memory is short."""
    config = network.config.get_text_config()
    size = context_length(network, getattr(config, "max_seq_len", None) or _LONGEST_WINDOW)
    per_token = 4 * _ACTIVATIONS * network.get_input_embeddings().weight.shape[1]
    while size >= 2 * _SHORTEST_WINDOW and size * per_token > free_memory(network.device.type) / 2:
        size //= 2
    return size


@torch.no_grad()
def predict(
    networks: Sequence[Any],
    stops: Sequence[Collection[int]],
    documents: Sequence[np.ndarray],
    wanted: Sequence[np.ndarray],
    window: int,
    top: int,
    message: str,
) -> Iterator[Block]:
    """The predictions for the `wanted` places: a flag for each token, and one more for what follows the last.

    A first token has none. A document longer than `window` is read in windows that overlap by half.
    """
    windows = [
        each
        for number, flags in enumerate(wanted)
        for each in overlapping(number, int(np.flatnonzero(flags).max(initial=0)), window)
        if flags[each.first + 1 : each.stop + 1].any()
    ]
    sequences = [documents[each.document][each.start : each.stop].tolist() for each in windows]
    step = max(1, _BLOCK_VALUES // max(len(each.get_output_embeddings().weight) for each in networks))
    done = 0
    for chosen, ids, mask in batches(networks[0], sequences, message):
        asked = np.zeros(ids.shape, dtype=bool)
        parts = []
        for row, index in enumerate(chosen):
            number, start, first, stop = windows[index]
            at = first + 1 + np.flatnonzero(wanted[number][first + 1 : stop + 1])
            asked[row, at - 1 - start] = True
            following = documents[number].take(at, mode="clip")
            parts.append([np.full(len(at), number), at, np.where(at < len(documents[number]), following, -1)])
        numbers, places, targets = np.concatenate(parts, axis=1)

        def report(side: int, share: float, done: int = done, size: int = len(chosen)) -> None:
            progress.report(message, done + size * (side + share) / len(networks), len(windows))

        logits = []
        for side, network in enumerate(networks):
            ids, mask, flags = (each.to(network.device) for each in (ids, mask, torch.from_numpy(asked)))
            logits.append(Logits(network, ids, mask, flags, partial(report, side)))
        for first in range(0, len(places), step):
            part = slice(first, first + step)
            logs = [each[part].log_softmax(-1) for each in logits]
            found = [_expectations(*pair, targets[part], top) for pair in zip(logs, stops, strict=True)]
            yield Block(numbers[part], places[part], found, _divergence(*logs) if logs[1:] else None)
        done += len(chosen)


def _expectations(logs: Any, stops: Collection[int], targets: np.ndarray, top: int) -> Expectations:
    size = logs.shape[1]
    best = logs.topk(top)
    nats = -logs[range(len(targets)), targets.clip(0, size - 1).tolist()].cpu().numpy()
    return Expectations(
        np.where((targets >= 0) & (targets < size), nats / math.log(2), np.nan),
        logs[:, [stop for stop in set(stops) if 0 <= stop < size]].exp().sum(1).cpu().numpy(),
        best.indices.cpu().numpy(),
        best.values.exp().cpu().numpy(),
    )


def _divergence(*logs: Any) -> np.ndarray:
    """It overwrites its arguments."""
    shared = min(each.shape[1] for each in logs)
    p, q = (each if each.shape[1] == shared else each[:, :shared].log_softmax(-1) for each in logs)
    is_broken = q[:, 0].isnan().to(p.device)
    ratios = q.to(p.device).neg_().add_(p).nan_to_num_(0.0)  # both are -inf for a banned token
    return p.exp_().mul_(ratios).sum(1).clamp(min=0).masked_fill(is_broken, torch.nan).cpu().numpy()
