from tokenloupe.checks.case import Case, row_count
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft, can_edit_rows
from tokenloupe.checks.evidence import table
from tokenloupe.checks.lineage import comparable, descends
from tokenloupe.core import wording


def find(case: Case) -> Problem | None:
    base, rows, base_rows = case.base, case.row_count, row_count(case.base)
    if rows >= base_rows:
        return None
    tokens = case.tokenizer.size if case.stored_tokenizer else 0
    reference = case.base_reference if case.stored_tokenizer else None
    lost = range(rows, min(tokens, base_rows))
    is_pruned = not lost and reference is not None and reference.tokenizer.size > rows
    fix = ""
    if lost:
        effect = f"{wording.count(len(lost), 'token')} lost a trained row"
        fix = f"{CHECK.fix} To prune, remove the same tokens from the tokenizer."
    elif is_pruned:
        effect = "the vocabulary was cut down with it"
        fix = "Nothing, if you meant to prune it. The base's adapters and tokenized data do not match it."
    else:
        effect = "only padding rows were cut, but adapters, merges and fast kernels expect the base's size"

    def repair(draft: Draft) -> None:
        draft.restore_rows(base)
        draft.note("the rows that were cut", "missing", "as in the base")

    restorable = reference and reference.difference.keeps_ids and not reference.difference.lost
    pair = comparable(case, reference).get("embedding") if reference and restorable else None
    sizes = [("The base's rows", base_rows), ("This model's rows", rows), ("Tokens", tokens or None)]
    return Problem(
        "info" if is_pruned else error_if(lost),
        f"The embedding has {rows:,} rows and the base's has {base_rows:,}: {effect}.",
        lost[:1000],
        (table("Sizes", ["What", "Count"], sizes),),
        fix=fix,
        repair=repair if pair and can_edit_rows(case) and descends(*pair, 0, rows) else None,
    )


CHECK = Check(
    code="matrix-shrunk",
    title="The embedding has fewer rows than the base's",
    means="Rows were cut off, most often by resize_token_embeddings(len(tokenizer)) on a padded matrix.",
    matters="Tokens can lose their rows, and adapters or merges made for the base's size no longer load.",
    fix="Resize only to grow: max(len(tokenizer), the current number of rows).",
    spares="A matrix that kept its size or grew. Cutting only padding rows is a warning, and a "
    "vocabulary that was pruned along with its rows is only information.",
    find=find,
    symptoms=(Symptom.INDEX_ERROR, Symptom.SERVED),
    follows=("no-vocabulary", "wrong-tokenizer"),
    repairs="Copies the missing rows from the base.",
)
