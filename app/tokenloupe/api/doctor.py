"""Finding out why a fine-tune is broken, and writing a repaired copy."""

import os
from pathlib import Path
from typing import Any, TypedDict, Unpack

from tokenloupe.checks import changes, trainer_view
from tokenloupe.checks import diagnose as diagnosis
from tokenloupe.checks import repair as mending
from tokenloupe.checks.changes import TrainingChanges
from tokenloupe.checks.draft import Change
from tokenloupe.checks.findings import Diagnosis, DoctorRequest, Finding
from tokenloupe.checks.repair import Repair, RepairPlan
from tokenloupe.checks.seen import SeenSample
from tokenloupe.checks.trainer_view import TrainedSamples
from tokenloupe.conversation.settings import Loss, Trainer
from tokenloupe.core.downloads import same_commits
from tokenloupe.expansion.recipe import DEFAULT_METHOD
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source

__all__ = [
    "Change",
    "Diagnosis",
    "Finding",
    "Repair",
    "SeenSample",
    "TrainedSamples",
    "TrainingChanges",
    "diagnose",
    "plan_repair",
    "preview_repair",
    "repair",
    "training_changes",
    "training_sample",
    "training_samples",
]


class DoctorOptions(TypedDict, total=False):
    base: Source | None  # the model that the fine-tune started from
    tokenizer: Source | None  # the one used for serving
    data: Source | None
    field: str | None
    all_rows: bool  # rather than a sample of large data
    # These four come from the run's own files unless they are given, and else from TRL's defaults.
    trainer: Trainer | None
    loss: Loss | None
    max_length: int | None
    settings: Source | None  # a training_args.bin, or the trainer's YAML file
    served: Source | None  # a GGUF file, a Modelfile, an Ollama model or a template
    server: str | None  # the address of your own Ollama, llama-server or vLLM
    chat_template: str | None  # for `repair` to save
    run: bool  # run the model, and check what it does


@same_commits()
def diagnose(model: Source, *, quick: bool = False, **options: Unpack[DoctorOptions]) -> Diagnosis:
    """Run every check on a checkpoint or an adapter. `has_errors` on the result can gate a training job.

    `quick` leaves out the slow cross-check with transformers.
    """
    return diagnosis.diagnose(_request(model, **options), not quick)


@same_commits()
def preview_repair(model: Source, **options: Unpack[DoctorOptions]) -> RepairPlan:
    """What `repair` would change, and which files it would leave out, without writing anything."""
    return mending.plan_repair(_request(model, **options))


def plan_repair(model: Source, **options: Unpack[DoctorOptions]) -> tuple[Change, ...]:
    """The changes of `preview_repair`, with the same options."""
    return preview_repair(model, **options).changes


@same_commits()
def repair(
    model: Source,
    out: Source,
    *,
    quick: bool = False,
    init: str = DEFAULT_METHOD,
    **options: Unpack[DoctorOptions],
) -> Repair:
    """Write a copy to the new folder `out` with every fix that the files determine, and check it again.

    `init` is the initialiser, as for `expand`, of rows that are missing or untrained.
    """
    return mending.repair(_request(model, **options), Path(out), not quick, init)


@same_commits()
def training_sample(model: Source, data: Source, place: int = 0, **options: Any) -> SeenSample:
    """One sample's tokens, their roles, and which carry loss. The options are those of `diagnose`."""
    return trainer_view.seen_sample(_request(model, data=data, **options), place)


@same_commits()
def training_samples(model: Source, data: Source, **options: Any) -> TrainedSamples:
    """The IDs and labels of every sample, as the trainer's collator gives them. Options as `diagnose`."""
    return trainer_view.trained_samples(_request(model, data=data, **options))


@same_commits()
def training_changes(model: Source, *, before: Source | None = None) -> TrainingChanges:
    """The loss, and how far each layer and row moved since `before`: by default the base or first step."""
    return changes.training_changes(os.fspath(model), before=_text(before))


def _text(source: Source | None) -> str | None:
    return None if source is None else os.fspath(source)


def _request(
    model: Source, *, data: Source | None = None, field: str | None = None, **options: Any
) -> DoctorRequest:
    sources: dict[str, Any] = {
        name: _text(options.get(name)) for name in ("base", "tokenizer", "settings", "served")
    }
    rows = None if data is None else DataSource.of(data, field)
    return DoctorRequest(os.fspath(model), data=rows, **(options | sources))
