"""The optimiser's loop, shared by all training. Importing this does not import torch."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import duration

_TOKENS_PER_STEP = 192
_LEAST_STEPS = 30  # a handful of terms would otherwise get a handful of steps
_WARM_UP = 3
_DIVERGED = 5.0  # times the loss at the start
_RECENT = 5


@dataclass(frozen=True)
class Curve:
    """Published after each step."""

    stage: str
    losses: tuple[float, ...]
    steps: int
    seconds_left: float  # of this stage and those that follow it


def schedule(lengths: Sequence[int], epochs: int, seed: int) -> list[list[int]]:
    """The passages of each step. Those of like length go together, so that little is padding."""
    draw, steps, passes = np.random.default_rng(seed), list[list[int]](), 0
    while passes < epochs or len(steps) < min(_LEAST_STEPS, 5 * epochs * len(lengths), 15 * epochs):
        groups: list[list[int]] = [[]]
        for index in np.argsort(np.array(lengths) * draw.uniform(0.9, 1.1, len(lengths))).tolist():
            if groups[-1] and (len(groups[-1]) + 1) * lengths[index] > _TOKENS_PER_STEP:
                groups.append([])
            groups[-1].append(index)
        steps += [groups[index] for index in draw.permutation(len(groups))]
        passes += 1
    return steps


def optimise(
    groups: Sequence[dict[str, Any]],
    steps: Sequence[list[int]],
    loss_of: Callable[[list[int]], Any],
    stage: str,
    steps_after: int = 0,
) -> tuple[float, ...]:
    """Adam on the parameter groups, with a rate that falls to zero. Gives each step's loss."""
    import torch

    optimiser = torch.optim.Adam(groups, betas=(0.8, 0.99))
    rates = [group["lr"] for group in optimiser.param_groups]
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    losses, started, left = list[float](), time.monotonic(), ""
    for done, chosen in enumerate(steps):
        progress.report(stage + left, done, len(steps))
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * min((done + 1) / _WARM_UP, 1 - done / len(steps))
        try:
            loss = loss_of(chosen)
            loss.backward()
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "memory" not in str(error).lower():
                raise
            fix = "Close other programs, or export with the training script and run that on a larger machine."
            raise InputError("Training", "It ran out of memory. Nothing was written.", fix) from None
        losses.append(loss.item())
        _check(losses, torch.nn.utils.clip_grad_norm_(parameters, math.inf).item())
        optimiser.step()
        optimiser.zero_grad()
        seconds = (time.monotonic() - started) / len(losses) * (len(steps) - len(losses) + steps_after)
        left = f" ({duration(seconds)} left)"
        progress.publish(Curve(stage, tuple(losses), len(steps), seconds))
    return tuple(losses)


def _check(losses: Sequence[float], gradient: float) -> None:
    recent = float(np.median(losses[-_RECENT:]))
    if not (math.isfinite(losses[-1]) and math.isfinite(gradient)):
        cause = f"The loss stopped being a number at step {len(losses)}."
    elif len(losses) > _RECENT and recent > _DIVERGED * max(losses[0], 1.0):
        cause = f"The loss diverged: it rose from {losses[0]:.3g} to {recent:.3g} by step {len(losses)}."
    else:
        return
    fix = "Lower the learning rate, or start from another initialiser."
    raise InputError("Training", f"{cause} Nothing was written.", fix)
