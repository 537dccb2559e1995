"""What new rows are taught: to make the network do what it did with their pieces, and nothing more.

There is no next-token loss. On passages that all hold a term, it teaches the model to write the term
everywhere. Here a new token is never asked for more probability than the original gave to its spelling.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from tokenloupe.inference.passes import encoder_states, head_states, run_after
from tokenloupe.inference.recording import Recording, batches_of, divergence, folded
from tokenloupe.inference.scoring import batches
from tokenloupe.inference.training.trainable import Damping, TrainableRows, old_logits

_STATE_WEIGHT = 1.0
_AFTER_TERM_WEIGHT = 0.1
_SPLIT_WEIGHT = 0.2
_SPELT_WEIGHT = 0.05
_GENERAL_WEIGHT = 20.0


class GeneralText:
    """The original's head inputs on text that has none of the terms, where they must not be written."""

    @torch.no_grad()
    def __init__(self, network: Any, size: int, sequences: Sequence[Sequence[int]]) -> None:
        found = [
            head_states(network, input_ids=ids, attention_mask=mask)[:, 1:][mask[:, 1:].bool()]
            for _, ids, mask in batches(network, sequences, "Reading everyday text")
        ]
        self.states = torch.cat(found)
        self.totals = torch.cat([old_logits(network, states, size).logsumexp(1) for states in found])
        self.spread = self.states.std(0, correction=0).clamp(min=1e-4)
        self.damping = Damping(self.states)

    def leak(self, rows: TrainableRows) -> Any:
        """The KL divergence from the original that the trained rows cause here, from their logits alone."""
        own = rows.own_logits(self.states, rows.trained) - self.totals[:, None]
        return functional.softplus(own.logsumexp(1)).mean()


def encoder_loss(rows: TrainableRows, recordings: Sequence[Recording]) -> Any:
    passages = [each.passage for each in recordings]
    states = run_after(rows.network, partial(rows.run, encoder_states), (), [each.new for each in passages])
    wanted = torch.cat([each.states for each in recordings])
    found = torch.cat([own[passage.places] for own, passage in zip(states, passages, strict=True)])
    return (found - wanted).square().mean() / wanted.var(0, correction=0).mean().clamp(min=1e-12)


def decoder_loss(
    rows: TrainableRows,
    recordings: Sequence[Recording],
    first_pieces: Mapping[int, int],
    general: GeneralText,
) -> Any:
    passages, total = [each.passage for each in recordings], 0
    for chosen in batches_of(passages):
        opening, sequences = passages[chosen[0]].opening, [passages[index].new for index in chosen]
        states = run_after(rows.network, partial(rows.run, head_states), opening, sequences)
        batch = [recordings[index] for index in chosen]
        total += len(chosen) * _decoder_batch_loss(rows, batch, states, first_pieces, general)
    return (total + _GENERAL_WEIGHT * general.leak(rows)) / len(passages)


def _decoder_batch_loss(
    rows: TrainableRows,
    batch: Sequence[Recording],
    states: Any,
    first_pieces: Mapping[int, int],
    general: GeneralText,
) -> Any:
    found = torch.cat([own[each.passage.places] for own, each in zip(states, batch, strict=True)])
    wanted, likeliest, chances, spelt = (
        torch.cat([getattr(each, name) for each in batch])
        for name in ("states", "likeliest", "chances", "spelt")
    )
    following = torch.tensor([i for each in batch for i in _following(each)], device=found.device)
    new_ids, firsts = torch.tensor(list(first_pieces.items()), device=found.device).T
    log_q = rows.logits(found).log_softmax(1)
    given = log_q.exp()
    drifts = divergence(chances, folded(given, new_ids, firsts).gather(1, likeliest))
    just_read = torch.tensor([each.passage.new[at] for each in batch for at in each.passage.places])
    after_term = drifts[torch.isin(just_read.to(found.device), new_ids)]
    loss = drifts.mean() + _AFTER_TERM_WEIGHT * after_term.sum() / max(1, len(after_term))
    loss = loss + _STATE_WEIGHT * ((found - wanted) / general.spread).square().mean()
    # That leaves open how a first piece shares its probability with the tokens that begin like it.
    is_new = torch.isin(following, new_ids)
    written = log_q[is_new, following[is_new]]
    unasked = given[:, new_ids].sum() - written.exp().sum()
    gap = functional.huber_loss(written, spelt[is_new], reduction="none")
    weights = _SPELT_WEIGHT + _SPLIT_WEIGHT * spelt[is_new].exp()
    return loss + (_SPLIT_WEIGHT * unasked + (weights * gap).sum()) / len(found)


def _following(recording: Recording) -> list[int]:
    """The token after each place, or -1 where no single token reaches the next place."""
    passage = recording.passage
    ahead = [(*passage.ends, -1)[at + 1] >= 0 for at in passage.places]
    return [
        passage.new[at + 1] if is_whole else -1 for at, is_whole in zip(passage.places, ahead, strict=True)
    ]
