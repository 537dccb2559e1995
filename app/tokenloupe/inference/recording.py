"""What the original makes of a passage, kept so that an expansion can be compared with it, or taught it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.inference.passes import encoder_states, run_after

_TOKENS_PER_BATCH = 512
_LIKELIEST = 256  # next tokens that are kept; all others count as one


@dataclass(frozen=True)
class Passage:
    """The same text under both tokenizers. New token `i` has read as far as old token `ends[i]`, or -1."""

    opening: tuple[int, ...]  # IDs before both, which many passages share
    old: list[int]
    new: list[int]
    ends: list[int]
    read: np.ndarray  # how many characters of the text each token of `old` ends at

    @property
    def places(self) -> list[int]:
        """Those of `new` at which both have read the same characters."""
        return [at for at, end in enumerate(self.ends) if end >= 0]

    @property
    def twins(self) -> list[int]:
        """The same places in `old`."""
        return [end for end in self.ends if end >= 0]

    def writing(self, start: int, stop: float) -> np.ndarray:
        """For each place, whether what it predicts lies within these characters."""
        read = self.read[self.twins]
        return (read < stop) & (np.append(read[1:], math.inf) > start)

    def spelling(self, at: int) -> range:
        """The places in `old` that were read since the last shared place before `at`."""
        return range(max(self.ends[:at], default=-1) + 1, self.ends[at] + 1)


def align(
    old: Tokenizer, new: Tokenizer, text: str, lead: Sequence[int] | None, opening: Sequence[int] = ()
) -> Passage:
    """A decoder's passage follows the IDs `lead`; with None, it gets an encoder's special tokens.

    `opening` is set apart if both splits begin with it.
    """
    before, after = (tokenizer.encode(text, special_tokens=lead is None) for tokenizer in (old, new))
    old_last, new_last = (
        {key: at for at, key in enumerate(zip(e.ends.tolist(), e.inserted.tolist(), strict=True))}
        for e in (before, after)
    )
    lead = list(lead or ())
    old_ids, new_ids = lead + before.ids.tolist(), lead + after.ids.tolist()
    ends = [*range(len(lead)), *[-1] * len(after.ids)]
    for key, at in new_last.items():
        if key in old_last:
            ends[len(lead) + at] = len(lead) + old_last[key]
    read = np.append(np.zeros(len(lead), np.int64), before.ends)
    skip = len(opening) if old_ids[: len(opening)] == new_ids[: len(opening)] == list(opening) else 0
    ends = [max(-1, end - skip) for end in ends[skip:]]
    return Passage(tuple(opening[:skip]), old_ids[skip:], new_ids[skip:], ends, read[skip:])


@dataclass(frozen=True)
class Recording:
    """Each tensor has a row for each of the passage's `places`. An encoder has only states."""

    passage: Passage
    states: Any  # a decoder's head input; an encoder's last states, averaged over a new token's pieces
    likeliest: Any = None  # IDs of next tokens
    chances: Any = None  # their probabilities
    spelt: Any = None  # the log-probability of writing, in old pieces, the text up to the next place


def batches_of(passages: Sequence[Passage]) -> Iterator[list[int]]:
    """Indices of passages with the same opening and like lengths."""
    order = sorted(range(len(passages)), key=lambda i: (passages[i].opening, -len(passages[i].old)))
    for _, group in groupby(order, lambda i: passages[i].opening):
        left = list(group)
        while left:
            progress.check_cancelled()
            size = max(1, _TOKENS_PER_BATCH // len(passages[left[0]].old))
            yield left[:size]
            left = left[size:]


def logits_of(network: Any, **inputs: Any) -> Any:
    # A prefix adapter puts positions of its own in front.
    return network(**inputs).logits[:, -inputs["input_ids"].shape[1] :].float()


@torch.no_grad()
def record(network: Any, passages: Sequence[Passage], is_decoder: bool) -> list[Recording]:
    found: dict[int, Recording] = {}
    for chosen in batches_of(passages):
        batch = [passages[index] for index in chosen]
        made = _record_decoder(network, batch) if is_decoder else _record_encoder(network, batch)
        found |= dict(zip(chosen, made, strict=True))
    return [found[index] for index in range(len(passages))]


def _record_encoder(network: Any, batch: Sequence[Passage]) -> Iterator[Recording]:
    states = run_after(network, partial(encoder_states, network), (), [passage.old for passage in batch])
    for passage, own in zip(batch, states, strict=True):
        spans = (passage.spelling(at) or [passage.ends[at]] for at in passage.places)
        yield Recording(passage, torch.stack([own[list(span)].mean(0) for span in spans]))


def _record_decoder(network: Any, batch: Sequence[Passage]) -> Iterator[Recording]:
    heard: list[Any] = []
    with network.get_output_embeddings().register_forward_pre_hook(lambda _, given: heard.append(given[0])):
        logits = run_after(network, partial(logits_of, network), batch[0].opening, [p.old for p in batch])
    for passage, states, scores in zip(batch, heard[-1][:, -logits.shape[1] :], logits, strict=True):
        log_p, twins = scores[: len(passage.old)].log_softmax(-1), passage.twins
        best = log_p[twins].topk(min(_LIKELIEST, log_p.shape[1]))
        written = log_p[range(len(passage.old) - 1), passage.old[1:]]
        so_far = torch.cat([written.new_zeros(1), written.cumsum(0)])[twins]
        spelt = so_far.diff(append=so_far[-1:])
        yield Recording(passage, states[twins].float(), best.indices, best.values.exp(), spelt)


def divergence(wanted: Any, given: Any) -> Any:
    """The KL in nats between rows of probabilities of the same tokens. All other tokens count as one."""
    wanted, given = (torch.cat([p, (1 - p.sum(1, keepdim=True)).clamp(min=1e-6)], 1) for p in (wanted, given))
    return (wanted * (wanted.clamp(min=1e-30).log() - given.clamp(min=1e-30).log())).sum(1)


def folded(chances: Any, new_ids: Any, first_pieces: Any) -> Any:
    """Next-token probabilities, with each new token's counted towards its first piece."""
    return chances.index_add(1, first_pieces, chances[:, new_ids]).index_fill(1, new_ids, 0)
