from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.draft import Draft, can_edit_rows
from tokenloupe.checks.evidence import Table, table
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.formats.writer.tensors import vocabulary_axis
from tokenloupe.saving.resize import named_tables, token_tables

_HEADS = ("lm_head.weight", "embed_out.weight")


def find(case: Case) -> Problem | None:
    checkpoint, rows = case.checkpoint, case.row_count
    tables = named_tables(checkpoint)
    shapes = {name: checkpoint.tensors[name].shape for name in _head_names(checkpoint)}
    wrong = [name for name, shape in shapes.items() if shape[vocabulary_axis(shape)] != rows]
    layout = case.layout(is_in_doubt=bool(wrong))
    if layout and (embedding := layout.shapes.get(checkpoint.roles.embeddings[0])):
        tables = {} if case.adapter else {each.name: each for each in token_tables(checkpoint, case.config)}
        wrong = [name for name in wrong if name not in tables and shapes[name] != layout.shapes.get(name)]
        for name, each in tables.items():
            # The two may differ by design, as Mllama's do. A config that fits neither is config-size's.
            gap = layout.shapes[name][each.axis] - embedding[0] if name in layout.shapes else 0
            is_head = each.role in ("head", "bias") or each.axis == 1  # as a part of MobileBERT's is
            wrong += [name] if is_head and each.rows != rows + gap else []
    if not wrong:
        return None

    def repair(draft: Draft) -> None:
        longest = max(tables[name].rows for name in wrong)
        draft.resize(max(longest, case.stored_tokenizer.size if case.stored_tokenizer else 0))

    shape = list(checkpoint.tensors[wrong[0]].shape)
    return Problem(
        "error",
        f"{wrong[0]} has the shape {shape}, but the embedding has {rows:,} rows.",
        evidence=(shape_table(checkpoint, *shapes, *wrong),),
        repair=repair if tables.keys() >= set(wrong) and can_edit_rows(case) else None,
    )


def _head_names(checkpoint: Checkpoint) -> list[str]:
    """A head that is far off in size, or flat, is known only by its name."""
    roles = checkpoint.roles
    named = (name for name in checkpoint.tensors if name.endswith(_HEADS) and name not in roles.embeddings)
    return [*filter(None, [roles.head]), *roles.biases, *(named if checkpoint.has_head else ())]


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
