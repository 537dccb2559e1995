from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import table
from tokenloupe.checks.vocabularies import outline
from tokenloupe.core.tokenizer import Tokenizer

_TO_THE_LONGEST = "to the longest text"


def find(case: Case) -> Problem | None:
    stored = _stored(case.tokenizer)
    if not stored:
        return None
    base = case.base_reference
    in_base = _stored(base.tokenizer) if base else {}
    is_new = any(key not in in_base for key in stored)

    def repair(draft: Draft) -> None:
        removed = [key for key in stored if key not in in_base]
        for key in removed:
            draft.note(f"tokenizer.json: {key}", stored[key], "none")
        # transformers restores the settings from these keys of the config.
        settings = ("max_length", "stride", "truncation_strategy", "pad_to_multiple_of", "pad_token_type_id")
        draft.edit_tokenizer(dict.fromkeys(removed), dict.fromkeys(settings))

    rows = [
        (key, value, in_base.get(key, "none") if base else "no base given") for key, value in stored.items()
    ]
    # Padding to the longest text does nothing to a prompt that comes alone.
    is_hazard = any(key not in in_base and value != _TO_THE_LONGEST for key, value in stored.items())
    return Problem(
        "warning" if base and is_hazard else "info",
        f"tokenizer.json stores {' and '.join(f'{key} {value}' for key, value in stored.items())}"
        + ("; the base does not." if base and is_new else ", as the base does." if base else "."),
        evidence=(table("Stored settings", ["Setting", "This tokenizer", "The base"], rows),),
        repair=repair if is_new else None,
    )


def _stored(tokenizer: Tokenizer) -> dict[str, str]:
    found = {}
    if truncation := outline(tokenizer).get("truncation"):
        found["truncation"] = f"at {truncation['max_length']:,} tokens"
    if padding := outline(tokenizer).get("padding"):
        fixed = isinstance(padding["strategy"], dict) and padding["strategy"].get("Fixed")
        found["padding"] = f"to {fixed:,} tokens" if fixed else _TO_THE_LONGEST
    return found


CHECK = Check(
    code="baked-truncation",
    title="Truncation or padding is stored in the tokenizer",
    means="The last call's truncation or padding settings were saved into tokenizer.json.",
    matters="Servers that read the file directly cut or pad every prompt without a word.",
    fix="Call tokenizer.backend_tokenizer.no_truncation() and no_padding() before saving.",
    spares="It is only information when the base stores them too, when there is no base, "
    "or when it only pads "
    "to the longest text.",
    find=find,
    symptoms=(Symptom.SERVED,),
    follows=("no-vocabulary", "wrong-tokenizer"),
    repairs="Removes the stored settings, unless the base has them too.",
)
