"""What a document costs a decoder, in bits."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from tokenloupe.core import progress
from tokenloupe.inference.continuation import context_length

_LONGEST_WINDOW = 1024


@torch.inference_mode()
def document_bits(network: Any, ids: Sequence[int], opener: int, window: int | None = None) -> float:
    """The document alone, after an uncounted `opener`. A long one is read in windows that overlap by half."""
    window = window or context_length(network, _LONGEST_WINDOW)
    tokens = torch.tensor([opener, *ids], device=network.device)
    nats, scored = 0.0, 1
    while scored < len(tokens):
        progress.check_cancelled()
        start = 0 if scored == 1 else scored - max(1, window // 2)
        end = min(start + window + 1, len(tokens))
        logits = network(tokens[None, start : end - 1]).logits[0, scored - start - 1 :]
        nats += torch.nn.functional.cross_entropy(logits.float(), tokens[scored:end], reduction="sum").item()
        scored = end
    return nats / math.log(2)
