"""The sentence on top: how the splits differ, then what the model would read."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenloupe.compare.lanes import Lane
from tokenloupe.compare.rows import Assessment
from tokenloupe.compare.templating import TemplateUse
from tokenloupe.core.alignment import DROPPED, OTHER_ID, SPLIT, Alignment
from tokenloupe.core.wording import count, listed, percent
from tokenloupe.sources import Side


@dataclass(frozen=True)
class Verdict:
    sentence: str
    # "bad": a template fails, or the model's tokenizer does not match its weights.
    tone: Literal["", "good", "warning", "bad"]


def judge(
    lanes: dict[Side, Lane],
    alignment: Alignment,
    assessment: Assessment | None,
    uses: dict[Side, TemplateUse],
    names: dict[Side, str],
) -> Verdict:
    """`uses` is empty unless the text is a conversation."""
    if failures := [f"{names[side]}'s template {use.failure}" for side, use in uses.items() if use.problem]:
        return Verdict(" ".join(failures), "bad")
    has_tokens = any(len(lane) for lane in lanes.values())
    sentences = [*_drops(uses, names), _splits(lanes, alignment, names), *_losses(lanes, uses, names)]
    sentences = sentences if has_tokens else ["This text has no tokens."]
    drops = any(use.dropped and not use.drops_only_reasoning for use in uses.values())
    if assessment is None:
        return Verdict(" ".join(sentences), "warning" if drops else "")
    misreadings = [sentence for side, lane in lanes.items() if (sentence := _misreading(names[side], lane))]
    unsure = [names[side] for side, lane in lanes.items() if lane.count_verdict("unknown")]
    sentences += misreadings
    if unsure:
        sentences.append(f"The weights cannot tell whether every ID of {' and '.join(unsure)} hits its row.")
    elif has_tokens and not misreadings and not drops:
        sentences.append(f"The model reads the right rows{' with both' if len(lanes) == 2 else ''}.")
    rowless = assessment.without_row.get("own", 0)
    if rowless and not assessment.alarm:
        sentences.append(f"The model has no row for {count(rowless, 'ID')} of its own tokenizer.")
    if assessment.alarm:
        return Verdict(" ".join([*sentences, alarm_sentence(assessment, names)]), "bad")
    if misreadings or rowless or drops:
        return Verdict(" ".join(sentences), "warning")
    is_whole = all(use.is_located and not use.dropped for use in uses.values())
    return Verdict(" ".join(sentences), "good" if has_tokens and is_whole and not unsure else "")


def alarm_sentence(assessment: Assessment, names: dict[Side, str]) -> str:
    extent = "matches only a part of" if assessment.fits["own"].verdict == "partly" else "does not match"
    matching = (
        name
        for side, name in names.items()
        if side == assessment.labelled_by and assessment.fits[side].verdict == "fits"
    )
    better = "".join(f"; {name} does" for name in matching)
    return f"The model's own tokenizer {extent} its weights{better}."


def _splits(lanes: dict[Side, Lane], alignment: Alignment, names: dict[Side, str]) -> str:
    side, lane = next(iter(lanes.items()))
    if len(lanes) == 1:
        return f"{names[side]} splits this text into {count(lane.token_count, 'token')}."
    both = f"{names['a']} and {names['b']}"
    if places := int(np.count_nonzero(alignment.kinds == SPLIT)):
        where = count(places, "place")
        a, b = (each.token_count for each in lanes.values())
        if a == b:
            return f"{both} each need {count(a, 'token')}, split differently in {where}."
        fewer, more = sorted(lanes, key=lambda side: lanes[side].token_count)
        margin = percent(1 - min(a, b) / max(a, b))
        return (
            f"{names[fewer]} needs {count(min(a, b), 'token')}, {margin} fewer than {names[more]}'s "
            f"{max(a, b):,}; they split differently in {where}."
        )
    if (alignment.kinds == OTHER_ID).any():
        moved = int(np.count_nonzero(lanes["a"].encoding.ids != lanes["b"].encoding.ids))
        return f"{both} split this text alike, but disagree on the ID of {_share(moved, lane.token_count)}."
    return f"{both} agree on this text: {count(lane.token_count, 'token')}, the same IDs."


def _drops(uses: dict[Side, TemplateUse], names: dict[Side, str]) -> list[str]:
    dropped = {side: listed(use.dropped, most=4) for side, use in uses.items() if use.dropped}
    if len(dropped) == 2 and dropped["a"] == dropped["b"]:
        return [f"Both templates drop {dropped['a']}."]
    return [f"{names[side]}'s template drops {what}." for side, what in dropped.items()]


def _losses(lanes: dict[Side, Lane], uses: dict[Side, TemplateUse], names: dict[Side, str]) -> list[str]:
    sentences = []
    for side, lane in lanes.items():
        ids = lane.encoding.ids
        lost = (ids == DROPPED) | (ids == (DROPPED if lane.unknown_id is None else lane.unknown_id))
        if places := int(np.count_nonzero(lost)) - uses.get(side, TemplateUse()).dropped_pieces:
            sentences.append(f"{names[side]} loses text in {count(places, 'place')}.")
    return sentences


def _misreading(name: str, lane: Lane) -> str | None:
    wrong, missing = lane.count_verdict("wrong"), lane.count_verdict("out-of-range")
    parts = [f"read the wrong row for {_share(wrong, lane.token_count)}"] if wrong else []
    if missing:
        parts.append(f"fail on {count(missing, 'ID')} past its last row")
    return f"With {name}, the model would {' and '.join(parts)}." if parts else None


def _share(part: int, whole: int) -> str:
    if part < whole:
        return f"{part:,} of {count(whole, 'token')}"
    return f"all {whole:,} tokens" if whole > 1 else "its one token"
