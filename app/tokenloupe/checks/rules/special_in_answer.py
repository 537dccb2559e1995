import re

import numpy as np

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import table, token
from tokenloupe.checks.sentences import named, share, verb
from tokenloupe.core.tokenizer import ROLES

# In text that was rendered beforehand, these frame the turns and are no part of an answer.
_FRAMING = re.compile(
    r"im_(start|end|sep)|user|assistant|system|human|header|turn|eo[tms]|end_?of|INST|^<\|end\|>$", re.I
)


def find(case: Case) -> Problem | None:
    tokenizer, samples, template = case.tokenizer, case.samples, case.usable_template
    exempt = {
        *case.stops,
        *map(tokenizer.role_id, ROLES),
        tokenizer.unknown_id,
        *(template.terminators if template else ()),
    }
    special = (tokenizer.special_ids & case.data_ids) - exempt
    framing = {item for item in special if _FRAMING.search(tokenizer.piece(item) or "")} | (
        template.ids if template else set()
    )
    holders: dict[int, list[int]] = {}
    for place, sample in enumerate(samples if special else ()):
        answer = sample.ids[sample.loss if sample.kind == "ids" else sample.answers & sample.content]
        if sample.kind != "chat" and len(answer) and not _is_closing(case, answer):
            answer = answer[:-1]  # the very last token ends the turn
        for item in special.intersection(answer.tolist()) - (set() if sample.kind == "chat" else framing):
            holders.setdefault(item, []).append(place)
    if not holders:
        return None
    ids, places = sorted(holders), sorted({place for each in holders.values() for place in each})
    rows = ((token(tokenizer, item), item, len(holders[item])) for item in ids)
    return Problem(
        "warning",
        f"{share(places, len(samples))} {verb(places, 'has', 'have')} {named(tokenizer, ids)} "
        "in the answer. "
        f"{'It is special, so it vanishes' if len(ids) == 1 else 'They are special, so they vanish'} "
        "when the "
        "output is decoded.",
        ids,
        (table("Special tokens in answers", ["Token", "ID", "Samples"], rows),),
        places,
    )


def _is_closing(case: Case, ids: np.ndarray) -> bool:
    """Whether the last token closes a tag, as </answer> does, rather than the turn."""
    return (case.tokenizer.piece(int(ids[-1])) or "").startswith(("</", "[/"))


CHECK = Check(
    code="special-in-answer",
    title="Answers hold special tokens that decoding drops",
    means="A token that is marked special, such as `<think>` or `<tool_call>`, is part of the answers "
    "in the data.",
    matters="Servers and pipelines decode with skip_special_tokens, so the tags vanish before your "
    "code sees them.",
    fix="Add such tags with add_tokens, not add_special_tokens, or decode with skip_special_tokens=False.",
    spares="Stop tokens, and the markers that frame the turns.",
    find=find,
    symptoms=(Symptom.IGNORED, Symptom.SERVED),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
)
