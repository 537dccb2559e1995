"""Repeating a model's expansions on a newer checkpoint of the same base."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.expansion import hashes
from tokenloupe.expansion.edit import Edit
from tokenloupe.expansion.manifest import MANIFEST_NAME, Batch, batches_of, read_manifest
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.plan import open_model
from tokenloupe.expansion.recipe import Transplant
from tokenloupe.expansion.verify import Verification, verify
from tokenloupe.expansion.workflow import SCRIPT_NAME, plan_for, write_planned
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.origins import origin_of
from tokenloupe.formats.writer import atomic_folder, check_output, model_folder


@dataclass(frozen=True)
class Replayed:
    out: str
    batches: int
    rows_added: int
    notes: tuple[str, ...]
    verification: Verification


def replay(manifest: str, model: str, out: Path, data: DataSource | None = None) -> Replayed:
    """`manifest` is the file or an expanded model. Rows are made anew, and distilled on any `data`."""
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
    rows = sum(len(batch.new_ids) for batch in batches[first:])
    return Replayed(str(real), len(batches) - first, rows, tuple(notes), verify(str(real)))


def _gives_same_tokens(edit: Edit, batch: Batch) -> bool:
    if batch.renumbering:
        return hashes.vocabulary_hash(edit.tokenizer, edit.tokenizer.size) == batch.renumbering.vocabulary
    return [(t.id, t.piece) for t in edit.tokens] == [(t.id, t.piece) for t in batch.tokens]


def _replay_batch(
    manifest: str, batch: Batch, number: int, model: str, out: Path, data: DataSource | None
) -> list[str]:
    training = batch.extras.get("training")
    named = batch.extras["donor"].source if "donor" in batch.extras else ""
    if (donor := origin_of(named)) is None:
        cause = f"Batch {number} took rows from {named}, a folder on another machine."
        raise InputError(manifest, cause, "Expand the new checkpoint with its terms, and give that donor.")
    recipe = replace(batch.recipe(model), data=data)
    if isinstance(transplant := recipe.reshape, Transplant):
        if (tokenizer := origin_of(transplant.tokenizer)) is None:
            cause = (
                f"Batch {number} took the tokenizer of {transplant.tokenizer}, a folder on another machine."
            )
            raise InputError(manifest, cause, "Transplant that tokenizer into the new checkpoint.")
        recipe = replace(recipe, reshape=replace(transplant, tokenizer=tokenizer))
    order = Order(recipe, donor=donor, with_script=SCRIPT_NAME in batch.files, decisions=batch.decisions)
    if asked := batch.extras.get("meaning"):
        order = replace(order, distils=asked.distils, refine=asked.refine, budget=asked.budget)
    else:  # version 1 trained only on a corpus
        order = replace(order, distils=False, refine=training.settings if training and data else None)
    # Before version 3, any tokenizer with `ignore_merges` looked words up whole, though not asked to.
    for whole_words in dict.fromkeys((batch.whole_words, True)):
        order = replace(order, recipe=replace(order.recipe, whole_words=whole_words))
        plan = plan_for(order, out)
        if _gives_same_tokens(plan.edit, batch):
            break
    else:
        cause = f"The terms of batch {number} do not give its tokens: the manifest was edited."
        raise InputError(manifest, cause, "Restore the file. Nothing was written.")
    verdict = write_planned(plan, order, out).verdict
    notes = [] if verdict.tone == "good" else [f"Batch {number}: {verdict.sentence}"]
    if training and batch.data and not data:
        return [
            f"The rows of batch {number} were trained on {batch.data}. Give a corpus to repeat that.",
            *notes,
        ]
    return notes
