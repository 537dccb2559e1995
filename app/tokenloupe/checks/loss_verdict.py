"""A run's loss curves in a sentence or two."""

import math
from collections.abc import Sequence

from tokenloupe.formats.checkpoints.losses import TRAINING, LossCurve

_RISE = 1.05  # an evaluation loss this far above its lowest has turned


def loss_verdict(curves: Sequence[LossCurve]) -> str:
    return " ".join(map(_sentence, curves[:2]))


def _sentence(curve: LossCurve) -> str:
    subject, steps, losses = f"The {curve.name} loss", curve.steps, curve.losses
    broken = [step for step, loss in zip(steps, losses, strict=True) if math.isnan(loss)]
    if broken:
        if broken == list(steps[-len(broken) :]):
            return f"{subject} is not a number from step {broken[0]:,} on."
        return (
            f"{subject} is not a number at {len(broken):,} of {len(steps):,} logged "
            f"steps, first at {broken[0]:,}."
        )
    if not any(losses):
        return f"{subject} is 0 at every step, as when no label carries loss."
    if len(steps) == 1:
        return f"{subject} was {losses[0]:.3g} at step {steps[0]:,}."
    lowest = losses.index(min(losses))
    if curve.name != TRAINING and lowest and losses[-1] > _RISE * losses[lowest]:
        return (
            f"{subject} was lowest at step {steps[lowest]:,} ({losses[lowest]:.3g}), "
            f"then rose to {losses[-1]:.3g}."
        )
    return f"{subject} went from {losses[0]:.3g} to {losses[-1]:.3g} by step {steps[-1]:,}."
