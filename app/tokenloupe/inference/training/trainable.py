"""A frozen network in which a few rows can be trained, without a gradient for the whole matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from tokenloupe.inference.new_rows import NewRows
from tokenloupe.inference.scoring import encoder_of

_INPUT_RATE = 0.1  # of the old rows' standard deviation
_LOGIT_RATE = 0.3  # about how far one step may move a logit
_LOUD_DIRECTIONS = 64


class _Reached(Exception):
    """Carries the head's input out, so that the head runs only where it is needed."""


def padded(network: Any, sequences: Sequence[Sequence[int]]) -> tuple[Any, Any]:
    width = max(map(len, sequences))
    ids = torch.tensor([[*ids, *[0] * (width - len(ids))] for ids in sequences])
    mask = torch.arange(width) < torch.tensor([len(ids) for ids in sequences])[:, None]
    return ids.to(network.device), mask.long().to(network.device)


def head_states(network: Any, ids: Any, mask: Any) -> Any:
    def stop(_module: Any, inputs: Any) -> None:
        raise _Reached(inputs[0])

    with network.get_output_embeddings().register_forward_pre_hook(stop):
        try:
            network(input_ids=ids, attention_mask=mask)
        except _Reached as reached:
            return reached.args[0].float()
    raise AssertionError("The network never called its head")


def encoder_states(network: Any, ids: Any, mask: Any) -> Any:
    return encoder_of(network)(input_ids=ids, attention_mask=mask).last_hidden_state.float()


def old_logits(network: Any, states: Any, size: int) -> Any:
    head = network.get_output_embeddings()
    bias = None if head.bias is None else head.bias[:size]
    return _finish(network, functional.linear(states.to(head.weight.dtype), head.weight[:size], bias).float())


def _finish(network: Any, logits: Any) -> Any:
    """What Cohere, Granite and Gemma do after the head."""
    config = network.config.get_text_config()
    scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
    logits = logits if scale == 1 else logits * scale
    cap = getattr(config, "final_logit_softcapping", None)
    return cap * torch.tanh(logits / cap) if cap else logits


class TrainableRows:
    """The rows of `ids`, which may be new tokens or, for a control, old ones. `size` counts the old tokens.

    A few directions of the head's input are hundreds of times louder than the rest, so that a small step
    along them wrecks a row's logit. Given `sample` states, steps along them are damped to match the others.
    """

    def __init__(self, network: Any, size: int, ids: Sequence[int], start: NewRows, sample: Any) -> None:
        self.network, self.size = network, size
        self.ids = torch.tensor(list(ids), device=network.device)
        self._place = torch.full((max(size, max(ids) + 1),), -1, device=network.device)
        self._place[self.ids] = torch.arange(len(ids), device=network.device)
        given = {"embedding": start.embedding, "head": start.head, "bias": start.bias}
        self._start = {k: torch.tensor(v, device=network.device) for k, v in given.items() if v is not None}
        self._change = {key: torch.zeros_like(rows, requires_grad=True) for key, rows in self._start.items()}
        self._loud = self._damping = None
        self._level = 1.0
        if sample is not None:
            _, values, directions = torch.linalg.svd(sample.cpu() / len(sample) ** 0.5, full_matrices=False)
            count = max(1, min(_LOUD_DIRECTIONS, len(values) // 4))
            self._level = max(float(values[count - 1]), 1e-6)
            self._loud = directions[:count].to(network.device)
            self._damping = (1 - self._level / values[:count].clamp(min=self._level)).to(network.device)

    def groups(self, rate: float) -> list[dict[str, Any]]:
        weight = self.network.get_input_embeddings().weight
        spread = float(weight[: self.size : max(1, self.size // 2000)].float().std(0).mean())
        width = self._start.get("head", self._start["embedding"]).shape[1]
        rates = {
            "embedding": _INPUT_RATE * spread,
            "head": _LOGIT_RATE / (self._level * width**0.5),
            "bias": _LOGIT_RATE / 3,
        }
        return [{"params": [change], "lr": rate * rates[key]} for key, change in self._change.items()]

    def value(self, key: str) -> Any:
        change = self._change[key]
        if key == ("head" if "head" in self._start else "embedding") and self._loud is not None:
            change = change - (change @ self._loud.T * self._damping) @ self._loud
        return self._start[key] + change

    def result(self, key: str) -> np.ndarray | None:
        return self.value(key).detach().cpu().numpy() if key in self._start else None

    def run(self, read: Any, ids: Any, mask: Any) -> Any:
        """`head_states` or `encoder_states`, with the trained rows in place."""
        place, rows = self._place[ids], self.value("embedding")

        def replace(module: Any, _inputs: Any, output: Any) -> Any:
            if output.shape[:-1] != ids.shape:
                return output
            own = functional.embedding(place.clamp(min=0), rows) * getattr(module, "embed_scale", 1)
            return torch.where(place[..., None] >= 0, own.to(output.dtype), output)

        with encoder_of(self.network).get_input_embeddings().register_forward_hook(replace):
            return read(self.network, ids.masked_fill(place >= 0, 0), mask)

    def own_logits(self, states: Any) -> Any:
        rows = self.value("head" if "head" in self._start else "embedding")
        bias = self.value("bias") if "bias" in self._start else None
        return _finish(self.network, functional.linear(states, rows, bias))

    def logits(self, states: Any) -> Any:
        old, own = old_logits(self.network, states, self.size), self.own_logits(states)
        is_control = len(self._place) == self.size
        return old.index_copy(1, self.ids, own) if is_control else torch.cat([old, own], 1)
