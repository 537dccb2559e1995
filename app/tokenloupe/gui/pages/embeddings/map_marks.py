"""The current text and the selected token, as marks and lines on the map."""

import numpy as np

from tokenloupe.gui.pages.embeddings.plotting.cloud import Links, Marker
from tokenloupe.gui.session import Selection
from tokenloupe.vocabulary.hits import Hits


def hit_marks(hits: Hits, rows: int) -> list[Marker]:
    """A circle for A, a square for B, and a neutral circle for a row that both hit."""
    a, b = (set(hits.ids[side].tolist()) if side in hits.ids else set() for side in "ab")
    marks = [Marker(row, "b_edge", "square", label_fill="b_fill") for row in sorted(b - a)]
    marks += [Marker(row, "a_edge", "circle", label_fill="a_fill") for row in sorted(a - b)]
    marks += [Marker(row, "text", "circle", label_fill="same") for row in sorted(a & b)]
    return [mark for mark in marks if mark.point < rows]


def hit_links(hits: Hits, rows: int, in_order: bool) -> list[Links]:
    def with_rows(pairs: np.ndarray) -> np.ndarray:
        return np.unique(pairs[(pairs < rows).all(axis=1) & (pairs[:, 0] != pairs[:, 1])], axis=0)

    if len(hits.ids) == 2 and not in_order:
        return [Links(with_rows(hits.pairs), "text")]
    return [
        Links(with_rows(np.column_stack([ids[:-1], ids[1:]])), f"{side}_edge", dashed=side == "b")
        for side, ids in hits.ids.items()
    ]


def selected_rows(selection: Selection | None, rows: int) -> list[int]:
    ids = (selection.row, selection.a, selection.b) if selection else ()
    return [row for row in ids if row is not None and 0 <= row < rows]
