"""The settings and the record of a training run, and the memory that it needs."""

import math
from dataclasses import dataclass, replace
from typing import Any

from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError

_TOKENS_IN_FLIGHT = 384
_FEW_TERMS = 24
_GENTLE_RATE = 0.4  # it mends most terms, and leaves a row among its neighbours


@dataclass(frozen=True)
class Settings:
    passages: int = 33  # that the model writes about each term; a corpus adds up to a third as many
    epochs: int = 4
    rate: float = 1.0  # times the default learning rate

    @property
    def corpus_passages(self) -> int:
        return max(1, self.passages // 3)

    def check(self) -> None:
        if self.passages < 1 or self.epochs < 1 or not 0 < self.rate < math.inf:
            cause = "The passages, epochs and learning rate must all be above 0."
            raise InputError("The training settings", cause, "Leave them at their defaults.")


def default_rounds(terms: int) -> tuple[Settings, Settings]:
    """For terms that drift, and then for those that still do. A short list can afford more."""
    first = Settings(18, 2, _GENTLE_RATE) if terms <= _FEW_TERMS else Settings(12, 1, _GENTLE_RATE)
    return first, Settings(33, 2)


@dataclass(frozen=True)
class Training:
    """The record of a run, as the manifest keeps it."""

    method: str  # rows, lora or prefix
    settings: Settings
    passages: int
    device: str
    seconds: float
    losses: tuple[float, ...]
    control_losses: tuple[float, ...]  # empty when only distilling, which leaves the original as it is
    unseen: tuple[str, ...] = ()  # terms that the corpus lacks
    is_split: bool = True  # False when it used a corpus that was too small to keep lines out

    def followed_by(self, later: "Training") -> "Training":
        """Terms are trained a few at a time. The losses become the mean of those runs, step by step."""
        passages, share = self.passages + later.passages, later.passages / (self.passages + later.passages)
        shared = [(1 - share) * a + share * b for a, b in zip(self.losses, later.losses, strict=False)]
        losses = (*shared, *max(self.losses, later.losses, key=len)[len(shared) :])
        return replace(
            later,
            passages=passages,
            seconds=round(self.seconds + later.seconds, 1),
            losses=tuple(round(loss, 4) for loss in losses),
            unseen=self.unseen + later.unseen,
            is_split=self.is_split and later.is_split,
        )

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Training":
        lists = {key: tuple(value[key]) for key in ("losses", "control_losses", "unseen")}
        return cls(**{**value, **lists, "settings": Settings(**value["settings"])})


def training_bytes(checkpoint: Checkpoint) -> int:
    """The memory that training needs beside the network: a step's activations and logits."""
    config, (rows, width) = checkpoint.text_config, checkpoint.embedding.shape
    layers = config.get("num_hidden_layers") or config.get("n_layer") or config.get("num_layers") or 32
    return 4 * _TOKENS_IN_FLIGHT * (24 * layers * width + 8 * rows)


def check_memory(checkpoint: Checkpoint, extra_bytes: int = 0) -> None:
    from tokenloupe.inference import network

    needed, free = training_bytes(checkpoint) + extra_bytes, network.free_memory("cpu")
    if needed > free:
        cause = f"Training it needs about {wording.size(needed)} of memory, and {wording.size(free)} is free."
        fix = "Close other programs, or export with the training script and run that on a larger machine."
        raise InputError(checkpoint.name, cause, fix)
