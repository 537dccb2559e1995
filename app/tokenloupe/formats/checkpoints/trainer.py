"""A Trainer's output folder: perhaps a final model, and a `checkpoint-N` folder for each saved step."""

import re

from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.checkpoints.names import has_weights
from tokenloupe.formats.location import Folder, Location, locate, with_option

_STEP_FOLDER = re.compile(r"checkpoint-(\d{1,12})", re.ASCII)
_FINAL = "final"


def resolve_step(location: Location) -> Location:
    """The step named by `#step=N`, else the final model, else the newest step; other sources as they are."""
    wanted, steps = location.options.get("step"), saved_steps(location)
    if wanted not in (None, _FINAL):
        if wanted not in steps:
            fix = "Choose a step that was saved." if steps else "Choose the Trainer's output folder."
            raise InputError(location.source, f"It has no step {wanted}.", fix, step_choices(location))
        return steps[wanted]
    if not steps or _has_weights(location):
        return location
    # The newest folder is empty for a moment while the Trainer is saving.
    return next((step for step in steps.values() if _has_weights(step)), location)


def run_folders(location: Location) -> list[Location]:
    """Where a run's own files may lie: the step's folder, then the run's."""
    places = [resolve_step(location), location]
    if isinstance(location, Folder) and _STEP_FOLDER.fullmatch(location.path.name):
        places.append(locate(location.path.parent))
    return list({place.path: place for place in places}.values())


def step_choices(location: Location) -> list[Choice]:
    """The final model and every step, newest first; none unless this is a Trainer's output folder."""
    labels = {step: f"Step {int(step):,}" for step in saved_steps(location)}
    if labels and _has_weights(location):
        labels = {_FINAL: "Final model"} | labels
    return [Choice(label, with_option(location.source, "step", step)) for step, label in labels.items()]


def step_of(resolved: Location) -> str:
    """The value of `#step=` that names a resolved location."""
    match = _STEP_FOLDER.fullmatch(resolved.path.name)
    return str(int(match[1])) if match else _FINAL


def saved_steps(location: Location) -> dict[str, Location]:
    """Each step's folder by its number, newest first."""
    if location.chosen:
        return {}
    found = {int(match[1]): match[0] for match in map(_STEP_FOLDER.fullmatch, location.folders()) if match}
    return {str(step): location.subfolder(found[step]) for step in sorted(found, reverse=True)}


def _has_weights(location: Location) -> bool:
    return has_weights(location.names())
