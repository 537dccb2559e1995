"""Writing the expanded model, with its manifest."""

import hashlib
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any

from tokenloupe import __version__
from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.expansion import contents, hashes
from tokenloupe.expansion.manifest import (
    MANIFEST_NAME,
    Batch,
    Decision,
    FormRecord,
    GrownTensor,
    SourceRecord,
    TokenRecord,
    batches_of,
    manifest_text,
)
from tokenloupe.expansion.plan import Plan, vocabulary_tensors
from tokenloupe.expansion.recipe import Skipped
from tokenloupe.expansion.rows import Rows
from tokenloupe.expansion.undo import undo_name
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate
from tokenloupe.formats.writer import (
    TensorEdit,
    local_checkpoint,
    plan_checkpoint,
    write_checkpoint,
)


@dataclass(frozen=True)
class Outline:
    """What an export will write."""

    growth: contents.Growth
    files: tuple[tuple[str, int, str], ...]  # name, bytes, and "changed", "new" or "copied"
    left_out: tuple[str, ...]
    notes: tuple[str, ...]


def outline(plan: Plan, attachments: Mapping[str, bytes]) -> Outline:
    recipe = plan.recipe
    files = {**contents.small_files(plan), **attachments}
    undo = {undo_name(len(batches_of(recipe.model)) + 1): contents.make_undo(plan, files).to_bytes()}
    edits = dict.fromkeys(vocabulary_tensors(plan.checkpoint), TensorEdit(plan.rows_after))
    copy = plan_checkpoint(recipe.model, edits=edits, files={**files, **undo, MANIFEST_NAME: ""})

    def status(name: str) -> str:
        if not (copy.folder / name).exists():
            return "new"
        return "copied" if copy.is_copied(name) else "changed"

    listed = tuple((name, size, status(name)) for name, size in sorted(copy.sizes.items()))
    return Outline(contents.growth(plan), listed, copy.left_out, plan.edit.notes)


def write_expansion(
    plan: Plan,
    rows: Rows,
    out: Path,
    decisions: Mapping[str, Decision] | None = None,
    extras: Mapping[str, Any] | None = None,
    attachments: Mapping[str, bytes] | None = None,
) -> Batch:
    """`decisions` and `extras` go into the manifest. `attachments` are further small files, by name."""
    model, edit = plan.recipe.model, plan.edit
    earlier, location = batches_of(model), locate(model)
    files = contents.small_files(plan)
    undo, undo_file = contents.make_undo(plan, {**files, **(attachments or {})}), undo_name(len(earlier) + 1)
    written = {name: text.encode() for name, text in files.items() if text is not None}
    written |= {**(attachments or {}), undo_file: undo.to_bytes()}
    batch = Batch(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        tokenloupe=__version__,
        source=SourceRecord(
            model, location.revision, _sha256(undo.files), hashes.vocabulary_hash(edit.base, edit.base.size)
        ),
        method=plan.recipe.method,
        seed=plan.recipe.seed,
        whole_words=plan.recipe.whole_words,
        data=Path(plan.recipe.data.path).name if plan.recipe.data else None,
        terms=tuple(
            replace(t, text=_storable(t.text), meaning=_storable(t.meaning)) for t in plan.recipe.terms
        ),
        skipped=tuple(Skipped(_storable(item.term), item.reason) for item in edit.skipped),
        tokens=tuple(
            TokenRecord(t.id, t.piece, t.role, t.term, t.old_ids, method, edit.base.piece(t.id))
            for t, method in zip(edit.tokens, rows.methods, strict=True)
        ),
        forms=tuple(
            FormRecord(f.text, f.place, i) for found in edit.forms.values() for f, i in found.items()
        ),
        tokens_before=edit.base.size,
        rows_before=plan.rows_before,
        rows_after=plan.rows_after,
        padding_overwritten=tuple(plan.padding_ids),
        grown_tensors={},
        other_tensors={},
        files=_sha256(written),
        undo=undo_file,
        decisions=dict(decisions or {}),
        extras=dict(extras or {}),
        pad_to=plan.recipe.pad_to,
        runs_network=plan.recipe.runs_network,
    )

    def add_manifest(draft: Path) -> None:
        nonlocal batch
        old_rows, others = _await(hashing)
        result, new = load_checkpoint(draft), batch.new_rows(plan.rows_after)
        grown = {
            name: GrownTensor(old, hashes.tensor_hash(result.tensors[name], new, plan.rows_after))
            for name, old in old_rows.items()
        }
        batch = replace(batch, grown_tensors=grown, other_tensors=others)
        (draft / MANIFEST_NAME).write_bytes(manifest_text([*earlier, batch]).encode())

    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        # Beside the copy, so that a model larger than memory is read from disk about once.
        hashing = pool.submit(_hash_source, local_checkpoint(model), batch.old_rows, stop)
        try:
            changed = {**files, **written, MANIFEST_NAME: None}
            edits = contents.tensor_edits(plan, rows)
            write_checkpoint(model, out, edits=edits, files=changed, finish=add_manifest)
        finally:
            stop.set()
    return batch


def _hash_source(source: Checkpoint, rows: list[range], stop: Event) -> tuple[dict[str, str], dict[str, str]]:
    grown, length = vocabulary_tensors(source), len(source.embedding)
    old_rows = {name: hashes.tensor_hash(source.tensors[name], rows, length, stop) for name in grown}
    return old_rows, hashes.tensor_hashes(
        source, (name for name in source.tensors if name not in grown), stop
    )


def _await(work: Future[Any]) -> Any:
    while not wait([work], timeout=0.1).done:
        progress.report("Hashing the weights")
    return work.result()


def _sha256(files: Mapping[str, bytes | None]) -> dict[str, str]:
    return {
        name: hashlib.sha256(content).hexdigest() for name, content in files.items() if content is not None
    }


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
