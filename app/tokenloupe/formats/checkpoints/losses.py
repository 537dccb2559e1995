"""The losses that the Trainer logged in trainer_state.json."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenloupe.core import notes, wording
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.trainer import resolve_step, saved_steps
from tokenloupe.formats.location import Location
from tokenloupe.formats.text import read_json

TRAINING = "training"
_STATE = "trainer_state.json"
_NAMED_EVALUATION = re.compile(r"eval_(.+)_loss")  # with several evaluation sets


@dataclass(frozen=True)
class LossCurve:
    name: str  # "training", "evaluation", or "evaluation (NAME)"
    steps: tuple[int, ...]
    losses: tuple[float, ...]  # NaN where the loss was not a finite number


def read_losses(location: Location) -> tuple[LossCurve, ...]:
    """The training curve first. A file that is damaged or has no losses gives none, and a note."""
    if not (path := _state_file(location)):
        return ()
    try:
        state = read_json(path)
    except InputError as error:
        notes.note(f"{_STATE}: There is no loss curve. {error.cause}")
        return ()
    history = state.get("log_history") if isinstance(state, dict) else None
    points: defaultdict[str, dict[int, float]] = defaultdict(dict, {TRAINING: {}})
    unread = 0
    for entry in history if isinstance(history, list) else ():
        if not isinstance(entry, dict) or type(step := entry.get("step")) is not int or not 0 <= step < 2**53:
            unread += 1
            continue
        for name, loss in _losses_in(entry).items():
            points[name][step] = loss
    curves = tuple(
        LossCurve(name, tuple(sorted(found)), tuple(found[step] for step in sorted(found)))
        for name, found in points.items()
        if found
    )
    if unread:
        notes.note(f"{_STATE}: Left out for having no step: {wording.count(unread, 'entry', 'entries')}.")
    if not points[TRAINING]:
        notes.note(f"{_STATE}: It logs no training loss. A run logs one every logging_steps steps.")
    return curves


def _state_file(location: Location) -> Path | None:
    """A final model is saved without the file, and the newest step then has the longest log."""
    others = () if location.options.get("step", "").isdecimal() else saved_steps(location).values()
    return next(filter(None, (place.fetch(_STATE) for place in (resolve_step(location), *others))), None)


def _losses_in(entry: dict[str, Any]) -> dict[str, float]:
    found = {}
    if "loss" in entry:
        loss = _number(entry["loss"])
        # The Trainer leaves NaN out of its mean, so a run that has diverged logs a loss of 0.
        is_hidden = (
            loss == 0 and entry.get("grad_norm") is not None and math.isnan(_number(entry["grad_norm"]))
        )
        found[TRAINING] = math.nan if is_hidden else loss
    if "eval_loss" in entry:
        return found | {"evaluation": _number(entry["eval_loss"])}
    named = filter(None, map(_NAMED_EVALUATION.fullmatch, entry))
    return found | {f"evaluation ({key[1]})": _number(entry[key[0]]) for key in named}


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if abs(number := float(value)) < 1e38:
            return number
    return math.nan
