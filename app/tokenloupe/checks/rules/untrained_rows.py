import numpy as np

from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft, can_edit_rows
from tokenloupe.checks.evidence import quoting, row_strips, table, token
from tokenloupe.checks.sentences import named, verb
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.reserved import is_marker, is_reserved
from tokenloupe.core.special_ids import is_control
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.rows.signs import NEAR, Sign
from tokenloupe.rows.untrained import UntrainedRows

_APPENDED = "added at the end"
_BY_THE_FINE_TUNE = "added by the fine-tune"


def find(case: Case) -> Problem | None:
    tokenizer, uses = case.tokenizer, _uses(case)
    matrices, rows = case.matrices, UntrainedRows(case.checkpoint, tokenizer, case.new_ids)
    found = {name: signs for name in matrices if (signs := _untrained(case, rows, name, uses))}
    if not found:
        # Scoring all rows can take seconds: too long for a quick run.
        return _rare_in_data(case, rows, uses) if case.sources.cross_check and case.data_ids else None
    ids = sorted({item for signs in found.values() for item in signs})
    name, signs = next(iter(found.items()))
    first = min(signs)
    notes = {item: _describe(tokenizer, why) for item, why in sorted(signs.items())}
    cells = (
        (token(tokenizer, item), item, where, _describe(tokenizer, why), why.distance, uses[item])
        for where, each in found.items()
        for item, why in sorted(each.items())
    )

    # Ordinary tokens are examined only because the data has them, so naming them quotes it.
    quotes = [item for item in ids if item not in tokenizer.added and not is_control(tokenizer, item)]
    quotes = [item for item in quotes if uses[item] == "in the data"]
    others = [item for item in ids if item not in quotes]
    unquoted = f"In use but never learnt: {len(quotes):,} of the data's ordinary tokens"
    unquoted += f", and {named(tokenizer, others)}." if others else "."

    def repair(draft: Draft) -> None:
        for where, each in found.items():
            draft.restart_rows(where, each.keys())
            draft.note(f"the {where}", f"untrained: {named(tokenizer, sorted(each))}", "a distinct row each")

    return Problem(
        error_if(
            any(_is_proven(case, item, uses[item], each[item]) for each in found.values() for item in each)
        ),
        f"{named(tokenizer, ids)} {verb(ids, 'is', 'are')} in use but never learnt: "
        f"the {name} row of {tokenizer.label(first)} is {notes[first]}.",
        ids,
        (
            quoting(
                row_strips(f"Rows of the {name}", tokenizer, matrices[name], notes),
                unquoted,
                when=quotes,
            ),
            quoting(
                table("Untrained rows", ["Token", "ID", "In", "The row is", "Distance", "Use"], cells),
                when=quotes,
            ),
        ),
        case.samples_with(ids),
        repair=repair if can_edit_rows(case) else None,
    )


def _rare_in_data(case: Case, rows: UntrainedRows, uses: dict[int, str]) -> Problem | None:
    """Glitch tokens. An expansion's rows and markers are left out: they work well with low scores."""
    tokenizer, new = case.tokenizer, case.sources.initialised_ids
    in_data = (item for item in case.data_ids if item in uses and item not in new)
    ids = sorted(rows.hardly_learnt(item for item in in_data if not is_control(tokenizer, item)))
    if not ids:
        return None
    listed = table("Under-trained rows", ["Token", "ID"], ((token(tokenizer, item), item) for item in ids))
    return Problem(
        "info",
        f"{named(tokenizer, ids)} {verb(ids, 'is', 'are')} in the data but hardly learnt.",
        ids,
        (quoting(listed, f"In use but hardly learnt: {len(ids):,} of the data's ordinary tokens."),),
        case.samples_with(ids),
        fix="If these tokens matter to your task, train the embedding too.",
    )


def _uses(case: Case) -> dict[int, str]:
    tokenizer, uses = case.tokenizer, dict(case.in_use)
    if case.base_reference is None:
        vocabulary = tokenizer.model_size
        uses = {item: _APPENDED for item in tokenizer.added if item >= vocabulary} | uses
    pad = tokenizer.role_id("pad")
    pad = case.config.get("pad_token_id") if pad is None else pad
    return {
        item: use
        for item, use in uses.items()
        if tokenizer.piece(item) is not None
        and item != tokenizer.unknown_id
        and (item != pad or item in case.stops or (case.usable_template and item in case.usable_template.ids))
        and not (
            use in (_APPENDED, _BY_THE_FINE_TUNE)
            and is_reserved(tokenizer.piece(item))
            and item not in case.data_ids
        )
    } | {item: "a stop token" for item in case.stops if tokenizer.piece(item) is not None}


def _untrained(case: Case, rows: UntrainedRows, name: str, uses: dict[int, str]) -> dict[int, Sign]:
    """Of the tokens in use, those whose rows in the "embedding" or the "head" never learnt."""
    tokenizer, matrix = case.tokenizer, case.matrices[name]
    ids = sorted(item for item in uses if item < len(matrix))
    if name == "head" and (bos := tokenizer.role_id("bos")) not in case.stops:
        ids = [item for item in ids if item != bos]  # it is given to the model, never predicted
    found = rows.never_learnt(ids, "output" if name == "head" else "input")
    found |= _still_padding(
        case, name, matrix, [item for item in ids if item in case.new_ids and item not in found]
    )
    initialised = case.sources.initialised_ids

    def counts(item: int, why: Sign) -> bool:
        if item in case.sources.copied_ids and why.kind == "twin":
            return False
        if item in case.sources.kept_ids and why.kind == "noise" and not is_control(tokenizer, item):
            return False  # noise is told from the other rows, most of which may be gone
        if case.sources.is_renumbered and uses[item] == _BY_THE_FINE_TUNE and item in tokenizer.special_ids:
            return item in case.data_ids  # a spare marker of the other tokenizer
        if item in initialised:  # made from pieces, it is meant to lie near them
            return why.kind != "twin" or (why.distance or 0) < NEAR / 20
        # With no base, only the mark of a resize tells a fine-tune's marker from a publisher's spare one.
        is_spare = item in tokenizer.special_ids or not (tokenizer.text(item) or "").strip()
        return uses[item] != _APPENDED or not is_spare or why.kind == "mean"

    return {item: why for item, why in found.items() if counts(item, why)}


def _still_padding(case: Case, name: str, matrix: Matrix, ids: list[int]) -> dict[int, Sign]:
    """New tokens whose rows are exactly what the base had there without a token."""
    base = case.base_reference
    before = base and base.checkpoint and optional(lambda: getattr(base.checkpoint, name))
    if not base or not before or before.width != matrix.width:
        return {}
    ids = [item for item in ids if base.tokenizer.size <= item < len(before)]
    same = np.all(matrix.rows(ids) == before.rows(ids), axis=1)
    return {item: Sign("padding") for item, holds in zip(ids, same, strict=True) if holds}


def _is_proven(case: Case, token_id: int, use: str, why: Sign) -> bool:
    """A published base may carry markers that it never learnt; a fine-tune that relies on them is broken."""
    tokenizer, template = case.tokenizer, case.usable_template
    if token_id in case.sources.initialised_ids:
        return False
    if token_id in case.new_ids:
        return True
    if why.kind == "noise":
        return False  # a row that started as noise and learnt only a little looks the same
    if use == _APPENDED:
        return why.kind == "mean" or not is_marker(tokenizer.piece(token_id))
    if use == "a stop token":
        return token_id == case.turn_end
    is_tuned = case.base_reference is not None or case.turn_end in case.stops
    return bool(template and token_id in template.ids and is_tuned) or bool(
        case.adapter and is_control(tokenizer, token_id)
    )


def _describe(tokenizer: Tokenizer, why: Sign) -> str:
    if why.twin is not None:
        return (
            "almost the same as that of "
            f"{tokenizer.label(why.twin) if tokenizer.piece(why.twin) else f'ID {why.twin:,}'}"
        )
    return {
        "zero": "almost zero",
        "mean": "the mean of all rows, as a resize leaves it",
        "noise": "random noise",
        "padding": "still the base's padding row",
    }[why.kind]


CHECK = Check(
    code="untrained-rows",
    title="Tokens in use have untrained rows",
    means="A token that the template, the stop set or the data produces, or that the fine-tune added, "
    "has a row in the embedding or the head that is almost zero, the mean row, a copy of another row, or "
    "random noise. A full run also lists the data's under-trained tokens, as information.",
    matters="The model cannot tell such tokens apart or write them: new words are ignored and turns "
    "never end.",
    fix="Give the rows distinct starting values and train them: put the embedding and the head in "
    "modules_to_save or trainable_token_indices, or start from the instruct model.",
    spares="Reserved tokens that nothing uses, the pad token, and the head's row for BOS.",
    find=find,
    symptoms=(Symptom.IGNORED, Symptom.NEVER_STOPS, Symptom.GARBAGE),
    follows=("no-vocabulary", "wrong-tokenizer", "adapter-missing-rows"),
    cost=Cost.ROWS,
    repairs="Gives each row a distinct start, as Expand would. They still have to be trained.",
    retrain=True,
)
