from tokenloupe.checks.case import Case, row_count
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.evidence import table


def find(case: Case) -> Problem | None:
    assert case.adapter is not None
    base_rows, sizes = row_count(case.base), []
    for layer in (case.adapter.embedding, case.adapter.head):
        whole = layer.trained_copy or layer.saved_base
        rows = whole.shape[0] if whole and len(whole.shape) == 2 else layer.lora_rows
        if rows is None and layer.token_ids:
            rows = max(base_rows, max(layer.token_ids) + 1)
        if rows is not None and (
            layer is case.adapter.embedding or rows > base_rows / 2
        ):  # else a classifier
            sizes.append((layer.module, rows))
    wrong = [rows for _, rows in sizes if rows != base_rows]
    if not wrong:
        return None
    return Problem(
        "warning",
        f"The adapter was made for {wrong[0]:,} rows and the base has {base_rows:,}, so it loads only "
        "after a resize.",
        evidence=(table("Rows", ["Where", "Rows"], [("The base", base_rows), *sizes]),),
        fix=f"Call base.resize_token_embeddings({wrong[0]}) before PeftModel.from_pretrained, or merge "
        "the adapter.",
    )


CHECK = Check(
    code="adapter-size",
    title="The adapter needs a resized base",
    means="The adapter's tensors for the embedding or the head have another number of rows than the base's.",
    matters="Loading it on the base as published fails with a size mismatch, and servers cannot "
    "resize a base.",
    fix="Resize the base to the adapter's size before loading it, or merge the two.",
    spares="Adapters that leave the vocabulary's size alone.",
    find=find,
    symptoms=(Symptom.INDEX_ERROR, Symptom.SERVED),
    follows=("adapter-missing-rows",),
    applies=lambda case: case.adapter is not None,
)
