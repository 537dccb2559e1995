"""Hidden states after a network's first layers, where the pieces of a word have been put together."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from typing import Any

import numpy as np
import torch

from tokenloupe.core import progress
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.inference.passes import Reached, encoder_of, run_after

_TOKENS_PER_BATCH = 512


def layers_of(network: Any) -> Any:
    """The stack of layers that reads text; a vision tower has one too."""
    model = encoder_of(network)
    stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList) and len(module)]
    if not stacks:
        raise ValueError("it has no stack of layers")
    depth = getattr(network.config.get_text_config(), "num_hidden_layers", None)
    return max(stacks, key=lambda stack: (len(stack) == depth, sum(p.numel() for p in stack.parameters())))


@torch.no_grad()
def early_states(
    network: Any,
    tokenizer: Tokenizer,
    words: Sequence[Sequence[int]],
    depths: Sequence[int],
    is_decoder: bool,
    message: str,
) -> np.ndarray:
    """Words × depths × width: the state of each word's last piece, or in an encoder the mean of its pieces'.

    A word is given as IDs, and read alone. `depths` ascend, and no layer past the last of them runs.
    """
    model, layers = encoder_of(network), layers_of(network)
    before, after = _frame(tokenizer, is_decoder)
    reached: list[Any] = []

    def keep(_module: Any, _inputs: Any, output: Any) -> None:
        reached.append(output[0] if isinstance(output, tuple) else output)
        if len(reached) == len(depths):
            raise Reached

    def run(**inputs: Any) -> Any:
        reached.clear()
        with suppress(Reached):
            model(**inputs)
        return torch.stack(reached, 2)

    states = np.empty(0, np.float32)
    order, done = sorted(range(len(words)), key=lambda index: len(words[index])), 0
    with ExitStack() as hooks:
        for depth in depths:
            hooks.enter_context(layers[depth - 1].register_forward_hook(keep))
        for length, alike in groupby(order, lambda index: len(words[index])):
            indices, step = list(alike), max(1, _TOKENS_PER_BATCH // (length + len(after)))
            for first in range(0, len(indices), step):
                progress.report(message, done, len(words))
                chosen = indices[first : first + step]
                found = run_after(network, run, before, [[*words[index], *after] for index in chosen])
                found = found[:, length - 1] if is_decoder else found[:, :length].mean(1)
                states = states if done else np.empty((len(words), *found.shape[1:]), np.float32)
                states[chosen] = found.float().cpu().numpy()
                done += len(chosen)
    return states


def _frame(tokenizer: Tokenizer, is_decoder: bool) -> tuple[list[int], list[int]]:
    """The IDs round a word. A decoder's first position soaks up attention, so the word must not be there."""
    encoding = tokenizer.encode("a", special_tokens=True)
    inside = np.flatnonzero(~encoding.inserted)
    before, after = encoding.ids[: inside[0]].tolist(), encoding.ids[inside[-1] + 1 :].tolist()
    return ([*before, *tokenizer.encode_ids(["\n"])[0][-1:]], []) if is_decoder else (before, after)
