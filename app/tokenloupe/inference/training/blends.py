"""Training thousands of new rows at once, most of which the text hardly holds.

Little is learnt for each row by itself. A row is a blend of a few guesses, with weights that all rows of its
kind share; its logit is levelled so that it is written as often as it should be; and tokens that begin or end
alike share a correction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tokenloupe.inference.new_rows import NewRows
from tokenloupe.inference.passes import head_states, padded
from tokenloupe.inference.scoring import batches
from tokenloupe.inference.training.steps import optimise
from tokenloupe.inference.training.trainable import Damping, TrainableRows, logit_scale, old_logits

_WEIGHT_RATE, _LEVEL_RATE = 0.04, 0.1
_CORRECTION_RATE = 0.02  # of the old rows' standard deviation
_FEWEST_USES = 4  # of a trait, for it to get a correction
_STATES, _STATES_IN_A_STEP = 2048, 256
_RIDGE = 0.1
_NEVER = -1e4


@dataclass(frozen=True)
class Blends:
    """Each array has a row per new token."""

    guesses: dict[str, np.ndarray]  # by "embedding" and "head": tokens × guesses × width, less `means`
    means: dict[str, np.ndarray]
    weights: np.ndarray  # of the guesses, to start with
    kinds: np.ndarray  # from 0
    traits: np.ndarray  # tokens × traits, numbered from 0
    shares: np.ndarray  # how often it is expected, up to a factor for each kind; 0 if it is not to be trained


class BlendedRows(TrainableRows):
    """New tokens have the IDs from `size` on. The old IDs `dropped` cannot be written."""

    def __init__(
        self,
        network: Any,
        size: int,
        start: NewRows,
        blends: Blends,
        dropped: Sequence[int],
        sequences: Sequence[list[int]],
    ) -> None:
        count, device = len(blends.kinds), network.device
        super().__init__(network, size, range(size, size + count), start, [0], None)
        self._dropped = torch.tensor(dropped, dtype=torch.long, device=device)
        self._guesses = {key: torch.from_numpy(values).to(device) for key, values in blends.guesses.items()}
        self._means = {key: torch.from_numpy(values).to(device) for key, values in blends.means.items()}
        self._kinds = torch.from_numpy(blends.kinds).to(device)
        self._is_trained = torch.from_numpy(blends.shares > 0).to(device)
        self._values = dict(self._start)

        places = np.array([i - size for ids in sequences for i in ids if i >= size], np.int64)
        uses = np.bincount(blends.traits[places].ravel(), minlength=blends.traits.max() + 1)
        is_live = uses >= _FEWEST_USES
        self._traits = torch.from_numpy((np.cumsum(is_live) * is_live)[blends.traits]).to(device)  # 0 is none

        def parameter(values: np.ndarray) -> Any:
            return torch.tensor(values, dtype=torch.float32, device=device, requires_grad=True)

        kinds = blends.kinds.max() + 1
        self._weights = {key: parameter(np.tile(blends.weights, (kinds, 1))) for key in self._guesses}
        self._corrections = {
            key: parameter(np.zeros((is_live.sum() + 1, len(mean)))) for key, mean in blends.means.items()
        }
        # A kind's tokens together start as likely as the text has them.
        seen = (np.bincount(blends.kinds[places], minlength=kinds) + 0.5) / sum(map(len, sequences))
        totals = np.maximum(np.bincount(blends.kinds, blends.shares, kinds), 1e-30)
        self._levels = parameter(np.log(seen / totals / max(0.05, 1 - seen.sum())))
        self._shares = torch.from_numpy(np.log(np.maximum(blends.shares, 1e-30))).float().to(device)
        self._read_states(sequences)

    @torch.no_grad()
    def _read_states(self, sequences: Sequence[list[int]]) -> None:
        """Head inputs on some of the text, on which the rows are levelled."""
        some = sequences[:: math.ceil(sum(map(len, sequences)) / _STATES)]
        found = [
            self.run(head_states, ids, attention_mask=mask)[mask.bool()]
            for _, ids, mask in batches(self.network, some, "Reading the text")
        ]
        self._states = states = torch.cat(found)
        self._totals = torch.cat([self._kept_logits(part).logsumexp(1) for part in found])
        self._damping = Damping(states)
        gram = (states.T @ states / len(states)).cpu().double()
        gram += _RIDGE * gram.diagonal().median() * torch.eye(len(gram))
        # Adding it to a head row raises the logit by about 1, whatever the context.
        self._lift = torch.linalg.solve(gram, states.mean(0).cpu().double()).to(states)
        self._lift /= logit_scale(self.network)

    def _kept_logits(self, states: Any) -> Any:
        return old_logits(self.network, states, self.size).index_fill(1, self._dropped, _NEVER)

    def groups(self, rate: float) -> list[dict[str, Any]]:
        spread = float(self._guesses["embedding"][:2000, 0].std())
        return [
            {"params": list(self._weights.values()), "lr": rate * _WEIGHT_RATE},
            {"params": [self._levels], "lr": rate * _LEVEL_RATE},
            {"params": list(self._corrections.values()), "lr": rate * _CORRECTION_RATE * spread},
        ]

    def value(self, key: str) -> Any:
        return self._values[key]

    def update(self, states: Any = slice(None)) -> None:
        """Make the rows from the parameters, levelled on these of the states."""
        for key, guesses in self._guesses.items():
            correction = self._corrections[key]
            correction = self._damping(correction) if key == self._writes and self._damping else correction
            blend = torch.bmm(self._weights[key][self._kinds][:, None], guesses)[:, 0]
            shared = functional.embedding_bag(self._traits, correction, mode="sum", padding_idx=0)
            self._values[key] = self._means[key] + blend + shared
        logits = self.own_logits(self._states[states]) - self._totals[states, None]
        gap = self._shares + self._levels[self._kinds] - logits.logsumexp(0) + math.log(len(logits))
        self._values[self._writes] = self._values[self._writes] + gap[:, None] * self._lift
        for key in self._guesses:
            self._values[key] = torch.where(self._is_trained[:, None], self._values[key], self._start[key])

    def loss(self, sequences: Sequence[list[int]], draw: np.random.Generator) -> Any:
        self.update(draw.permutation(len(self._states))[:_STATES_IN_A_STEP])
        ids, mask = padded(self.network, sequences)
        counts = mask[:, 1:].bool()
        states = self.run(head_states, ids[:, :-1], attention_mask=mask[:, :-1])[counts]
        logits = torch.cat([self._kept_logits(states), self.own_logits(states)], 1)
        return functional.cross_entropy(logits, ids[:, 1:][counts])


def train_blends(
    rows: BlendedRows, sequences: Sequence[list[int]], steps: Sequence[list[int]], rate: float, seed: int
) -> tuple[float, ...]:
    draw = np.random.default_rng(seed)
    losses = optimise(
        rows.groups(rate),
        steps,
        lambda chosen: rows.loss([sequences[i] for i in chosen], draw),
        "Training the new rows",
    )
    with torch.no_grad():
        rows.update()
    return losses
