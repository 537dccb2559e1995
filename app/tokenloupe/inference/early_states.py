"""Hidden states after a network's first layers, where the pieces of a word have just been put together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.inference.scoring import batches, encoder_of, start_id

EARLY_LAYERS = 2


class _Reached(Exception):
    """Carries the states out, so that the later layers never run."""


@torch.inference_mode()
def early_states(
    network: Any, tokenizer: Tokenizer, words: Sequence[Sequence[int]], is_decoder: bool
) -> np.ndarray:
    """For each word, given as IDs, the state of its last piece, or in an encoder their mean."""
    model = encoder_of(network)
    stacks = [module for module in model.modules() if isinstance(module, torch.nn.ModuleList) and len(module)]
    if not stacks:
        raise InputError(tokenizer.name, "Its layers could not be found.", "Use the neighbours of the rows.")
    layers = max(stacks, key=lambda stack: sum(parameter.numel() for parameter in stack.parameters()))
    if is_decoder:
        before, after = [start_id(network, tokenizer)], []
    else:
        frame = tokenizer.encode("a", special_tokens=True)
        inside = np.flatnonzero(~frame.inserted)
        before, after = frame.ids[: inside[0]].tolist(), frame.ids[inside[-1] + 1 :].tolist()

    def stop(_module: Any, _inputs: Any, output: Any) -> None:
        raise _Reached(output[0] if isinstance(output, tuple) else output)

    states = {}
    with layers[min(EARLY_LAYERS, len(layers)) - 1].register_forward_hook(stop):
        for chosen, ids, mask in batches(
            network, [[*before, *word, *after] for word in words], "Reading words"
        ):
            try:
                model(input_ids=ids, attention_mask=mask)
            except _Reached as reached:
                hidden = reached.args[0].float().cpu().numpy()
            for row, index in enumerate(chosen):
                own = hidden[row, len(before) : len(before) + len(words[index])]
                states[index] = own[-1].copy() if is_decoder else own.mean(axis=0)
    return np.stack([states[index] for index in range(len(words))])
