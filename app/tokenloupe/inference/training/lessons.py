"""What new rows are taught: to act as their pieces did, to be predicted, and to stay out of other text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.inference.sampling import sample_ids
from tokenloupe.inference.scoring import batches, start_id
from tokenloupe.inference.training.trainable import (
    TrainableRows,
    encoder_states,
    head_states,
    old_logits,
    padded,
)

_TOKEN_WEIGHT = 0.5
_DRIFT_WEIGHT = 0.5
_GENERAL_WEIGHT = 50.0
_OWN_TEXTS, _OWN_LENGTH = 48, 32
_MASKED_SHARE = 0.15
_SAMPLE_STATES = 1000


@dataclass(frozen=True)
class Passage:
    """The same text under both tokenizers. New token `i` has read as far as old token `ends[i]`, or -1."""

    old: list[int]
    new: list[int]
    ends: list[int]

    def as_control(self, size: int) -> tuple[list[int], list[int], list[int]]:
        _, places, spots = self.as_student(size)
        return self.old, [self.ends[at] for at in places], [self.ends[at] for at in spots]

    def as_student(self, size: int) -> tuple[list[int], list[int], list[int]]:
        """The IDs, the places that have a twin in the original, and those of them that are new tokens."""
        places = [at for at, end in enumerate(self.ends) if end >= 0]
        return self.new, places, [at for at in places if self.new[at] >= size]


def align(old: Tokenizer, new: Tokenizer, text: str, opener: int | None) -> Passage:
    """A decoder's passages follow `opener`; an encoder's get their own special tokens."""
    before, after = (tokenizer.encode(text, special_tokens=opener is None) for tokenizer in (old, new))
    old_last, new_last = (
        {key: at for at, key in enumerate(zip(e.ends.tolist(), e.inserted.tolist(), strict=True))}
        for e in (before, after)
    )
    lead = [] if opener is None else [opener]
    ends = [-1] * (len(lead) + len(after.ids))
    for key, at in new_last.items():
        if key in old_last:
            ends[len(lead) + at] = len(lead) + old_last[key]
    return Passage([*lead, *before.ids.tolist()], [*lead, *after.ids.tolist()], ends)


class Lessons:
    """The original's states are read once, and serve every epoch and the control."""

    def __init__(
        self, network: Any, old: Tokenizer, new: Tokenizer, texts: Sequence[str], is_decoder: bool
    ) -> None:
        self.network, self.old, self.is_decoder = network, old, is_decoder
        opener = start_id(network, old) if is_decoder else None
        self.passages = [align(old, new, text, opener) for text in texts]
        self._read = head_states if is_decoder else encoder_states
        self._states = self._original([passage.old for passage in self.passages], self._read)
        some = torch.cat([states[1:] for states in self._states[:: len(self._states) // 200 + 1]])
        self._spread = some.std(0, correction=0).clamp(min=1e-4).to(network.device)
        has_mask = network.get_output_embeddings() is not None and not network.can_generate()
        self._mask_id = old.role_id("mask") if has_mask else None
        self.predicts = is_decoder or self._mask_id is not None
        if self._mask_id is not None:
            some = torch.cat(self._original([passage.old for passage in self.passages[:64]], head_states))
        self.sample = some[:: len(some) // _SAMPLE_STATES + 1] if self.predicts else None
        self._general: Any = None

    @torch.no_grad()
    def _original(self, sequences: Sequence[Sequence[int]], read: Any) -> list[Any]:
        states: dict[int, Any] = {}
        for chosen, ids, mask in batches(self.network, sequences, "Reading with the original"):
            found = read(self.network, ids, mask).cpu()
            states |= {i: found[row, : len(sequences[i])].clone() for row, i in enumerate(chosen)}
        return [states[index] for index in range(len(sequences))]

    @torch.no_grad()
    def add_general(self, texts: Sequence[str], seed: int, watched: Sequence[int]) -> None:
        """Text that should not change: `texts`, and what the model writes unprompted, in its own languages.

        `watched` are the old IDs that a control will train.
        """
        start, size = start_id(self.network, self.old), self.old.size
        own = sample_ids(self.network, [[start]] * _OWN_TEXTS, _OWN_LENGTH, size, seed)
        sequences = [[start, *ids[:64]] for ids in (*self.old.encode_ids(texts), *own)]
        states = torch.cat(self._original(sequences, head_states)).to(self.network.device)
        totals, chosen = [], []
        for part in states.split(256):
            logits = old_logits(self.network, part, size)
            totals.append(logits.logsumexp(1))
            chosen.append(logits[:, list(watched)] - totals[-1][:, None])
        self._general = states, torch.cat(totals), torch.cat(chosen)

    def loss(
        self, rows: TrainableRows, chosen: list[int], is_control: bool, draw: np.random.Generator
    ) -> Any:
        size, passages = self.old.size, [self.passages[index] for index in chosen]
        views = [(p.as_control if is_control else p.as_student)(size) for p in passages]
        ids, mask = padded(self.network, [view[0] for view in views])
        states = rows.run(self._read, ids, mask)
        wanted, is_spot = torch.zeros_like(states), torch.zeros_like(ids, dtype=torch.bool)
        is_paired = is_spot.clone()
        for row, (index, passage, (_, places, spots)) in enumerate(zip(chosen, passages, views, strict=True)):
            twins = places if is_control else [passage.ends[at] for at in places]
            original = self._states[index].to(states.device)
            wanted[row, places], is_paired[row, places], is_spot[row, spots] = original[twins], True, True
            for at in () if self.is_decoder or is_control else spots:
                # An encoder spreads a word over all its pieces.
                first = max([end for end in passage.ends[:at] if end >= 0], default=-1) + 1
                wanted[row, at] = original[first : passage.ends[at] + 1].mean(0)
        if self.is_decoder:
            is_paired &= is_spot.cumsum(1) > 0  # what comes before a new token cannot change
        loss = ((states - wanted)[is_paired] / self._spread).square().sum() / max(1, is_paired.sum())
        loss = loss / states.shape[-1]
        if self.is_decoder:
            return loss + self._decoder_loss(rows, states, wanted, ids, mask, is_spot, is_control)
        pooled = torch.stack([self._states[index].mean(0) for index in chosen]).to(states.device)
        loss = loss + 5 * (1 - functional.cosine_similarity((states * mask[..., None]).sum(1), pooled)).mean()
        return loss + _TOKEN_WEIGHT * self._masked_loss(rows, ids, mask, draw) if self.predicts else loss

    def _decoder_loss(
        self,
        rows: TrainableRows,
        states: Any,
        wanted: Any,
        ids: Any,
        mask: Any,
        is_spot: Any,
        is_control: bool,
    ) -> Any:
        has_next = functional.pad(mask[:, 1:], (0, 1)).bool()
        used = has_next | is_spot
        logits = rows.logits(states[used])
        targets = ids.roll(-1, 1).masked_fill(~has_next, -100)[used]
        loss = _TOKEN_WEIGHT * functional.cross_entropy(logits, targets)
        if is_spot.any():
            with torch.no_grad():
                before = old_logits(self.network, wanted[is_spot], self.old.size).log_softmax(1)
            after = logits[is_spot[used], : self.old.size].log_softmax(1)
            loss = loss + _DRIFT_WEIGHT * functional.kl_div(
                after, before, reduction="batchmean", log_target=True
            )
        return loss + _GENERAL_WEIGHT * self._general_change(rows, is_control)

    def _general_change(self, rows: TrainableRows, is_control: bool) -> Any:
        """The KL divergence from the original on general text, from the trained rows' logits alone."""
        states, totals, before = self._general
        after = rows.own_logits(states) - totals[:, None]
        if not is_control:
            return functional.softplus(after.logsumexp(1)).mean()
        rest = (1 - before.exp().sum(1)).clamp(min=1e-9).log()
        return ((before.exp() * (before - after)).sum(1) + torch.logaddexp(rest, after.logsumexp(1))).mean()

    def _masked_loss(self, rows: TrainableRows, ids: Any, mask: Any, draw: np.random.Generator) -> Any:
        special = torch.tensor(sorted(self.old.special_ids), device=ids.device)
        hidden = torch.tensor(draw.random(tuple(ids.shape)) < _MASKED_SHARE, device=ids.device)
        hidden &= mask.bool() & ~torch.isin(ids, special)
        if not hidden.any():
            return 0.0
        states = rows.run(head_states, ids.masked_fill(hidden, self._mask_id), mask)
        return functional.cross_entropy(rows.logits(states[hidden]), ids[hidden])
