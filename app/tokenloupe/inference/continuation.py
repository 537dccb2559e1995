"""What a network makes of a list of IDs: the next tokens, a filled mask, or a generated answer."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tokenloupe.core import progress

_TOP = 5
_MASKS_PER_BATCH = 16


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
def continue_ids(
    network: Any, ids: list[int], opener: int | None, length: int, stop: Collection[int]
) -> Prediction:
    """Greedy. The IDs are scored after `opener`; without one, the first is not scored."""
    scored = _tensor(network, [ids if opener is None else [opener, *ids]])
    bits = _bits(network(scored).logits[0, :-1], scored[0, 1:]) if scored.shape[1] > 1 else None
    output = network(_tensor(network, [ids]), use_cache=True)
    top, written = _top(output.logits[0, -1]), []
    while True:
        progress.report("Writing", len(written), length)
        written.append(int(output.logits[0, -1].argmax()))
        if len(written) == length or written[-1] in stop:
            return Prediction(written, top, bits)
        if (cache := getattr(output, "past_key_values", None)) is None:
            output = network(_tensor(network, [ids + written]))
        else:
            output = network(_tensor(network, [written[-1:]]), past_key_values=cache, use_cache=True)


@torch.inference_mode()
def answer_ids(network: Any, ids: list[int], length: int) -> Prediction:
    progress.report("Writing")
    output = network.generate(
        _tensor(network, [ids]),
        max_new_tokens=length,
        min_length=0,
        do_sample=False,
        num_beams=1,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return Prediction(output.sequences[0, 1:].tolist(), _top(output.logits[0][0]), None)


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
