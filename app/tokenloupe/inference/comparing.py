"""How far an expanded network is from what the original did on the same passages."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from tokenloupe.inference.passes import encoder_states, padded, run_after
from tokenloupe.inference.recording import Recording, batches_of, divergence, folded, logits_of

_GUESSES = 4


@torch.no_grad()
def prediction_drifts(
    network: Any, recordings: Sequence[Recording], first_pieces: Mapping[int, int]
) -> list[np.ndarray]:
    """At each place of each passage, the KL in nats from the original's prediction."""
    new_ids, firsts = torch.tensor(list(first_pieces.items()), device=network.device).T
    passages, found = [each.passage for each in recordings], {}
    for chosen in batches_of(passages):
        opening, sequences = passages[chosen[0]].opening, [passages[index].new for index in chosen]
        logits = run_after(network, partial(logits_of, network), opening, sequences)
        for index, scores in zip(chosen, logits, strict=True):
            chances = folded(scores[passages[index].places].softmax(-1), new_ids, firsts)
            wanted = recordings[index]
            found[index] = divergence(wanted.chances, chances.gather(1, wanted.likeliest)).cpu().numpy()
    return [found[index] for index in range(len(recordings))]


@torch.no_grad()
def state_errors(
    network: Any, recordings: Sequence[Recording], stand_ins: Mapping[int, int] | None = None
) -> np.ndarray:
    """For each passage, the summed squared error of an encoder's states. `stand_ins` replace new tokens."""
    passages, errors = [each.passage for each in recordings], np.zeros(len(recordings))
    for chosen in batches_of(passages):
        sequences = [[(stand_ins or {}).get(i, i) for i in passages[index].new] for index in chosen]
        states = run_after(network, partial(encoder_states, network), (), sequences)
        for index, own in zip(chosen, states, strict=True):
            errors[index] = (own[passages[index].places] - recordings[index].states).square().sum().item()
    return errors


@torch.no_grad()
def mask_guesses(network: Any, sequences: Sequence[list[int]], mask_id: int) -> list[list[int]]:
    """The likeliest tokens at each sequence's last mask."""
    ids, mask = padded(network, sequences)
    logits = network(input_ids=ids, attention_mask=mask).logits
    places = [len(each) - 1 - each[::-1].index(mask_id) for each in sequences]
    return logits[range(len(places)), places].topk(_GUESSES).indices.tolist()
