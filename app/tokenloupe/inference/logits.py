"""The logits of a long text, a block at a time. Whole, they can be larger than the network."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import count
from typing import Any

import transformers
from transformers.modeling_layers import GradientCheckpointingLayer

from tokenloupe.inference.passes import Reached


class Logits:
    """`logits[wanted]` of one batch, worked out only for the slice that is asked for.

    The network's body runs once. For each slice the rest of its own code runs again, so whatever it does
    around its head, such as scaling or capping, is done as usual. `on_layer` is told what share has run.
    """

    def __init__(
        self, network: Any, ids: Any, mask: Any, wanted: Any, on_layer: Callable[[float], None]
    ) -> None:
        self._network = network
        self._head = network.get_output_embeddings()
        finished = []

        def stop(_head: Any, _inputs: Any) -> None:
            raise Reached

        def report(*_: Any) -> None:
            on_layer(min(1, next(done) / len(layers)))

        layers = [module for module in network.modules() if isinstance(module, GradientCheckpointingLayer)]
        done = count(1)
        with ExitStack() as hooks, suppress(Reached):
            hooks.enter_context(self._head.register_forward_pre_hook(stop))
            for layer in layers:
                hooks.enter_context(layer.register_forward_hook(report))
            for part in network.modules():
                if isinstance(part, transformers.PreTrainedModel):
                    hook = part.register_forward_hook(lambda part, _, output: finished.append((part, output)))
                    hooks.enter_context(hook)
            network(input_ids=ids, attention_mask=mask, use_cache=False, return_dict=True)
        self._body, output = finished[-1]  # the outermost
        self._output = replace(output, last_hidden_state=output.last_hidden_state[wanted][None])
        self._ids = ids[wanted][None]

    def __getitem__(self, places: slice) -> Any:
        states = self._output.last_hidden_state[:, places]

        def unrounded(_head: Any, inputs: Any) -> Any:
            """Mamba's code casts the states to the dtype in which the head is stored."""
            return inputs if inputs[0].dtype == states.dtype else (states,)

        self._body.forward = lambda *_, **__: replace(self._output, last_hidden_state=states)
        try:
            with self._head.register_forward_pre_hook(unrounded):
                return self._network(input_ids=self._ids[:, places], return_dict=True).logits[0].float()
        finally:
            del self._body.forward
