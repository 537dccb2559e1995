"""Applying a PEFT adapter to its base, so that callers get a transformers model."""

import copy
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import peft
import torch
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils import AuxiliaryTrainingWrapper

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint


def merge_adapter(network: Any, checkpoint: AdapterCheckpoint, folder: Path) -> Any:
    """The merged model gives the logits that the adapter gives unmerged."""
    adapted = _adapted(network, checkpoint, folder)
    if checkpoint.adapter.config.get("layer_replication"):  # the copies share weights, but not updates
        for layer in adapted.modules():
            if isinstance(layer, BaseTunerLayer):
                layer.base_layer = copy.deepcopy(layer.base_layer)
    with warnings.catch_warnings(action="ignore"):
        _prepare_layers(adapted, adapted.modules())
        merged = adapted.merge_and_unload()
    return _tied_as_needed(merged, checkpoint).requires_grad_(True)


def attach_adapter(network: Any, checkpoint: AdapterCheckpoint, folder: Path) -> Any:
    """As `merge_adapter`, but only the embedding and the head are merged, and no stored weight is written to.

    Whatever the adapter replaces gets a float32 copy of its own first.
    """
    if checkpoint.adapter.embedding.module or checkpoint.adapter.head.module:
        for layer in _row_layers(network):
            _copy_weights(layer.parameters())
    for module in network.modules():
        module.register_load_state_dict_pre_hook(_copy_before_loading)
    network = _adapted(network, checkpoint, folder).get_base_model()
    layers = _row_layers(network)
    _prepare_layers(network, [module for layer in layers for module in layer.modules()])
    for name, layer in list(network.named_modules(remove_duplicate=False)):
        if layer in layers and isinstance(layer, AuxiliaryTrainingWrapper):
            network.set_submodule(name, layer.unload_and_optionally_merge_module(True, False, None))
        elif layer in layers and isinstance(layer, BaseTunerLayer):
            layer.merge()
            network.set_submodule(name, layer.get_base_layer())
    return _tied_as_needed(network, checkpoint)


def _row_layers(network: Any) -> list[Any]:
    return list(filter(None, (network.get_input_embeddings(), network.get_output_embeddings())))


def _copy_weights(weights: Iterable[Any]) -> None:
    for weight in weights:
        weight.data = weight.data.to(torch.float32, copy=True)


def _copy_before_loading(module: Any, state: dict[str, Any], prefix: str, *_: Any) -> None:
    _copy_weights(weight for name, weight in module.named_parameters(recurse=False) if prefix + name in state)


def _adapted(network: Any, checkpoint: AdapterCheckpoint, folder: Path) -> Any:
    progress.report("Applying the adapter")
    if "num_virtual_tokens" in checkpoint.adapter.config:
        cause = "It is a prompt-learning adapter, which cannot be merged into its base to be run here."
        raise InputError(checkpoint.name, cause, "Open the base model instead.")
    _resize(network, checkpoint)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", "Found missing adapter keys")
        try:
            return peft.PeftModel.from_pretrained(network, str(folder), torch_device="cpu")
        except UserWarning:
            cause = f"Its layers are not those of {checkpoint.base.name} as a {type(network).__name__}."
            raise InputError(checkpoint.name, cause, "Point at the base that it was trained on.") from None


def _tied_as_needed(network: Any, checkpoint: AdapterCheckpoint) -> Any:
    if checkpoint.tied and (head := network.get_output_embeddings()) is not None:
        head.weight = network.get_input_embeddings().weight
    for config in (network.config, network.config.get_text_config()) if checkpoint.base.tied else ():
        config.tie_word_embeddings = checkpoint.tied
    return network


def _resize(network: Any, checkpoint: AdapterCheckpoint) -> None:
    """PEFT expects the base to have been resized as it was for training."""
    old = network.get_input_embeddings().weight.shape[0]
    adapter, names = checkpoint.adapter, filter(None, (*checkpoint.roles.embeddings, checkpoint.roles.head))
    lengths = {checkpoint.tensors[name].shape[0] for name in names}
    lengths |= {change.lora_rows for change in (adapter.embedding, adapter.head) if change.lora_rows}
    rows = max(lengths - {old}, default=old)
    if rows != old:
        network.resize_token_embeddings(rows, mean_resizing=False)
        for layer in _row_layers(network):
            layer.weight.data[old:] = 0


def _prepare_layers(adapted: Any, layers: Iterable[Any]) -> None:
    """Give each layer a matrix of its own, or a tied head would change too, and a bias for its LoRA's."""
    inputs = adapted.get_input_embeddings()
    shape = inputs.weight.shape
    for layer in layers:
        base = layer.get_base_layer() if isinstance(layer, BaseTunerLayer) else None
        if base is not None and getattr(getattr(base, "weight", None), "shape", None) == shape:
            base.weight = torch.nn.Parameter(base.weight.detach().clone())
        if (
            isinstance(base, torch.nn.Linear)
            and base.bias is None
            and any(getattr(layer, "lora_bias", {}).values())
        ):
            base.bias = torch.nn.Parameter(base.weight.new_zeros(base.out_features))
