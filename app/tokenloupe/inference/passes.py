"""Passes over sequences that all begin alike, such as with a chat template's system prompt."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

Run = Callable[..., Any]  # from a network's keyword inputs to a tensor with a row per token

_ATTENTION_LAYERS = {DynamicLayer, DynamicSlidingWindowLayer}


class Reached(Exception):
    """Carries a tensor out of a hook, so that the rest of the network never runs."""


def padded(network: Any, sequences: Sequence[Sequence[int]]) -> tuple[Any, Any]:
    """The IDs, padded on the right, and their mask."""
    width = max(map(len, sequences))
    ids = torch.tensor([[*ids, *[0] * (width - len(ids))] for ids in sequences])
    mask = torch.arange(width) < torch.tensor([len(ids) for ids in sequences])[:, None]
    return ids.to(network.device), mask.long().to(network.device)


def opening_cache(network: Any, run: Run, opening: Sequence[int], copies: int) -> Any:
    """The keys and values of `opening`, read once for a whole batch; None where they cannot be reused."""
    if not (opening and isinstance(network, transformers.PreTrainedModel) and network.can_generate()):
        return None
    takes_cache = "past_key_values" in inspect.signature(network.forward).parameters
    if not takes_cache or network.config.is_encoder_decoder:
        return None
    cache = transformers.DynamicCache(config=network.config)
    if not {type(layer) for layer in cache.layers} <= _ATTENTION_LAYERS:  # a recurrent layer has a state too
        return None
    ids, mask = padded(network, [opening])
    run(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
    if cache.get_seq_length() != len(opening):
        return None
    cache.batch_repeat_interleave(copies)
    return cache


def run_after(network: Any, run: Run, opening: Sequence[int], sequences: Sequence[Sequence[int]]) -> Any:
    """What `run` gives for each sequence's own tokens, when `opening` stands before every one."""
    with torch.no_grad():
        cache = opening_cache(network, run, opening, len(sequences))
    ids, mask = padded(network, [[*opening, *ids] for ids in sequences])
    if cache is None:
        return run(input_ids=ids, attention_mask=mask)[:, len(opening) :]
    own = ids[:, len(opening) :]
    return run(input_ids=own, attention_mask=mask, past_key_values=cache, use_cache=True)


class Answering:
    """An encoder-decoder that has been given its input, and so runs like a decoder."""

    def __init__(self, network: Any, question: Sequence[int]) -> None:
        self._network = network
        self._question = question
        self.device = network.device
        self.get_output_embeddings = network.get_output_embeddings

    def __call__(self, input_ids: Any, attention_mask: Any) -> Any:
        question = padded(self._network, [self._question] * len(input_ids))[0]
        return self._network(
            input_ids=question, decoder_input_ids=input_ids, decoder_attention_mask=attention_mask
        )


def head_states(network: Any, **inputs: Any) -> Any:
    """The head's input."""

    def stop(_module: Any, arguments: Any) -> None:
        raise Reached(arguments[0])

    with network.get_output_embeddings().register_forward_pre_hook(stop):
        try:
            network(**inputs)
        except Reached as reached:
            return reached.args[0].float()
    raise ValueError("the network never calls its head")


def encoder_of(network: Any) -> Any:
    """The part of any network that turns IDs into hidden states."""
    return network.get_encoder() if network.config.is_encoder_decoder else network.base_model


def encoder_states(network: Any, **inputs: Any) -> Any:
    return encoder_of(network)(**inputs).last_hidden_state.float()
