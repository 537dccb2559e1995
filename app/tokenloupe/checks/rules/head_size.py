from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.draft import Draft, can_edit_rows
from tokenloupe.checks.evidence import Table, table
from tokenloupe.core.checkpoint import Checkpoint

_HEADS = ("lm_head.weight", "embed_out.weight")


def find(case: Case) -> Problem | None:
    checkpoint, rows = case.checkpoint, case.row_count
    # A head that is far off in size, or flat, is known only by its name.
    names = [checkpoint.roles.head, *checkpoint.roles.biases]
    if checkpoint.has_head:
        names += [
            name
            for name in checkpoint.tensors
            if name.endswith(_HEADS) and name not in checkpoint.roles.embeddings
        ]
    shapes = {name: checkpoint.tensors[name].shape for name in names if name}
    wrong = [
        name
        for name, shape in shapes.items()
        if (max(shape, default=0) if name.endswith("bias") else shape[0]) != rows
    ]
    if not wrong:
        return None

    def repair(draft: Draft) -> None:
        draft.resize(max(draft.row_count, case.stored_tokenizer.size if case.stored_tokenizer else 0))

    is_known = set(wrong) <= {checkpoint.roles.head, *checkpoint.roles.biases}
    return Problem(
        "error",
        f"{wrong[0]} has the shape {list(shapes[wrong[0]])}, but the embedding has {rows:,} rows.",
        evidence=(shape_table(checkpoint, *shapes),),
        repair=repair if is_known and can_edit_rows(case) else None,
    )


def shape_table(checkpoint: Checkpoint, *more: str) -> Table:
    roles = checkpoint.roles
    names = dict.fromkeys(filter(None, (*roles.embeddings, roles.head, *roles.biases, *more)))
    rows = [(name, " × ".join(f"{length:,}" for length in checkpoint.tensors[name].shape)) for name in names]
    if isinstance(declared := checkpoint.text_config.get("vocab_size"), int):
        rows.append(("vocab_size in the config", f"{declared:,}"))
    return table("Sizes", ["What", "Size"], rows)


CHECK = Check(
    code="head-size",
    title="The head and the embedding differ in size",
    means="The output head, or its bias, has another number of rows than the embedding.",
    matters="The model fails to load, or can read tokens that it can never write.",
    fix="Resize with model.resize_token_embeddings, which changes the head too, not by replacing one layer.",
    spares="Models without a head, and classifiers, whose head has a row per class.",
    find=find,
    symptoms=(Symptom.INDEX_ERROR, Symptom.IGNORED),
    follows=("adapter-missing-rows",),
    repairs="Gives the head and its bias a row for every token.",
)
