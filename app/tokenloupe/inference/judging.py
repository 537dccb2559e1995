"""Readings of one network that an evaluation sets beside another's."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tokenloupe.core.errors import blame
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.writer import model_folder
from tokenloupe.inference import scoring
from tokenloupe.inference.network import free_memory, load_network, map_network
from tokenloupe.inference.new_rows import NewRows
from tokenloupe.inference.passes import encoder_states, padded


def open_network(source: str) -> Any:
    """As `load_network`, and a prefix adapter too, which cannot be merged."""
    checkpoint = load_checkpoint(source)
    if not (isinstance(checkpoint, AdapterCheckpoint) and "num_virtual_tokens" in checkpoint.adapter.config):
        return load_network(source)
    import peft

    network = load_network(checkpoint.base.name)
    with blame(source, "PEFT cannot load it", "Train it again."), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return peft.PeftModel.from_pretrained(network, str(model_folder(source))).eval()


@torch.no_grad()
def last_states(source: str, ids: Sequence[int]) -> np.ndarray:
    """Of one sequence, from a network that is mapped for this alone."""
    network = map_network(source)
    with blame(source, "It failed while running", "Check it in Doctor."):
        given, mask = padded(network, [ids])
        return encoder_states(network, input_ids=given, attention_mask=mask).cpu().numpy()


def has_room_for_another(network: Any) -> bool:
    return 1.5 * network.get_memory_footprint() < free_memory(network.device.type)


@torch.no_grad()
def set_rows(network: Any, ids: Sequence[int], rows: NewRows, size: int) -> None:
    """Overwrite, for good, those of the rows whose IDs are below `size`."""
    kept, head = np.flatnonzero(np.array(ids) < size), network.get_output_embeddings()
    targets: list[tuple[Any, Any]] = [(network.get_input_embeddings().weight, rows.embedding)]
    targets += [] if head is None else [(head.weight, rows.head), (head.bias, rows.bias)]
    for tensor, values in targets:
        if tensor is not None and values is not None:
            tensor[np.array(ids)[kept].tolist()] = torch.from_numpy(values[kept]).to(tensor)


@torch.inference_mode()
def masked_losses(
    network: Any, sequences: Sequence[list[int]], places: Sequence[list[int]], mask_id: int, message: str
) -> np.ndarray:
    """For each sequence, the nats spent on its `places` when they are masked."""
    losses = np.zeros(len(sequences))
    for chosen, ids, mask in scoring.batches(network, sequences, message):
        hidden = ids.clone()
        for row, index in enumerate(chosen):
            hidden[row, places[index]] = mask_id
        logits = network(input_ids=hidden, attention_mask=mask).logits
        for row, index in enumerate(chosen):
            at = places[index]
            losses[index] = torch.nn.functional.cross_entropy(
                logits[row, at].float(), ids[row, at], reduction="sum"
            )
    return losses
