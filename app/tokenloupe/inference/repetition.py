"""How likely a decoder is to copy a token that it has just been shown."""

from collections.abc import Sequence

import torch

from tokenloupe.core import progress
from tokenloupe.inference.network import shared_network

_BATCH = 8


def repeat_probabilities(
    model: str, prompts: Sequence[Sequence[Sequence[int]]], ids: Sequence[int]
) -> list[float]:
    """Each token's best chance. A prompt is the IDs between its gaps; the token fills every gap."""
    network = shared_network(model)
    best: list[float] = []
    for first in range(0, len(ids), _BATCH):
        progress.report("Asking the model to repeat", first, len(ids))
        tokens = torch.tensor(ids[first : first + _BATCH], device=network.device)
        chances = [_chances(network, prompt, tokens) for prompt in prompts]
        best += torch.cat(chances, dim=1).amax(dim=1).tolist()
    return best


@torch.inference_mode()
def _chances(network: torch.nn.Module, prompt: Sequence[Sequence[int]], tokens: torch.Tensor) -> torch.Tensor:
    template = torch.tensor([i for part in prompt[:-1] for i in (*part, -1)], device=tokens.device)
    is_gap = template == -1
    inputs = torch.where(is_gap, tokens[:, None], template)[:, :-1]
    asked = is_gap.nonzero()[1:, 0] - 1
    # Models that know `logits_to_keep` skip the head elsewhere; the others ignore it.
    logits = network(input_ids=inputs, use_cache=False, logits_to_keep=asked).logits
    logits = logits if logits.shape[1] == len(asked) else logits[:, asked]
    return logits.float().softmax(dim=-1)[torch.arange(len(tokens)), :, tokens]
