from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.draft import Draft, can_edit_rows
from tokenloupe.checks.evidence import Table, table
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.saving.resize import Table as TokenTable
from tokenloupe.saving.resize import named_tables, token_tables

_HEADS = ("lm_head.weight", "embed_out.weight")


def find(case: Case) -> Problem | None:
    checkpoint, rows = case.checkpoint, case.row_count
    embedding, known = (
        checkpoint.roles.embeddings[0],
        {t.name: t.rows for t in named_tables(checkpoint).values()},
    )
    # A head that is far off in size, or flat, is known only by its name.
    names = [checkpoint.roles.head, *checkpoint.roles.biases]
    if checkpoint.has_head:
        names += [
            name
            for name in checkpoint.tensors
            if name.endswith(_HEADS) and name not in checkpoint.roles.embeddings
        ]
    shapes = {name: checkpoint.tensors[name].shape for name in names if name}
    lengths = {
        name: max(shape, default=0) if name.endswith("bias") else shape[0] for name, shape in shapes.items()
    }
    wrong = [name for name, length in lengths.items() if length != rows]
    if (layout := case.layout(is_in_doubt=bool(wrong))) and (built := layout.shapes.get(embedding)):
        # They may differ by design, as Mllama's do. Whether the config fits both is config-size's subject.
        tables = token_tables(checkpoint, case.config) if not case.adapter else ()
        gaps = {
            table.name: table.rows - layout.shapes[table.name][table.axis] - (rows - built[0])
            for table in tables
            if table.name in layout.shapes and _writes(table)
        }
        shapes |= {name: checkpoint.tensors[name].shape for name in gaps}
        is_odd = {name: name in wrong and shape != layout.shapes.get(name) for name, shape in shapes.items()}
        wrong = [name for name in shapes if gaps.get(name, is_odd[name])]
        known = {table.name: table.rows for table in tables}
    if not wrong:
        return None

    def repair(draft: Draft) -> None:
        longest = max(known[name] for name in wrong)
        draft.resize(max(longest, case.stored_tokenizer.size if case.stored_tokenizer else 0))

    return Problem(
        "error",
        f"{wrong[0]} has the shape {list(shapes[wrong[0]])}, but the embedding has {rows:,} rows.",
        evidence=(shape_table(checkpoint, *shapes),),
        repair=repair if known.keys() >= set(wrong) and can_edit_rows(case) else None,
    )


def _writes(table: TokenTable) -> bool:
    """MobileBERT's head has a second part, which lies across."""
    return table.role in ("head", "bias") or table.axis == 1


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
    spares="Models without a head, classifiers, whose head has a row per class, and architectures whose two "
    "matrices differ by design, such as Mllama.",
    find=find,
    symptoms=(Symptom.INDEX_ERROR, Symptom.IGNORED),
    follows=("adapter-missing-rows",),
    cost=Cost.LAYOUT,
    repairs="Gives the head and its bias a row for every token.",
)
