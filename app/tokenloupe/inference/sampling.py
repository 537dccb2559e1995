"""Seeded continuations. Two models given the same seed write the same text until their predictions differ."""

from collections.abc import Callable, Collection, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch

from tokenloupe.core import progress
from tokenloupe.core.special_ids import id_list
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.inference.passes import opening_cache, padded


def sample_ids(
    network: Any,
    prompts: Sequence[Sequence[int]],
    length: int,
    size: int,
    seed: int,
    temperature: float = 1.0,
    stops: Collection[int] = (),
    opening: Sequence[int] = (),
) -> list[list[int]]:
    """`write_ids`, without the stop tokens."""
    written = write_ids(network, prompts, length, size, seed, temperature, stops, opening)
    return [list(takewhile(lambda token_id: token_id not in stops, ids)) for ids in written]


@torch.no_grad()
def write_ids(
    network: Any,
    prompts: Sequence[Sequence[int]],
    length: int,
    size: int,
    seed: int = 0,
    temperature: float = 0.0,
    stops: Collection[int] = (),
    opening: Sequence[int] = (),
    on_step: Callable[[list[list[int]]], None] = lambda written: None,
) -> list[list[int]]:
    """`length` IDs below `size` after each prompt, or up to a stop token. A temperature of 0 is greedy.

    `opening` stands before every prompt, and is read only once where the network allows. `on_step` is given
    what has been written so far.
    """
    cache = opening_cache(network, network, opening, len(prompts))
    if cache is None:
        prompts, opening = [[*opening, *prompt] for prompt in prompts], ()
    width, device = max(map(len, prompts)), network.device
    ids = torch.tensor([[*opening, *[0] * (width - len(p)), *p] for p in prompts], device=device)
    mask = torch.tensor(
        [[1] * len(opening) + [0] * (width - len(p)) + [1] * len(p) for p in prompts], device=device
    )
    steps = iter(range(length + 1))

    def up_to_stops(sequences: Any) -> list[list[int]]:
        rows = sequences[:, 1 if network.config.is_encoder_decoder else ids.shape[1] :].tolist()
        return [row[: next((at + 1 for at, each in enumerate(row) if each in stops), None)] for row in rows]

    def choose(written: Any, scores: Any) -> Any:
        step = next(steps)
        progress.check_cancelled()
        on_step(up_to_stops(written))
        scores[:, size:] = -torch.inf
        if not temperature:
            return scores
        # The Gumbel-max trick, with noise that depends on the ID and not on the vocabulary's size.
        draws = (np.random.default_rng([seed, step, row]) for row in range(len(ids)))
        noise = [draw.random(min(size, scores.shape[1]), np.float32) for draw in draws]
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
        no_repeat_ngram_size=0,
        min_length=0,
        eos_token_id=list(stops) or None,
        pad_token_id=next(iter(stops), 0),
        **(
            {}
            if cache is None
            else {"past_key_values": cache, "use_cache": True, "cache_implementation": None}
        ),
    )
    return up_to_stops(written)


@torch.no_grad()
def likeliest_next(
    network: Any, prompts: Sequence[Sequence[int]], count: int
) -> list[list[tuple[int, float]]]:
    """After each prompt, the likeliest IDs with their probabilities."""
    ids, mask = padded(network, prompts)
    logits = network(input_ids=ids, attention_mask=mask).logits[range(len(ids)), mask.sum(1) - 1]
    best = logits.float().softmax(-1).topk(count)
    return [
        list(zip(*row, strict=True)) for row in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]


def stop_ids(network: Any, tokenizer: Tokenizer | None) -> list[int]:
    """Those of the generation config, and the tokenizer's EOS."""
    declared = id_list(network.generation_config.eos_token_id)
    return list(dict.fromkeys(declared + id_list(tokenizer and tokenizer.role_id("eos"))))
