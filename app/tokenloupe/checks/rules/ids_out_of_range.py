from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft, can_edit_rows
from tokenloupe.checks.evidence import quoting, table, token
from tokenloupe.checks.sentences import named, verb
from tokenloupe.core import wording
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import wrapping
from tokenloupe.core.tokenizer import ROLES
from tokenloupe.saving.id_meanings import additional_rows, check_appendable
from tokenloupe.saving.resize import named_tables


def find(case: Case) -> Problem | None:
    tokenizer, (shortest, rows) = case.tokenizer, _shortest_table(case)
    in_data = sorted(item for item in case.data_ids if not 0 <= item < max(rows, tokenizer.size))
    ids = [*range(rows, tokenizer.size), *in_data]
    if not ids:
        return None
    uses = {item: use for item in ids[:5000] if (use := _use(case, item))}
    ids.sort(key=lambda item: item not in uses)
    message = (
        f"The tokenizer has {tokenizer.size:,} IDs but {shortest} has {rows:,} rows, "
        f"so {named(tokenizer, ids)} {verb(ids, 'has', 'have')} no row."
    )
    fix = ""
    if tokenizer.size <= rows:
        message = (
            f"The data holds {wording.count(len(ids), 'ID')} that the {rows:,} rows lack, such as {ids[0]:,}."
        )
        fix = "Tokenize the data again, with this model's tokenizer."
    elif made := [note for note in tokenizer.notes if "new ID" in note]:
        message += f" {made[0]}"
        fix = f"If it is a typing mistake, correct the name. Otherwise: {CHECK.fix}"
    try:
        check_appendable(case.checkpoint, case.config)
        can_grow = tokenizer.size > rows and can_edit_rows(case)
    except InputError as error:
        can_grow, fix = False, f"More rows would not help. {error.cause} {error.fix}"
    if not uses:
        message += " Nothing here is known to use them."

    def repair(draft: Draft) -> None:
        draft.resize(tokenizer.size)

    shown = ((token(tokenizer, item), item, uses.get(item, "not in use")) for item in ids)
    # IDs of the data that this tokenizer lacks are still its text, to the tokenizer that made them.
    unquoted = f"The data holds {wording.count(len(in_data), 'ID')} that the {rows:,} rows lack."
    unquoted += f" The tokenizer has {tokenizer.size:,} IDs."
    return Problem(
        error_if(uses),
        message,
        ids[:1000],
        (quoting(table("Tokens without a row", ["Token", "ID", "Use"], shown), unquoted, when=in_data),),
        case.samples_with(ids),
        fix,
        repair if can_grow else None,
    )


def _shortest_table(case: Case) -> tuple[str, int]:
    """Of those that a token is looked up in."""
    tables = () if case.adapter else named_tables(case.checkpoint).values()
    rows, short = case.row_count, [t for t in tables if t.role == "other" and t.rows < case.row_count]
    layout = case.layout(is_in_doubt=True) if short else None
    if layout and not layout.has_short_tables and short[0].name in layout.shapes:
        return short[0].name, short[0].rows
    return "the embedding", rows + additional_rows(case.config)


def _use(case: Case, token_id: int) -> str | None:
    tokenizer = case.tokenizer
    roles = [role for role in ROLES if tokenizer.role_id(role) == token_id]
    if case.adapter and roles == ["pad"] and token_id not in case.data_ids:
        return None  # the base is resized for it when the adapter is loaded
    if token_id in case.in_use:
        return case.in_use[token_id]
    if roles:
        return f"the {roles[0]} token"
    if any(token_id in part for part in wrapping(tokenizer)):
        return "added by the post-processor"
    was_in_base = (
        case.base_reference is not None and token_id in tokenizer.added and token_id >= _base_rows(case)
    )
    return None if token_id in tokenizer.special_ids or was_in_base else "produced by ordinary text"


def _base_rows(case: Case) -> int:
    base = case.sources.base
    return base.tensors[base.roles.embeddings[0]].shape[0] if base and base.roles.embeddings else 0


CHECK = Check(
    code="ids-out-of-range",
    title="Some token IDs have no row",
    means="The tokenizer, once loaded, has more IDs than the embedding has rows, or the data holds such IDs. "
    "A mistyped pad_token is enough: loading gives the unknown name a new ID.",
    matters="The first such token raises an index error, or a device-side assert on a GPU.",
    fix="Call model.resize_token_embeddings(len(tokenizer)) after adding tokens, then train the new rows.",
    spares="More rows than tokens. It is only a warning when none of the IDs is in use.",
    find=find,
    symptoms=(Symptom.INDEX_ERROR, Symptom.IGNORED),
    follows=("no-vocabulary", "wrong-tokenizer", "matrix-shrunk", "adapter-missing-rows"),
    repairs="Adds the missing rows to every table with a row per token, as Expand would start them.",
)
