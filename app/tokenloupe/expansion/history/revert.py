"""Undoing the last batch, from what the model carries. Rows that it dropped come from the original."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tokenloupe.behaviour.base import find_base
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import count
from tokenloupe.expansion import hashes
from tokenloupe.expansion.history.batches import checked_batches, other_hashes
from tokenloupe.expansion.manifest import MANIFEST_NAME, Batch, manifest_text
from tokenloupe.expansion.plan import open_model
from tokenloupe.expansion.undo import Undo, read_undo
from tokenloupe.expansion.verify import changed_files, changed_old_rows
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint
from tokenloupe.formats.loading import load_checkpoint, load_tokenizer
from tokenloupe.formats.writer import (
    TensorEdit,
    check_output,
    local_checkpoint,
    model_folder,
)
from tokenloupe.formats.writer.belongings import left_out_sentence
from tokenloupe.formats.writer.tokenizer import tokenizer_names
from tokenloupe.saving.resize import TokenTable, layout_of, token_tables
from tokenloupe.saving.write import write_model


class OriginalNeeded(InputError):
    pass


@dataclass(frozen=True)
class Reverted:
    out: str
    tokens_removed: int
    batches_left: int
    identical: bool  # vocabulary and tensors are, by their hashes, as they were before the batch
    not_restored: tuple[str, ...]  # tensors that were changed since, and keep their present values
    notes: tuple[str, ...]
    tokens_restored: int = 0

    @property
    def summary(self) -> str:
        changes = (("removed", self.tokens_removed), ("restored", self.tokens_restored))
        return " and ".join(f"{verb} {count(number, 'token')}" for verb, number in changes if number)


def revert(model: str, out: Path, original: str | None = None) -> Reverted:
    """`original` is where the model that was pruned or given another tokenizer lies now, if it has moved."""
    if isinstance(adapter := load_checkpoint(model), AdapterCheckpoint):
        raise InputError(model, "It is an adapter.", f"Revert its base, {adapter.base.name}.")
    folder = model_folder(model)
    if not (batches := checked_batches(model)):
        fix = "Choose a model that tokenloupe expanded, or copy its manifest and tokenloupe folder beside it."
        raise InputError(model, f"It has no {MANIFEST_NAME}, so there is nothing to revert.", fix)
    check_output(out, folder)
    batch, tokenizer, checkpoint = batches[-1], open_model(model)[1], local_checkpoint(model)
    if (tokenizer.size, len(checkpoint.embedding)) != (batch.tokens_after, batch.rows_after):
        cause = "Its vocabulary was resized by another tool after its last batch."
        raise InputError(model, cause, "Revert the copy that tokenloupe wrote.")
    edited = changed_files(model, batch)
    undo = _checked_undo(folder / batch.undo, batch, batch.undo in edited)
    source = _original(model, batch, original) if batch.renumbering else None
    if source:
        check_output(out, model_folder(source.name))
    edits = {table.name: _restored(table, batch, undo, source) for table in token_tables(checkpoint)}
    found = other_hashes(checkpoint, [batch])
    changed = changed_old_rows(checkpoint, batch)
    changed += [name for name, digest in batch.other_tensors.items() if found.get(name) != digest]
    # Whatever was written for this batch goes, and so does any vocabulary file that a trainer added since.
    present = tokenizer_names(entry.name for entry in folder.iterdir())
    files: dict[str, str | bytes | None] = dict.fromkeys([*present, *batch.files])
    files |= {**undo.files, MANIFEST_NAME: manifest_text(batches[:-1]) if batches[:-1] else None}

    def check(draft: Path) -> None:
        restored, written = load_tokenizer(draft), load_checkpoint(draft)
        is_sized = written.text_config.get("vocab_size", batch.rows_before) == batch.rows_before
        if (
            not (is_sized or layout_of(written))
            or hashes.vocabulary_hash(restored, restored.size) != batch.source.vocabulary
        ):
            cause = "It does not lead back to the model as it was: it has been edited."
            raise InputError(folder / MANIFEST_NAME, cause, "Restore the file. Nothing was written.")

    left_out = [each for each in write_model(model, out, edits, files, check) if each.name not in files]
    notes = [left_out_sentence(left_out)] if left_out else []
    if changed:
        notes.append(
            f"The weights were trained or converted since, so {count(len(changed), 'tensor')} cannot "
            "be restored: they keep their present values. What the new rows learnt is dropped with them."
        )
    if replaced := [name for name in edited if name in undo.files]:
        notes.append(f"Later edits to {', '.join(replaced)} are not carried over.")
    where = str(out.expanduser().resolve())
    restored = batch.tokens_before - len(set(batch.renumbering.origins) - {-1}) if batch.renumbering else 0
    return Reverted(
        where, len(batch.new_ids), len(batches) - 1, not changed, tuple(changed), tuple(notes), restored
    )


def _original(model: str, batch: Batch, given: str | None) -> Checkpoint:
    """The checkpoint that the batch was made from, checked by its hashes."""
    need = f"The rows that were dropped are only in the original, {batch.source.name}"
    fix = "Give that model (--original). Nothing was written."
    try:
        if not (source := given or find_base(model)):
            raise InputError(model, "It was not found.", fix)
        checkpoint = local_checkpoint(source)
    except InputError as error:
        raise OriginalNeeded(model, f"{need}. {error.cause}", fix) from None
    found = hashes.tensor_hashes(checkpoint, batch.grown_tensors.keys() & checkpoint.tensors.keys())
    if found != {name: grown.source for name, grown in batch.grown_tensors.items()}:
        raise OriginalNeeded(model, f"{need}, and {source} has other rows than that had.", fix)
    return checkpoint


def _checked_undo(path: Path, batch: Batch, is_edited: bool) -> Undo:
    if is_edited or not path.is_file():
        cause = "It is missing or does not match its hash, and it holds what the batch replaced."
        raise InputError(path, cause, "Restore it from the folder that tokenloupe wrote.")
    undo = read_undo(path)
    kept = {
        name: hashlib.sha256(content).hexdigest()
        for name, content in undo.files.items()
        if content is not None
    }
    if kept != dict(batch.source.files) or any(
        len(r) > len(batch.overwritten) for r in undo.padding.values()
    ):
        raise InputError(
            path, "It does not agree with the manifest, which was edited.", "Restore the manifest."
        )
    return undo


def _restored(table: TokenTable, batch: Batch, undo: Undo, source: Checkpoint | None) -> TensorEdit:
    # Saving through transformers may add or drop a prefix of the tensor's name.
    alike = (key for key in batch.grown_tensors if table.name.endswith(key) or key.endswith(table.name))
    name = table.name if table.name in batch.grown_tensors else next(alike, "")
    rows = batch.grown_tensors[name].rows_before if name else batch.rows_before
    if source:
        origins, order = batch.origins(rows), np.full(rows, -1)
        kept = np.flatnonzero(origins >= 0)
        order[origins[kept]] = kept
        # A trainer may have stored a tied head that the original leaves out.
        stored = replace(table, name=name or source.roles.embeddings[0], rows=rows).stored(source)
        return TensorEdit(rows, {i: stored[i] for i in np.flatnonzero(order < 0).tolist()}, table.axis, order)
    overwritten = (i for i in batch.overwritten if i < rows)
    return TensorEdit(rows, dict(zip(overwritten, undo.padding.get(name, ()), strict=False)), table.axis)
