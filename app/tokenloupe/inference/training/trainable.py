"""A frozen network in which a few new rows can be trained, without a gradient for the whole matrix."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tokenloupe.inference.mapped import linear
from tokenloupe.inference.new_rows import NewRows, other_layers
from tokenloupe.inference.passes import encoder_of

_INPUT_RATE = 0.15  # of the old rows' standard deviation
_LOGIT_RATE = 0.5  # about how far one step may move a logit
_LOUD_DIRECTIONS = 64
_NEVER = -1e4  # the logit of a token without a row in the head


def old_logits(network: Any, states: Any, size: int) -> Any:
    return _finish(network, linear(network.get_output_embeddings(), states)[..., :size])


def logit_scale(network: Any) -> float:
    config = network.config.get_text_config()
    return (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)


def _finish(network: Any, logits: Any) -> Any:
    """What Cohere, Granite and Gemma do after the head."""
    config, scale = network.config.get_text_config(), logit_scale(network)
    logits = logits if scale == 1 else logits * scale
    cap = getattr(config, "final_logit_softcapping", None)
    return cap * torch.tanh(logits / cap) if cap else logits


class Damping:
    """A few directions of the head's input are hundreds of times louder than the rest.

    A small step along them wrecks a row's logit, so steps along them are damped to match the others.
    """

    def __init__(self, states: Any) -> None:
        _, values, directions = torch.linalg.svd(states.cpu() / len(states) ** 0.5, full_matrices=False)
        count = max(1, min(_LOUD_DIRECTIONS, len(values) // 4))
        self.level = max(float(values[count - 1]), 1e-6)
        self._loud = directions[:count].to(states.device)
        self._shares = (1 - self.level / values[:count].clamp(min=self.level)).to(states.device)

    def __call__(self, change: Any) -> Any:
        return change - (change @ self._loud.T * self._shares) @ self._loud


class TrainableRows:
    """The rows `start` of the new `ids`, of which those at the places `trained` can change.

    `size` counts the old tokens. Without `damping`, only input rows are trained.
    """

    def __init__(
        self,
        network: Any,
        size: int,
        ids: Sequence[int],
        start: NewRows,
        trained: Sequence[int],
        damping: Damping | None,
    ) -> None:
        self.network = network
        self.size = size
        device = network.device
        self.ids = torch.tensor(list(ids), device=device)
        self.trained = torch.tensor(list(trained), device=device)
        self._place = torch.full((max(size, max(ids) + 1),), -1, device=device)
        self._place[self.ids] = torch.arange(len(ids), device=device)
        given = {"embedding": start.embedding, "head": start.head, "bias": start.bias}
        self._start = {
            key: torch.tensor(rows, device=device) for key, rows in given.items() if rows is not None
        }
        self._change = {
            key: torch.zeros_like(rows[self.trained], requires_grad=True) for key, rows in self._start.items()
        }
        self._writes = "head" if "head" in self._start else "embedding"
        self._damping = damping
        self._others = {
            layer: torch.tensor(rows, device=device)
            for layer, _, rows in other_layers(network, start)
            if isinstance(layer, torch.nn.Embedding)
        }

    def groups(self, rate: float) -> list[dict[str, Any]]:
        weight = self.network.get_input_embeddings().weight
        spread = float(weight[: self.size : max(1, self.size // 2000)].float().std(0).mean())
        rates = {"embedding": _INPUT_RATE * spread}
        if self._damping:
            width = self._start[self._writes].shape[1]
            rates |= {"head": _LOGIT_RATE / (self._damping.level * width**0.5), "bias": _LOGIT_RATE / 3}
        return [{"params": [self._change[k]], "lr": rate * rates[k]} for k in rates if k in self._change]

    def value(self, key: str) -> Any:
        change = self._change[key]
        if key == self._writes and self._damping:
            change = self._damping(change)
        return self._start[key].index_add(0, self.trained, change)

    def result(self, key: str) -> np.ndarray | None:
        return self.value(key).detach().cpu().numpy() if key in self._start else None

    def run(self, read: Any, input_ids: Any, **inputs: Any) -> Any:
        """`head_states` or `encoder_states`, with the new rows in place."""
        place = self._place[input_ids]
        tables = {**self._others, encoder_of(self.network).get_input_embeddings(): self.value("embedding")}

        def replace(module: Any, _inputs: Any, output: Any) -> Any:
            if output.shape[:-1] != input_ids.shape:
                return output
            own = functional.embedding(place.clamp(min=0), tables[module]) * getattr(module, "embed_scale", 1)
            return torch.where(place[..., None] >= 0, own.to(output.dtype), output)

        with ExitStack() as hooks:
            for layer in tables:
                hooks.enter_context(layer.register_forward_hook(replace))
            return read(self.network, input_ids=input_ids.masked_fill(place >= 0, 0), **inputs)

    def own_logits(self, states: Any, places: Any = slice(None)) -> Any:
        bias = self.value("bias")[places] if "bias" in self._start else None
        return _finish(self.network, functional.linear(states, self.value(self._writes)[places], bias))

    def logits(self, states: Any) -> Any:
        old = old_logits(self.network, states, self.size)
        old = functional.pad(old, (0, len(self._place) - old.shape[1]), value=_NEVER)
        return old.index_copy(1, self.ids, self.own_logits(states))
