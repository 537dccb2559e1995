"""Checking an expanded model from its files and manifest alone, without the original or the network."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion import hashes
from tokenloupe.expansion.edit import broken_guarantees
from tokenloupe.expansion.manifest import MANIFEST_NAME, Batch, batches_of
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.writer import local_checkpoint, model_folder
from tokenloupe.saving.write import misfits


@dataclass(frozen=True)
class Check:
    name: str
    claim: str
    problem: str | None  # None when the claim holds


@dataclass(frozen=True)
class Verification:
    checks: tuple[Check, ...]

    @property
    def passed(self) -> bool:
        return not any(check.problem for check in self.checks)


def verify(model: str, with_transformers: bool = True) -> Verification:
    """Whether the model is what its last batch says was written."""
    if not (batches := batches_of(model)):
        raise InputError(model, f"It has no {MANIFEST_NAME}.", "Choose a model that tokenloupe expanded.")
    batch, tokenizer, checkpoint = batches[-1], load_tokenizer(model), local_checkpoint(model)
    old, terms = f"{batch.tokens_after - len(batch.new_ids):,}", f"{len(batch.forms):,}"
    claims: list[tuple[str, str, Callable[[], str | None]]] = [
        ("old-ids", f"All {old} old tokens keep their IDs", lambda: _old_ids(tokenizer, batch)),
        (
            "terms",
            f"Terms and variants ({terms}) are one token each, and decode",
            lambda: _terms(tokenizer, batch),
        ),
    ]
    if batch.renumbering:
        claim = f"All {batch.tokens_after:,} tokens have the IDs that their rows were put at"
        claims = [("ids", claim, lambda: _renumbered_ids(tokenizer, batch))]
    claims += [
        (
            "shapes",
            "Tokenizer, embedding, head and config agree",
            lambda: _shapes(checkpoint, tokenizer, batch),
        ),
        (
            "old-rows",
            f"All {old} old rows are bit-identical",
            lambda: _listing(changed_old_rows(checkpoint, batch), "Changed"),
        ),
        ("new-rows", "The new rows are finite, and as written", lambda: _new_rows(checkpoint, batch)),
        ("other-tensors", "Every other tensor is bit-identical", lambda: _other_tensors(checkpoint, batch)),
        (
            "files",
            "The tokenizer and config files match their hashes",
            lambda: _listing(changed_files(model, batch), "Changed"),
        ),
    ]
    if with_transformers:
        claims.append(("loaders", "AutoTokenizer gives the same IDs", lambda: _loaders(model, batch)))
    checks: list[Check] = []
    claims = [claim for claim in claims if claim[0] != "new-rows" or batch.new_ids]
    for name, claim, find_problem in claims:
        progress.report("Verifying", len(checks), len(claims))
        try:
            checks.append(Check(name, claim, find_problem()))
        except InputError as error:
            checks.append(Check(name, claim, error.cause))
    return Verification(tuple(checks))


def _listing(names: Iterable[str], trouble: str) -> str | None:
    names = list(names)
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return f"{trouble}: {', '.join(names[:3])}{more}." if names else None


def _old_ids(tokenizer: Tokenizer, batch: Batch) -> str | None:
    same = hashes.vocabulary_hash(tokenizer, batch.tokens_before, batch.renamed) == batch.source.vocabulary
    return None if same else "The old part of the vocabulary differs from the source's."


def _renumbered_ids(tokenizer: Tokenizer, batch: Batch) -> str | None:
    assert batch.renumbering
    same = hashes.vocabulary_hash(tokenizer, batch.tokens_after) == batch.renumbering.vocabulary
    return None if same else "The vocabulary differs from the one that was written."


def _terms(tokenizer: Tokenizer, batch: Batch) -> str | None:
    broken = broken_guarantees(tokenizer, {record.form: record.id for record in batch.forms})
    return _listing((form.text for form in broken), "Not so for")


def _loaders(model: str, batch: Batch) -> str | None:
    from tokenloupe.inference.auto_tokenizer import load_auto_tokenizer

    auto = load_auto_tokenizer(model)
    if auto.size > batch.rows_after:
        return f"It has {auto.size:,} tokens, more than there are rows."
    return _renumbered_ids(auto, batch) if batch.renumbering else _terms(auto, batch)


def _shapes(checkpoint: Checkpoint, tokenizer: Tokenizer, batch: Batch) -> str | None:
    if tokenizer.size != batch.tokens_after:
        return f"The tokenizer has {tokenizer.size:,} tokens."
    wrong = [name for name in batch.grown_tensors if _length(checkpoint, batch, name) is None]
    if (found := misfits(checkpoint)) is not None:
        wrong += [name for name in batch.grown_tensors if name in found]
    elif checkpoint.text_config.get("vocab_size", batch.rows_after) != batch.rows_after:
        return f"The config's vocab_size is not {batch.rows_after:,}."
    return _listing(dict.fromkeys(wrong), "Of another size")


def _length(checkpoint: Checkpoint, batch: Batch, name: str, may_be_longer: bool = False) -> int | None:
    """The rows of a grown tensor; None if it is missing, or has not those that the batch gave it."""
    grown, tensor = batch.grown_tensors[name], checkpoint.tensors.get(name)
    length = tensor.shape[grown.axis] if tensor and 0 <= grown.axis < len(tensor.shape) else -1
    return length if length == grown.rows_after or (may_be_longer and length > grown.rows_after) else None


def changed_old_rows(checkpoint: Checkpoint, batch: Batch) -> list[str]:
    """The grown tensors whose old rows no longer match their hashes."""
    return [
        name
        for name, grown in batch.grown_tensors.items()
        if not _length(checkpoint, batch, name, may_be_longer=True)
        or hashes.tensor_hash(checkpoint.tensors[name], batch.old_rows(grown.rows_before), grown.axis)
        != grown.old_rows
    ]


def changed_new_rows(checkpoint: Checkpoint, batch: Batch) -> list[str]:
    return [
        name
        for name, grown in batch.grown_tensors.items()
        if not (length := _length(checkpoint, batch, name))
        or hashes.tensor_hash(checkpoint.tensors[name], batch.new_rows(grown.rows_before, length), grown.axis)
        != grown.new_rows
    ]


def _new_rows(checkpoint: Checkpoint, batch: Batch) -> str | None:
    if changed := changed_new_rows(checkpoint, batch):
        return _listing(changed, "Changed")
    new = batch.new_ids
    rows = {
        name: np.moveaxis(checkpoint.tensors[name].array(), grown.axis, 0)[new]
        for name, grown in batch.grown_tensors.items()
    }
    return _listing((name for name in rows if not np.isfinite(rows[name]).all()), "NaN or infinity in")


def _other_tensors(checkpoint: Checkpoint, batch: Batch) -> str | None:
    found = hashes.tensor_hashes(
        checkpoint, (name for name in batch.other_tensors if name in checkpoint.tensors)
    )
    return _listing(
        (name for name, digest in batch.other_tensors.items() if found.get(name) != digest), "Changed"
    )


def changed_files(model: str, batch: Batch, later: Sequence[Batch] = ()) -> tuple[str, ...]:
    """A file that a later batch replaced is judged by the hash that it had then."""
    folder = model_folder(model)
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}

    def digest(name: str) -> str | None:
        replaced = next((each.source.files[name] for each in later if name in each.source.files), None)
        return replaced or (hashes.file_hash(present[name]) if name in present else None)

    rewritten = {name for each in later for name in each.files if name not in each.source.files}
    return tuple(name for name, then in batch.files.items() if name not in rewritten and digest(name) != then)
