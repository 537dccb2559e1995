"""Repeating a model's expansions on a newer checkpoint of the same base."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from tokenloupe.core.errors import InputError, blame
from tokenloupe.expansion import hashes
from tokenloupe.expansion.export import export_plan
from tokenloupe.expansion.manifest import MANIFEST_NAME, Batch, batches_of, read_manifest
from tokenloupe.expansion.plan import open_model
from tokenloupe.expansion.proof.build import SCRIPT_NAME, prepare
from tokenloupe.expansion.proof.refinement import Training
from tokenloupe.expansion.verify import Verification, verify
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.writer import atomic_folder, check_output, model_folder


@dataclass(frozen=True)
class Replayed:
    out: str
    batches: int
    rows_added: int
    notes: tuple[str, ...]
    verification: Verification


def replay(manifest: str, model: str, out: Path, data: DataSource | None = None) -> Replayed:
    """`manifest` is the file or an expanded model. With `data`, rows that were trained are trained again."""
    is_file = manifest.endswith(".json") and Path(manifest).is_file()
    if not (batches := read_manifest(Path(manifest)) if is_file else batches_of(manifest)):
        raise InputError(manifest, f"It has no {MANIFEST_NAME}.", "Choose a model that tokenloupe expanded.")
    tokenizer = open_model(model)[1]
    vocabulary = hashes.vocabulary_hash(tokenizer, tokenizer.size)
    first = next((n for n, batch in enumerate(batches) if batch.source.vocabulary == vocabulary), None)
    if first is None:
        cause = "Its vocabulary is not the one that the manifest started from, so the new IDs would differ."
        raise InputError(model, cause, f"Choose a checkpoint with the tokenizer of {batches[0].source.name}.")
    real, notes = check_output(out, model_folder(model)), list[str]()
    with atomic_folder(out) as draft:
        steps = draft / ".steps"
        for number, batch in enumerate(batches[first:], first + 1):
            step = steps / f"after-batch-{number}"
            notes += _replay_batch(manifest, batch, number, model, step, data)
            model = str(step)
        for entry in list(Path(model).iterdir()):
            entry.rename(draft / entry.name)
        shutil.rmtree(steps)
    rows = sum(len(batch.tokens) for batch in batches[first:])
    return Replayed(str(real), len(batches) - first, rows, tuple(notes), verify(str(real)))


def _replay_batch(
    manifest: str, batch: Batch, number: int, model: str, out: Path, data: DataSource | None
) -> list[str]:
    with blame(manifest, "Its manifest was edited", "Restore the file."):
        training = Training.from_json(batch.extras["training"]) if "training" in batch.extras else None
        donor = batch.extras["donor"]["source"] if "donor" in batch.extras else None
    recipe = replace(batch.recipe(model), data=data)
    made = prepare(
        recipe, donor, training.settings if training and data else None, SCRIPT_NAME in batch.files
    )
    _, _, written = export_plan(
        recipe,
        out,
        decisions=batch.decisions,
        rows=made.rows,
        extras=made.extras,
        attachments=made.attachments,
    )
    if [(t.id, t.piece) for t in written.tokens] != [(t.id, t.piece) for t in batch.tokens]:
        cause = f"The terms of batch {number} do not give its tokens: the manifest was edited."
        raise InputError(manifest, cause, "Restore the file. Nothing was written.")
    if training and not data:
        return [f"The rows of batch {number} were trained, but are not here. Give a corpus to train them."]
    return []
