"""Merging a PEFT adapter into its base, so that callers get a plain transformers model."""

import warnings
from pathlib import Path
from typing import Any

import peft
import torch
from peft.tuners.tuners_utils import BaseTunerLayer

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint


def merge_adapter(network: Any, checkpoint: AdapterCheckpoint, folder: Path) -> Any:
    """The merged model gives the logits that the adapter gives unmerged."""
    progress.report("Applying the adapter")
    if "num_virtual_tokens" in checkpoint.adapter.config:
        cause = "It is a prompt-learning adapter, which cannot be merged into its base to be run here."
        raise InputError(checkpoint.name, cause, "Open the base model instead.")
    _resize(network, checkpoint)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Found missing adapter keys")
        try:
            adapted = peft.PeftModel.from_pretrained(network, str(folder), torch_device="cpu")
        except UserWarning:
            cause = f"Its layers are not those of {checkpoint.base.name} as a {type(network).__name__}."
            raise InputError(checkpoint.name, cause, "Point at the base that it was trained on.") from None
        _prepare_layers(adapted)
        merged = adapted.merge_and_unload()
    if checkpoint.tied and (head := merged.get_output_embeddings()) is not None:
        head.weight = merged.get_input_embeddings().weight
    for config in (merged.config, merged.config.get_text_config()) if checkpoint.base.tied else ():
        config.tie_word_embeddings = checkpoint.tied
    return merged.requires_grad_(True)


def _resize(network: Any, checkpoint: AdapterCheckpoint) -> None:
    """PEFT expects the base to have been resized as it was for training."""
    old = network.get_input_embeddings().weight.shape[0]
    adapter, names = checkpoint.adapter, filter(None, (*checkpoint.roles.embeddings, checkpoint.roles.head))
    lengths = {checkpoint.tensors[name].shape[0] for name in names}
    lengths |= {change.lora_rows for change in (adapter.embedding, adapter.head) if change.lora_rows}
    rows = max(lengths - {old}, default=old)
    if rows != old:
        network.resize_token_embeddings(rows, mean_resizing=False)
        for layer in filter(None, (network.get_input_embeddings(), network.get_output_embeddings())):
            layer.weight.data[old:] = 0


def _prepare_layers(adapted: Any) -> None:
    """Give each layer a matrix of its own, or a tied head would change too, and a bias for its LoRA's."""
    inputs = adapted.get_input_embeddings()
    shape = inputs.weight.shape
    for layer in adapted.modules():
        base = layer.get_base_layer() if isinstance(layer, BaseTunerLayer) else None
        if base is not None and getattr(getattr(base, "weight", None), "shape", None) == shape:
            base.weight = torch.nn.Parameter(base.weight.detach().clone())
        if (
            isinstance(base, torch.nn.Linear)
            and base.bias is None
            and any(getattr(layer, "lora_bias", {}).values())
        ):
            base.bias = torch.nn.Parameter(base.weight.new_zeros(base.out_features))
