from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Needs, Problem, Symptom
from tokenloupe.checks.rules.head_size import shape_table
from tokenloupe.core.roles import text_config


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
    declared = text_config(config).get("vocab_size", config.get("vocab_size"))
    if declared is None:
        raise Needs("It needs a config.json with a vocab_size.")
    if declared == shape[0]:
        return None
    shown = f"{declared:,}" if isinstance(declared, int) else repr(declared)
    return Problem(
        "error",
        f"The config says vocab_size is {shown}, but the embedding has {shape[0]:,} rows.",
        evidence=evidence,
        repair=None if case.adapter else lambda draft: draft.set_model_setting("vocab_size", draft.row_count),
    )


CHECK = Check(
    code="config-size",
    title="The config and the embedding differ in size",
    means="vocab_size in the config is not the embedding's number of rows, or the embedding is empty "
    "or flat.",
    matters="Loading fails, or with ignore_mismatched_sizes silently replaces the embedding with "
    "random numbers.",
    fix="Set vocab_size in config.json to the embedding's number of rows.",
    spares="Quantised tensors, whose stored shape is packed.",
    find=find,
    symptoms=(Symptom.INDEX_ERROR, Symptom.GARBAGE),
    repairs="Sets vocab_size to the number of rows.",
)
