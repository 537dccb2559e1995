"""Matching two vocabularies by the bytes that their tokens stand for."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from itertools import zip_longest

import numpy as np

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.core.wording import count, percent
from tokenloupe.sources import Side

ABSENT = -1


class Status(IntEnum):
    SAME_ID = 0
    MOVED = 1
    ONLY_A = 2
    ONLY_B = 3
    SECOND_SPELLING = 4  # bytes that have an entry already, as `<0x41>` beside `A`


@dataclass(frozen=True)
class Overlap:
    """Counts of distinct tokens, by decoded bytes. `same_id` and `moved` add up to `shared`."""

    shared: int
    same_id: int
    moved: int
    only_a: int
    only_b: int
    size_a: int
    size_b: int
    summary: str


@dataclass(frozen=True)
class Matching:
    """An entry per token, in the order of A's IDs and then B's. Every ID of either side is in one entry."""

    a_ids: np.ndarray
    b_ids: np.ndarray
    statuses: np.ndarray


def match(a: Tokenizer, b: Tokenizer) -> Matching:
    (in_a, repeated_a), (in_b, repeated_b) = _index(a), _index(b)
    pairs = {raw: (a_id, in_b.get(raw, ABSENT)) for raw, a_id in in_a.items()}
    pairs.update((raw, (ABSENT, b_id)) for raw, b_id in in_b.items() if raw not in in_a)
    seconds: list[tuple[int, int]] = []
    for raw in repeated_a | repeated_b:
        a_ids = repeated_a.get(raw) or ([in_a[raw]] if raw in in_a else [])
        b_ids = repeated_b.get(raw) or ([in_b[raw]] if raw in in_b else [])
        common = [token_id for token_id in a_ids if token_id in b_ids]
        a_ids, b_ids = (common + [i for i in ids if i not in common] for ids in (a_ids, b_ids))
        pairs[raw], *others = zip_longest(a_ids, b_ids, fillvalue=ABSENT)
        seconds += others
    left, right = np.array([*pairs.values(), *seconds], dtype=np.int32).reshape(-1, 2).T
    cases = [np.arange(len(left)) >= len(pairs), left == right, right == ABSENT, left == ABSENT]
    outcomes = [Status.SECOND_SPELLING, Status.SAME_ID, Status.ONLY_A, Status.ONLY_B]
    statuses = np.select(cases, outcomes, Status.MOVED).astype(np.uint8)
    order = np.argsort(np.where(left == ABSENT, a.size + right, left))
    return Matching(left[order], right[order], statuses[order])


def _index(tokenizer: Tokenizer) -> tuple[dict[bytes, int], dict[bytes, list[int]]]:
    """An ID for each byte string, and all the IDs of those that have several, fallback bytes last."""
    ids: dict[bytes, int] = {}
    repeated: dict[bytes, list[int]] = {}
    for token_id, raw in enumerate(tokenizer.all_bytes):
        if raw is not None and ids.setdefault(raw, token_id) != token_id:
            repeated.setdefault(raw, [ids[raw]]).append(token_id)
    for same in repeated.values():
        same.sort(key=lambda token_id: (tokenizer.piece(token_id) or "").startswith("<0x"))
    return ids, repeated


def count_overlap(matching: Matching, names: Mapping[Side, str]) -> Overlap:
    same_id, moved, only_a, only_b = np.bincount(matching.statuses, minlength=4)[:4].tolist()
    size_a, size_b = (int(np.count_nonzero(ids != ABSENT)) for ids in (matching.a_ids, matching.b_ids))
    summary = _summarise(matching, names.get("a", "A"), names.get("b", "B"), same_id, moved, only_a, only_b)
    return Overlap(same_id + moved, same_id, moved, only_a, only_b, size_a, size_b, summary)


def _summarise(matching: Matching, a: str, b: str, same_id: int, moved: int, only_a: int, only_b: int) -> str:
    shared = same_id + moved
    if not shared:
        return f"{a} and {b} have no token in common."
    if not (moved or only_a or only_b):
        return f"{a} and {b} have the same {count(shared, 'token')} at the same IDs."
    if not moved and not (only_a and only_b):
        larger, smaller = (a, b) if only_a else (b, a)
        extra = count(only_a or only_b, "token")
        return f"{larger} keeps all of {smaller}'s tokens at the same IDs, and adds {extra}."
    share = f"{_share(shared, shared + only_a)} of the first, {_share(shared, shared + only_b)} of the second"
    opening = f"{a} and {b} share {count(shared, 'token')} ({share})"
    if not moved:
        return f"{opening}, all at the same IDs."
    is_moved = matching.statuses == Status.MOVED
    shifts = np.unique(matching.b_ids[is_moved] - matching.a_ids[is_moved])
    if len(shifts) == 1:
        start = matching.a_ids[is_moved].min()
        return f"{opening}, but {b} shifts {moved:,} of them by {shifts[0]:+,}, from ID {start:,} on."
    if same_id > moved:
        return f"{opening}, but {b} gives {moved:,} of them another ID."
    keep = f"only {same_id:,} of them" if same_id else "none of them"
    return f"{opening}, but {keep} {'has' if same_id <= 1 else 'have'} the same ID."


def _share(part: int, whole: int) -> str:
    return "all" if part == whole else percent(part / whole)
