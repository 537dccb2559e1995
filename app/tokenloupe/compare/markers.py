"""Lining up what two templates write between the messages, so that only the tokens that differ stand out."""

from difflib import SequenceMatcher

import numpy as np

from tokenloupe.compare.lanes import Lane
from tokenloupe.core.alignment import OTHER_ID, SAME, SPLIT, Alignment

_MOST_TOKENS = 3000  # the matching takes quadratic time


def align_markers(alignment: Alignment, a: Lane, b: Lane) -> Alignment:
    """Divide each region of inserted tokens into the tokens that both lanes have, and the rest."""
    edges = alignment.text_edges.tolist(), alignment.a_edges.tolist(), alignment.b_edges.tolist()
    text_edges, a_edges, b_edges = edges
    regions = []
    for region, kind in enumerate(alignment.kinds.tolist()):
        position, a_first, b_first = (each[region] for each in edges)
        ours, theirs = slice(a_first, a_edges[region + 1]), slice(b_first, b_edges[region + 1])
        is_inserted = a.encoding.inserted[ours].all() and b.encoding.inserted[theirs].all()
        if not is_inserted or max(ours.stop - a_first, theirs.stop - b_first) > _MOST_TOKENS:
            regions.append((position, a_first, b_first, kind))
            continue
        matcher = SequenceMatcher(None, _texts(a, ours), _texts(b, theirs), autojunk=False)
        for tag, a_start, a_stop, b_start, _ in matcher.get_opcodes():
            for step in range(a_stop - a_start if tag == "equal" else 1):
                in_a, in_b = a_first + a_start + step, b_first + b_start + step
                if tag == "equal":
                    kind = SAME if a.encoding.ids[in_a] == b.encoding.ids[in_b] else OTHER_ID
                regions.append((position, in_a, in_b, kind if tag == "equal" else SPLIT))
    positions, in_as, in_bs, kinds = np.array([*regions, (text_edges[-1], a_edges[-1], b_edges[-1], SAME)]).T
    return Alignment(positions, in_as, in_bs, kinds[:-1].astype(np.int8))


def _texts(lane: Lane, tokens: slice) -> list[str]:
    return [lane.texts[entry] for entry in lane.entries[tokens].tolist()]
