"""What a network makes of a list of IDs: the next tokens, a filled mask, or a generated answer."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import torch

from tokenloupe.core import progress

_TOP = 5
_MASKS_PER_BATCH = 16
# Overrides what a model's generation config may ask for.
_GREEDY = {"do_sample": False, "num_beams": 1, "min_length": 0, "repetition_penalty": 1.0}


@dataclass(frozen=True)
class Prediction:
    written: list[int]
    top: list[tuple[int, float]]  # the likeliest first tokens, with their probabilities
    bits: float | None  # what the given IDs cost


def context_length(network: Any, cap: int) -> int:
    config = network.config.get_text_config()
    return min(cap, getattr(config, "max_position_embeddings", None) or cap)


def _tensor(network: Any, rows: Sequence[Sequence[int]]) -> Any:
    return torch.tensor(rows, device=network.device)


def _top(logits: Any) -> list[tuple[int, float]]:
    best = logits.float().softmax(-1).topk(_TOP)
    return list(zip(best.indices.tolist(), best.values.tolist(), strict=True))


def _bits(logits: Any, targets: Any) -> float:
    return torch.nn.functional.cross_entropy(logits.float(), targets, reduction="sum").item() / math.log(2)


@torch.inference_mode()
def continue_ids(network: Any, ids: list[int], length: int, stop: Collection[int]) -> Prediction:
    return Prediction(*_write(network, ids, length, eos_token_id=list(stop) or None), None)


@torch.inference_mode()
def answer_ids(network: Any, ids: list[int], length: int) -> Prediction:
    return Prediction(*_write(network, ids, length), None)


def _write(
    network: Any, ids: list[int], length: int, **options: Any
) -> tuple[list[int], list[tuple[int, float]]]:
    steps = count()

    def report(written: Any, scores: Any, **_: Any) -> Any:
        progress.report("Writing", next(steps), length)
        return torch.zeros(1, dtype=torch.bool, device=written.device)

    prompt = _tensor(network, [ids])
    output = network.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=length,
        stopping_criteria=[report],
        output_logits=True,
        return_dict_in_generate=True,
        **_GREEDY,
        **options,
    )
    return output.sequences[0, -len(output.logits) :].tolist(), _top(output.logits[0][0])


@torch.inference_mode()
def fill_mask(
    network: Any, ids: list[int], mask_id: int, scored: Sequence[int], full: list[int]
) -> Prediction:
    """Fills the first mask in `ids`, and scores the `scored` places of `full` by masking each in turn."""
    top = _top(network(_tensor(network, [ids])).logits[0, ids.index(mask_id)])
    bits = 0.0
    for first in range(0, len(scored), _MASKS_PER_BATCH):
        progress.report("Scoring the text", first, len(scored))
        places = list(scored[first : first + _MASKS_PER_BATCH])
        batch = _tensor(network, [[*full[:at], mask_id, *full[at + 1 :]] for at in places])
        logits = network(batch).logits[range(len(places)), places]
        bits += _bits(logits, _tensor(network, [full])[0, places])
    return Prediction([top[0][0]], top, bits if scored else None)
