"""Whether rows followed their strings, or stayed where a reference tokenizer had them."""

from collections.abc import Sequence

import numpy as np

from tokenloupe.checks.case import Case, Reference, optional
from tokenloupe.checks.rows import likeness
from tokenloupe.core.matrix import Matrix

_SAME_ROW = 0.7  # training rarely turns a row further than this; unrelated rows lie far below
_MOST_TRIED = 512


def comparable(case: Case, reference: Reference) -> list[tuple[Matrix, Matrix]]:
    """The embedding and an untied head, each with the reference's, where they have the same width."""
    earlier = reference.checkpoint
    matrices = optional(lambda: case.matrices) or {}
    pairs = [
        (matrix, optional(lambda name=name: getattr(earlier, name)))
        for name, matrix in matrices.items()
        if earlier
    ]  # type: ignore[misc]
    return [(now, before) for now, before in pairs if before is not None and before.width == now.width]


def left_behind(case: Case, reference: Reference, ids: Sequence[int]) -> list[int] | None:
    """Those of `ids` whose row is still the reference's row for that ID; None if rows cannot be compared.

    Of many IDs a sample is tried, and all are returned if most of it stayed.
    """
    if reference.is_own:
        return list(ids)
    pairs = comparable(case, reference)
    stayed: set[int] = set()
    for now, before in pairs:
        shared = [item for item in ids if item < min(len(now), len(before))]
        tried = shared[:: -(-len(shared) // _MOST_TRIED) or 1]
        if not tried:
            continue
        here = likeness(now, tried, before, tried)
        origins = np.array([reference.difference.moved.get(item, len(before)) for item in tried])
        there = np.where(origins < len(before), likeness(now, tried, before, origins % len(before)), -1)
        hits = (here > _SAME_ROW) & (here > there + 1e-4)
        stayed.update(
            shared if len(tried) < len(shared) and hits.mean() > 0.5 else np.array(tried)[hits].tolist()
        )
    return sorted(stayed) if pairs else None


def descends(case: Case, reference: Reference) -> bool:
    """Whether the embedding is the reference's, ID for ID, give or take training."""
    for now, before in comparable(case, reference)[:1]:
        stop = min(len(now), len(before), reference.tokenizer.size)
        ids = np.unique(
            np.r_[np.linspace(0, stop - 1, 128), max(0, stop - 32) : stop].astype(np.int64)
        ).tolist()
        return bool(np.mean(likeness(now, ids, before, ids) > _SAME_ROW) > 0.9)
    return False
