"""Seeded continuations. Two models given the same seed write the same text until their predictions differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tokenloupe.core import progress


@torch.no_grad()
def sample_ids(
    network: Any,
    prompts: Sequence[Sequence[int]],
    length: int,
    size: int,
    seed: int,
    temperature: float = 1.0,
    stop: int | None = None,
) -> list[list[int]]:
    """`length` IDs below `size` after each prompt, or fewer at `stop`. A temperature of 0 is greedy."""
    width, device = max(map(len, prompts)), network.device
    ids = torch.tensor([[*[0] * (width - len(p)), *p] for p in prompts], device=device)
    mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=device)
    steps = iter(range(length + 1))

    def choose(_written: Any, scores: Any) -> Any:
        step = next(steps)
        progress.report("Writing samples", step, length)
        scores[:, size:] = -torch.inf
        if not temperature:
            return scores
        # The Gumbel-max trick, with noise that depends on the ID and not on the vocabulary's size.
        noise = [np.random.default_rng([seed, step, row]).random(size, np.float32) for row in range(len(ids))]
        gumbel = -(-torch.from_numpy(np.stack(noise)).clamp(min=1e-12).log()).log()
        scores[:, :size] = scores[:, :size] / temperature + gumbel.to(device)
        return scores

    written = network.generate(
        input_ids=ids,
        attention_mask=mask,
        max_new_tokens=length,
        logits_processor=[choose],
        do_sample=False,
        num_beams=1,
        repetition_penalty=1.0,
        eos_token_id=stop,
        pad_token_id=stop or 0,
    )[:, width:].tolist()
    return [ids[: ids.index(stop)] if stop in ids else ids for ids in written]
