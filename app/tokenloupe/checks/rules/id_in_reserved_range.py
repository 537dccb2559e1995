import re

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.evidence import table, token
from tokenloupe.checks.sentences import named, verb
from tokenloupe.core.errors import InputError
from tokenloupe.core.reserved import is_reserved
from tokenloupe.saving.id_meanings import check_appendable

_TIMESTAMP = re.compile(r"<\|\d+\.\d+\|>")


def find(case: Case) -> Problem | None:
    tokenizer = case.tokenizer
    try:
        check_appendable(case.checkpoint, case.config)
    except InputError as refusal:
        cause, fix = refusal.cause, refusal.fix
    else:
        return None
    ids = [item for item in _misread(case) if not is_reserved(tokenizer.piece(item))]
    if not ids:
        return None
    is_used = any(item != tokenizer.role_id("pad") or item in case.data_ids for item in ids)
    return Problem(
        error_if(is_used),
        f"{named(tokenizer, ids)} {verb(ids, 'lies', 'lie')} among IDs that this "
        f"architecture reserves. {cause}",
        ids[:1000],
        (table("Tokens in the range", ["Token", "ID"], ((token(tokenizer, item), item) for item in ids)),),
        case.samples_with(ids),
        fix,
    )


def _misread(case: Case) -> list[int]:
    """The IDs whose position the network reads as something that their tokens are not."""
    tokenizer, config = case.tokenizer, case.config
    last_marker = case.configs.get("generation_config.json", {}).get("no_timestamps_token_id")
    if type(last_marker) is not int:
        last_marker = tokenizer.backend.token_to_id("<|notimestamps|>")
    if last_marker is not None:
        after = range(last_marker + 1, tokenizer.size)
        return [item for item in after if not _TIMESTAMP.fullmatch(tokenizer.piece(item) or "")]
    parts = [part for part in config.values() if isinstance(part, dict) and "vocab_offset" in part]
    if parts:
        start = min(part["vocab_offset"] for part in parts)
        end = max(part["vocab_offset"] + part.get("vocab_size", tokenizer.size) for part in parts)
        return [item for item in range(start, tokenizer.size) if item >= end or item in case.new_ids]
    # What remains takes the highest ID for the end of the text, unless it has a second table for markers.
    eos = tokenizer.role_id("eos")
    return [] if eos is None or config.get("additional_vocab_size") else list(range(eos + 1, tokenizer.size))


CHECK = Check(
    code="id-in-reserved-range",
    title="A token lies among IDs that mean something else",
    means="The architecture reads an ID by its position, and an added token lies there. "
    "Whisper takes every ID "
    "after its markers for a timestamp, Gemma 3n its last IDs for images and sound, and CLIP the highest ID "
    "for the end of the text.",
    matters="The token is trained as text and then read as something else: transcripts "
    "lose it, or are cut at it.",
    fix="Fine-tune with the vocabulary that the model has, or put markers on reserved tokens.",
    spares="The timestamps and placeholders that belong there. A pad token alone is a warning.",
    find=find,
    symptoms=(Symptom.IGNORED, Symptom.GARBAGE),
    follows=("no-vocabulary", "wrong-tokenizer"),
    retrain=True,
)
