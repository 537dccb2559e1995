import numpy as np

from tokenloupe.checks.case import Case, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft, can_edit_rows
from tokenloupe.checks.evidence import quoting, row_strips, table, token
from tokenloupe.checks.sentences import named, verb
from tokenloupe.checks.untrained import NEAR, Blank, blank_rows
from tokenloupe.checks.vocabularies import is_control, is_marker
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.vocabulary.reserved import is_reserved

_APPENDED = "added at the end"
_BY_THE_FINE_TUNE = "added by the fine-tune"


def find(case: Case) -> Problem | None:
    tokenizer, uses = case.tokenizer, _uses(case)
    found = {
        name: blank for name, matrix in case.matrices.items() if (blank := _blank(case, name, matrix, uses))
    }
    if not found:
        return None
    ids = sorted({item for blank in found.values() for item in blank})
    name, blank = next(iter(found.items()))
    first = min(blank)
    notes = {item: _describe(tokenizer, why) for item, why in sorted(blank.items())}
    rows = (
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
                row_strips(f"Rows of the {name}", tokenizer, case.matrices[name], notes),
                unquoted,
                when=quotes,
            ),
            quoting(
                table("Untrained rows", ["Token", "ID", "In", "The row is", "Distance", "Use"], rows),
                when=quotes,
            ),
        ),
        case.samples_with(ids),
        repair=repair if can_edit_rows(case) else None,
    )


def _uses(case: Case) -> dict[int, str]:
    tokenizer, uses = case.tokenizer, dict(case.in_use)
    if case.base_reference is None:
        vocabulary = tokenizer.backend.get_vocab_size(with_added_tokens=False)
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


def _blank(case: Case, name: str, matrix: Matrix, uses: dict[int, str]) -> dict[int, Blank]:
    tokenizer, base = case.tokenizer, case.base_reference
    ids = sorted(item for item in uses if item < len(matrix))
    if name == "head" and (bos := tokenizer.role_id("bos")) not in case.stops:
        ids = [item for item in ids if item != bos]  # it is given to the model, never predicted
    vocabulary = tokenizer.backend.get_vocab_size(with_added_tokens=False)
    ordinary = min(vocabulary, base.tokenizer.size) if base else vocabulary
    young = [
        item for item in ids if item in case.new_ids or item in tokenizer.added or is_control(tokenizer, item)
    ]
    young.sort(key=lambda item: item not in case.new_ids)
    deviation = case.checkpoint.text_config.get("initializer_range")
    found = blank_rows(
        matrix, ids, ordinary, young, deviation if isinstance(deviation, float) and deviation else 0.02
    )
    found |= _still_padding(
        case, name, matrix, [item for item in ids if item in case.new_ids and item not in found]
    )
    initialised = case.sources.initialised_ids

    def counts(item: int, why: Blank) -> bool:
        if item in initialised:  # made from pieces, it is meant to lie near them
            return why.sign != "twin" or (why.distance or 0) < NEAR / 20
        # With no base, only the mark of a resize tells a fine-tune's marker from a publisher's spare one.
        is_spare = item in tokenizer.special_ids or not (tokenizer.text(item) or "").strip()
        return uses[item] != _APPENDED or not is_spare or why.sign == "mean"

    return {item: why for item, why in found.items() if counts(item, why)}


def _still_padding(case: Case, name: str, matrix: Matrix, ids: list[int]) -> dict[int, Blank]:
    """New tokens whose rows are exactly what the base had there without a token."""
    base = case.base_reference
    before = base and base.checkpoint and optional(lambda: getattr(base.checkpoint, name))
    if not base or not before or before.width != matrix.width:
        return {}
    ids = [item for item in ids if base.tokenizer.size <= item < len(before)]
    same = np.all(matrix.rows(ids) == before.rows(ids), axis=1)
    return {item: Blank("padding") for item, holds in zip(ids, same, strict=True) if holds}


def _is_proven(case: Case, token_id: int, use: str, why: Blank) -> bool:
    """A published base may carry markers that it never learnt; a fine-tune that relies on them is broken."""
    tokenizer, template = case.tokenizer, case.usable_template
    if token_id in case.sources.initialised_ids:
        return False
    if token_id in case.new_ids:
        return True
    if why.sign == "noise":
        return False  # a row that started as noise and learnt only a little looks the same
    if use == _APPENDED:
        return why.sign == "mean" or not is_marker(tokenizer.piece(token_id))
    if use == "a stop token":
        return token_id == case.turn_end
    is_tuned = case.base_reference is not None or case.turn_end in case.stops
    return bool(template and token_id in template.ids and is_tuned) or bool(
        case.adapter and is_control(tokenizer, token_id)
    )


def _describe(tokenizer: Tokenizer, why: Blank) -> str:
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
    }[why.sign]


CHECK = Check(
    code="untrained-rows",
    title="Tokens in use have untrained rows",
    means="A token that the template, the stop set or the data produces, or that the fine-tune added, "
    "has a row in the embedding or the head that is almost zero, the mean row, a twin of another row, or "
    "random noise.",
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
