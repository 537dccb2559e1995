"""Finding out why a fine-tune is broken, and writing a repaired copy."""

import os
from pathlib import Path
from typing import Any

from tokenloupe.checks import changes, trainer_view
from tokenloupe.checks import diagnose as diagnosis
from tokenloupe.checks import repair as mending
from tokenloupe.checks.changes import TrainingChanges
from tokenloupe.checks.draft import Change
from tokenloupe.checks.findings import Diagnosis, DoctorRequest, Finding
from tokenloupe.checks.repair import Repair, RepairPlan
from tokenloupe.checks.trainer_view import SeenSample
from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.recipe import DEFAULT_METHOD
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source

__all__ = [
    "Change",
    "Diagnosis",
    "Finding",
    "Repair",
    "SeenSample",
    "TrainingChanges",
    "diagnose",
    "plan_repair",
    "preview_repair",
    "repair",
    "training_changes",
    "training_sample",
]


@same_commits()
def diagnose(
    model: Source,
    *,
    base: Source | None = None,
    tokenizer: Source | None = None,
    data: Source | None = None,
    field: str | None = None,
    max_length: int | None = None,
    all_rows: bool = False,
    quick: bool = False,
) -> Diagnosis:
    """Run every check on a checkpoint or an adapter. `has_errors` on the result can gate a training job.

    `tokenizer` is the one used for serving, and `data` the training data: a sample of it is checked if it is
    large, unless `all_rows`. `quick` leaves out the slow cross-check with transformers.
    """
    return diagnosis.diagnose(_request(model, base, tokenizer, data, field, max_length, all_rows), not quick)


@same_commits()
def preview_repair(
    model: Source,
    *,
    base: Source | None = None,
    tokenizer: Source | None = None,
    data: Source | None = None,
    field: str | None = None,
    max_length: int | None = None,
    all_rows: bool = False,
) -> RepairPlan:
    """What `repair` would change, and which files it would leave out, without writing anything."""
    return mending.plan_repair(_request(model, base, tokenizer, data, field, max_length, all_rows))


def plan_repair(model: Source, **options: Any) -> tuple[Change, ...]:
    """The changes of `preview_repair`, with the same options."""
    return preview_repair(model, **options).changes


@same_commits()
def repair(
    model: Source,
    out: Source,
    *,
    base: Source | None = None,
    tokenizer: Source | None = None,
    data: Source | None = None,
    field: str | None = None,
    max_length: int | None = None,
    all_rows: bool = False,
    quick: bool = False,
    init: str = DEFAULT_METHOD,
) -> Repair:
    """Write a copy to the new folder `out` with every fix that the files determine, and check it again.

    `init` is the initialiser, as for `expand`, of rows that are missing or untrained.
    """
    request = _request(model, base, tokenizer, data, field, max_length, all_rows)
    return mending.repair(request, Path(out), not quick, init)


@same_commits()
def training_sample(
    model: Source, data: Source, place: int = 0, *, field: str | None = None, max_length: int | None = None
) -> SeenSample:
    """One sample of the data as the trainer sees it: its tokens, their roles, and which carry loss."""
    return trainer_view.seen_sample(_request(model, None, None, data, field, max_length, False), place)


@same_commits()
def training_changes(model: Source, *, before: Source | None = None) -> TrainingChanges:
    """How far each row moved since `before`: by default an adapter's base, or the first step of a run."""
    return changes.training_changes(os.fspath(model), before=_text(before))


def _text(source: Source | None) -> str | None:
    return None if source is None else os.fspath(source)


def _request(
    model: Source,
    base: Source | None,
    tokenizer: Source | None,
    data: Source | None,
    field: str | None,
    max_length: int | None,
    all_rows: bool,
) -> DoctorRequest:
    if max_length is not None and max_length < 1:
        raise InputError("max_length", f"It is {max_length}.", "Give a number of tokens above 0.")
    rows = None if data is None else DataSource.of(data, field)
    return DoctorRequest(os.fspath(model), _text(base), _text(tokenizer), rows, max_length, all_rows)
