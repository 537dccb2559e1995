"""Whether rows followed their strings, or stayed where a reference tokenizer had them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tokenloupe.checks.case import Case, Reference, optional
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.neighbours import nearest
from tokenloupe.rows.statistics import centred_cosines

_SAME_ROW = 0.7  # training rarely turns a row further than this; unrelated rows lie far below
_VERY_ROW = 0.98
_MOST_TRIED = 512


def comparable(case: Case, reference: Reference) -> dict[str, tuple[Matrix, Matrix]]:
    """The embedding and an untied head, each with the reference's, where they have the same width."""
    pairs = {}
    for name, now in (optional(lambda: case.matrices) or {}).items() if reference.checkpoint else ():
        before = optional(partial(getattr, reference.checkpoint, name))
        if before is not None and before.width == now.width:
            pairs[name] = now, before
    return pairs


def left_behind(case: Case, reference: Reference, ids: Sequence[int]) -> list[int] | None:
    """Those of `ids` whose row is still the reference's row for that ID; None if rows cannot be compared.

    Of many IDs a sample is tried, and all are returned if most of it stayed.
    """
    if reference.is_own:
        return list(ids)
    pairs = comparable(case, reference)
    stayed: set[int] = set()
    for now, before in pairs.values():
        shared = [item for item in ids if item < min(len(now), len(before))]
        tried = shared[:: -(-len(shared) // _MOST_TRIED) or 1]
        if not tried:
            continue
        here = centred_cosines(now, tried, before, tried)
        origins = np.array([reference.difference.moved.get(item, len(before)) for item in tried])
        there = np.where(
            origins < len(before), centred_cosines(now, tried, before, origins % len(before)), -1
        )
        hits = (here > _SAME_ROW) & (here > there + 1e-4)
        if hits.mean() > 0.5:
            stayed.update(shared if len(tried) < len(shared) else np.array(tried)[hits].tolist())
        else:  # a few lookalikes among many rows prove nothing
            stayed.update(np.array(tried)[hits & (here > _VERY_ROW)].tolist())
    return sorted(stayed) if pairs else None


def descends(now: Matrix, before: Matrix, start: int, stop: int) -> bool:
    """Whether the rows `[start, stop)` are the earlier matrix's, ID for ID, give or take training."""
    ids = _spread(start, min(stop, len(now), len(before)))
    return bool(ids) and bool(np.mean(centred_cosines(now, ids, before, ids) > _SAME_ROW) > 0.9)


def strayed(now: Matrix, before: Matrix, stop: int) -> dict[int, int]:
    """Some IDs below `stop` that hold another ID's row of the earlier matrix, each with that ID."""
    ids = _spread(0, min(stop, len(now), len(before)))
    odd = np.array(ids)[centred_cosines(now, ids, before, ids) < _SAME_ROW]
    odd = odd[:: max(1, len(odd) // 12)]
    if len(odd) < 3:
        return {}
    origins = [int(found.ids[0]) for found in nearest(before, now.finite_rows(odd), 1, "euclidean")]
    matches = centred_cosines(now, odd.tolist(), before, origins) > _VERY_ROW
    found = {int(item): origin for item, origin, holds in zip(odd, origins, matches, strict=True) if holds}
    # Rows that were all reset to one value also match one row.
    return found if len(set(found.values())) > len(odd) / 2 else {}


def _spread(start: int, stop: int) -> list[int]:
    """Even steps through a range, and its last IDs, where edits are most common."""
    ids = np.r_[np.linspace(start, stop - 1, 256), max(start, stop - 16) : stop]
    return np.unique(ids.astype(np.int64)).tolist() if stop > start else []
