"""Writing the expanded model, with its manifest."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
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
from tokenloupe.expansion.extras import Extras
from tokenloupe.expansion.manifest import (
    MANIFEST_NAME,
    Batch,
    Decision,
    FormRecord,
    GrownTensor,
    Renumbering,
    SourceRecord,
    TokenRecord,
    batches_of,
    manifest_text,
)
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.recipe import Skipped, Transplant
from tokenloupe.expansion.rows import Rows
from tokenloupe.expansion.undo import undo_name
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.formats.location import locate
from tokenloupe.formats.origins import portable
from tokenloupe.formats.writer import (
    LeftOut,
    TensorEdit,
    local_checkpoint,
    model_folder,
    plan_checkpoint,
)
from tokenloupe.formats.writer.stream import Copied
from tokenloupe.saving.resize import TokenTable
from tokenloupe.saving.write import write_model


@dataclass(frozen=True)
class Outline:
    """What an export will write."""

    growth: contents.Growth
    files: tuple[tuple[str, int, str], ...]  # name, bytes, and "changed", "new" or "copied"
    left_out: tuple[LeftOut, ...]
    notes: tuple[str, ...]


def outline(plan: Plan, attachments: Mapping[str, bytes]) -> Outline:
    model, resize = plan.recipe.model, plan.resize
    files = {**contents.small_files(plan), **attachments}
    undo = contents.make_undo(plan, files)
    files |= {undo_name(len(batches_of(model)) + 1): undo.to_bytes(), MANIFEST_NAME: b""}
    edits = {t.name: TensorEdit(resize.rows[t.name], axis=t.axis) for t in resize.tables}
    copy, folder = plan_checkpoint(model, edits=edits, files=files), model_folder(model)

    def status(name: str) -> str:
        first, *rest = copy.contents[name]
        if not rest and (isinstance(first, Copied) or first == undo.files.get(name)):
            return "copied"
        return "changed" if (folder / name).exists() else "new"

    listed = tuple((name, size, status(name)) for name, size in sorted(copy.sizes.items()))
    return Outline(contents.growth(plan), listed, copy.left_out, plan.edit.notes)


def write_expansion(
    plan: Plan,
    rows: Rows,
    out: Path,
    decisions: Mapping[str, Decision] | None = None,
    extras: Extras | None = None,
    attachments: Mapping[str, bytes] | None = None,
    check: Callable[[Path], None] = lambda draft: None,
) -> tuple[Batch, tuple[LeftOut, ...]]:
    """`decisions` and `extras` go into the manifest. `attachments` are further small files, by name.

    `check` is given the complete folder before it takes its name, and may raise to leave nothing.
    """
    model, edit = plan.recipe.model, plan.edit
    earlier, location = batches_of(model), locate(model)
    files = contents.small_files(plan)
    undo, undo_file = contents.make_undo(plan, {**files, **(attachments or {})}), undo_name(len(earlier) + 1)
    written = {name: content for name, content in files.items() if content is not None}
    written |= {**(attachments or {}), undo_file: undo.to_bytes()}
    batch = Batch(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        tokenloupe=__version__,
        source=SourceRecord(
            portable(model),
            location.revision,
            _sha256(undo.files),
            hashes.vocabulary_hash(edit.base, edit.base.size),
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
            if edit.origins is None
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
        extras=extras or Extras(),
        pad_to=plan.recipe.pad_to,
        runs_network=plan.recipe.runs_network,
        language=plan.recipe.language,
        renumbering=_renumbering(plan),
    )

    def add_manifest(draft: Path) -> None:
        nonlocal batch
        check(draft)
        old_rows, wholes, others = _await(hashing)
        result, grown = load_checkpoint(draft), {}
        for table in plan.resize.tables:
            sizes = table.rows, plan.resize.rows[table.name]
            new_rows = hashes.tensor_hash(result.tensors[table.name], batch.new_rows(*sizes), table.axis)
            grown[table.name] = GrownTensor(
                old_rows[table.name], new_rows, *sizes, table.axis, wholes.get(table.name)
            )
        batch = replace(batch, grown_tensors=grown, other_tensors=others)
        (draft / MANIFEST_NAME).write_bytes(manifest_text([*earlier, batch]).encode())

    stop = Event()
    with ThreadPoolExecutor(1) as pool:
        # Beside the copy, so that a model larger than memory is read from disk about once.
        hashing = pool.submit(_hash_source, local_checkpoint(model), plan.resize.tables, batch, stop)
        try:
            changed = {**files, **written, MANIFEST_NAME: None}
            edits = contents.tensor_edits(plan, rows)
            left_out = write_model(model, out, edits, changed, add_manifest)
        finally:
            stop.set()
    return batch, left_out


def _renumbering(plan: Plan) -> Renumbering | None:
    edit, reshape = plan.edit, plan.recipe.reshape
    if edit.origins is None:
        return None
    record = Renumbering(
        tuple(edit.origins.tolist()), hashes.vocabulary_hash(edit.tokenizer, edit.tokenizer.size)
    )
    if isinstance(reshape, Transplant):
        return replace(record, tokenizer=reshape.tokenizer, uses_weights=reshape.uses_weights)
    return record


def _hash_source(
    source: Checkpoint, tables: Sequence[TokenTable], batch: Batch, stop: Event
) -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    """Of the rows that stay, of the renumbered tables as a whole, and of all other tensors."""
    old_rows = {
        table.name: hashes.tensor_hash(
            source.tensors[table.name], batch.source_rows(table.rows), table.axis, stop
        )
        for table in tables
    }
    others = (name for name in source.tensors if name not in old_rows)
    wholes = hashes.tensor_hashes(source, old_rows if batch.renumbering else (), stop)
    return old_rows, wholes, hashes.tensor_hashes(source, others, stop)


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
