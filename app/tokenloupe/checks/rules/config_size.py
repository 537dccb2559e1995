import re
from typing import TYPE_CHECKING

from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.rules.head_size import shape_table
from tokenloupe.core import wording
from tokenloupe.core.roles import declared_size
from tokenloupe.saving.resize import token_tables

if TYPE_CHECKING:
    from tokenloupe.inference.layout import Layout

_LAYER = re.compile(r"\.\d+(?=\.)")


def find(case: Case) -> Problem | None:
    checkpoint = case.checkpoint
    name = next(iter(checkpoint.roles.embeddings), None)
    evidence = (shape_table(checkpoint),)
    if name is None:
        fix = "Save the model again: if it was trained in shards, gather the weights first."
        return Problem("error", "No tensor in the checkpoint is a token embedding.", fix=fix)
    shape = checkpoint.tensors[name].shape
    if len(shape) != 2 or 0 in shape:
        return Problem(
            "error",
            f"{name} has the shape {list(shape)}, not a row per token: it was saved while it was still "
            "sharded.",
            evidence=evidence,
            fix="Gather the weights before saving (FSDP's full state dict, or DeepSpeed's zero_to_fp32.py).",
        )
    # An adapter's own size is the subject of adapter-size.
    config = checkpoint.config if case.adapter else case.config
    declared = declared_size(config)
    layout = None if case.adapter else case.layout(is_in_doubt=declared not in (None, shape[0]))
    if not case.adapter and (problem := _missing_tensors(case, layout)):
        return problem
    if layout and name in layout.shapes:
        inputs = (
            t for t in token_tables(checkpoint, config) if t.role in ("embedding", "other") and not t.axis
        )
        built = ((t, layout.shapes[t.name][0]) for t in inputs if t.name in layout.shapes)
        if not (wrong := next(((table, rows) for table, rows in built if table.rows != rows), None)):
            return None
        message = f"By the config, {wrong[0].name} has {wrong[1]:,} rows, but {wrong[0].rows:,} are stored."
        evidence = (shape_table(checkpoint, wrong[0].name),)
    elif declared is None:
        raise Needs("It needs a config.json with a vocab_size.")
    elif declared == shape[0] or (case.adapter and _fits_its_base(case, name)):
        return None
    else:
        shown = f"{declared:,}" if isinstance(declared, int) else repr(declared)
        message = f"The config says vocab_size is {shown}, but the embedding has {shape[0]:,} rows."
    return Problem("error", message, evidence=evidence, repair=None if case.adapter else Draft.resize)


def _missing_tensors(case: Case, layout: "Layout | None") -> Problem | None:
    stored = case.checkpoint.tensors
    if wrapped := [name for name in stored if ".base_layer." in name]:
        return Problem(
            "error",
            f"It was saved with its adapter still unmerged, so {wording.count(len(wrapped), 'tensor')} "
            f"such as {wrapped[0]} load as noise.",
            fix="Save the result of merge_and_unload(), or save only the adapter.",
        )
    # Only what other layers have, since a loader may rename or split the rest.
    usual = {_LAYER.sub("", name) for name in (layout.loaded if layout else ())}
    missing = sorted(
        name
        for name in (layout.missing if layout else ())
        if _LAYER.search(name) and _LAYER.sub("", name) in usual
    )
    if not missing or "quantization_config" in case.config or case.kind != "decoder":
        return None
    return Problem(
        "error",
        "Tensors that the config needs are not stored, and load as noise: "
        f"{wording.listed(missing, most=1)}.",
        fix="Save the model again, or use the config.json that was saved with these weights.",
    )


def _fits_its_base(case: Case, name: str) -> bool:
    layout = case.layout(is_in_doubt=True)
    return layout is not None and layout.shapes.get(name) == case.checkpoint.tensors[name].shape


CHECK = Check(
    code="config-size",
    title="The config does not match the stored tensors",
    means="The config gives the embedding, or another table with a row per token, other rows than are "
    "stored; the embedding is empty or flat; or tensors of a layer are missing, as after saving an "
    "unmerged adapter.",
    matters="Loading fails, or with ignore_mismatched_sizes silently replaces the embedding with "
    "random numbers.",
    fix="Set vocab_size in config.json to the embedding's number of rows.",
    spares="Quantised tensors, whose stored shape is packed.",
    find=find,
    symptoms=(Symptom.INDEX_ERROR, Symptom.GARBAGE),
    cost=Cost.LAYOUT,
    repairs="Sets vocab_size to the number of rows.",
)
