"""Loading a whole network, after checking that it fits in memory."""

import math
from typing import Any

import psutil
import torch
import transformers

from tokenloupe.core import progress, wording
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate

_HEADROOM = 1.25  # activations and the loader's own copies
_kept: tuple[Checkpoint, Any] | None = None

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def free_memory(device: str) -> int:
    return torch.cuda.mem_get_info()[0] if device == "cuda" else psutil.virtual_memory().available


def place(checkpoint: Checkpoint, extra_bytes: int = 0) -> tuple[str, Any]:
    """The best device and dtype on which the network and `extra_bytes` fit."""
    parameters = sum(math.prod(tensor.shape) for tensor in checkpoint.tensors.values())
    for device in dict.fromkeys((best_device(), "cpu")):
        for dtype in (torch.float32, torch.bfloat16):
            needed = parameters * dtype.itemsize * _HEADROOM + extra_bytes
            if needed <= free_memory(device):
                return device, dtype
    raise InputError(
        checkpoint.name,
        f"Running it needs about {wording.size(needed)} of memory, and {wording.size(free_memory('cpu'))} is free.",
        "Close other programs or use a smaller model. Tokens, rows and neighbours work without it.",
    )


def load_network(source: str, extra_bytes: int = 0) -> Any:
    """A fresh transformers model in evaluation mode, which the caller may change."""
    checkpoint = load_checkpoint(source)
    device, dtype = place(checkpoint, extra_bytes)
    folder = locate(source).whole_folder()
    progress.report("Loading the network")
    with blame(source, "transformers cannot run it", "Doctor can tell what is wrong with its files."):
        network = _auto_class(checkpoint).from_pretrained(folder, dtype=dtype, trust_remote_code=False)
    return network.to(device).eval()


def shared_network(source: str) -> Any:
    """The last network loaded, kept for the next request. Do not change it."""
    global _kept
    checkpoint = load_checkpoint(source)
    if _kept is None or _kept[0] is not checkpoint:
        _kept = None  # free the old one before the memory check
        _kept = checkpoint, load_network(source)
    return _kept[1]


def _auto_class(checkpoint: Checkpoint) -> Any:
    if checkpoint.kind == "encoder":
        return transformers.AutoModelForMaskedLM if checkpoint.has_head else transformers.AutoModel
    is_decoder = checkpoint.kind == "decoder"
    return transformers.AutoModelForCausalLM if is_decoder else transformers.AutoModelForSeq2SeqLM
