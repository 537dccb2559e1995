from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.evidence import table
from tokenloupe.core import wording


def find(case: Case) -> Problem | None:
    tokens, rows = case.tokenizer.size, case.row_count
    if rows <= tokens:
        return None
    return Problem(
        "info",
        f"The embedding has {rows:,} rows for {tokens:,} tokens, so "
        f"{wording.count(rows - tokens, 'ID has', 'IDs have')} no token.",
        range(tokens, rows)[:1000],
        (table("Sizes", ["What", "Count"], [("Rows", rows), ("Tokens", tokens)]),),
    )


CHECK = Check(
    code="padding-rows",
    title="Some rows have no token",
    means="The matrix is longer than the vocabulary, usually to make its size a round number.",
    matters="Sampling can pick such an ID, which decodes to nothing, and a token added later inherits "
    "its stale row.",
    fix="Usually nothing. Ban these IDs when sampling at a high temperature, and initialise any that "
    "you give a token.",
    spares="It is only information.",
    find=find,
    symptoms=(Symptom.SERVED,),
    follows=("no-vocabulary", "wrong-tokenizer"),
)
