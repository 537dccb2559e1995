"""The three ways to colour rows."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from tokenloupe.gui.pages.embeddings.plotting.cloud import Colour
from tokenloupe.gui.pages.embeddings.plotting.legend import Grouping
from tokenloupe.vocabulary.traits import SCRIPTS, Kind

# The blue and orange of A and B come last, because the text's marks use them.
_SCRIPT_COLOURS = (4, 2, 3, 5, 6, 0, 1)
_KIND_GROUPS: Mapping[str, tuple[Colour, tuple[Kind, ...]]] = {
    "Word start": (4, (Kind.WORD_START,)),
    "Word piece": (2, (Kind.WORD_PIECE,)),
    "Number": (5, (Kind.NUMBER,)),
    "Symbol, space": (3, (Kind.PUNCTUATION, Kind.WHITESPACE)),
    "Bytes": (1, (Kind.PARTIAL_BYTES,)),
    "Added, special": ("bad", (Kind.ADDED, Kind.SPECIAL)),
    "No token": ("muted", (Kind.NO_TOKEN,)),
}
_NORM_PERCENTILES = (2, 20, 50, 80, 98)
# From cool to warm, at a lightness that shows on both themes.
_NORM_COLOURS = ("#7b4fd6", "#3a7fd9", "#27b0b8", "#8fbd3f", "#eda21a", "#e0472c")


def by_script(scripts: np.ndarray) -> Grouping:
    """The commonest scripts get a colour each, and the rest share grey."""
    counts = np.bincount(scripts, minlength=len(SCRIPTS))
    named = [i for i in np.argsort(-counts, kind="stable").tolist() if counts[i] and i != 1]
    named = named[: len(_SCRIPT_COLOURS)]
    places = np.full(len(SCRIPTS), len(named), np.uint8)
    places[named] = range(len(named))
    names = [*(SCRIPTS[i] for i in named), "Other"]
    return Grouping(places[scripts], names, [*_SCRIPT_COLOURS[: len(named)], "muted"])


def by_kind(kinds: np.ndarray) -> Grouping:
    places = np.zeros(len(Kind), np.uint8)
    for place, (_, members) in enumerate(_KIND_GROUPS.values()):
        places[list(members)] = place
    return Grouping(places[kinds], list(_KIND_GROUPS), [colour for colour, _ in _KIND_GROUPS.values()])


def by_norm(norms: np.ndarray) -> Grouping:
    """Bands between percentiles, so that one huge row cannot flatten the scale."""
    finite = np.isfinite(norms)
    # Sorting outright is faster than numpy's percentile.
    ordered = np.sort(norms[finite]) if finite.any() else np.zeros(1)
    edges = ordered[(len(ordered) - 1) * np.array(_NORM_PERCENTILES) // 100]
    groups = np.zeros(len(norms), np.uint8)
    for edge in edges:
        groups += norms >= edge
    groups[~finite] = len(_NORM_COLOURS)
    shown = [f"{edge:.3g}" for edge in edges]
    bands = [f"{low}–{high}" for low, high in pairwise(shown)]
    names = [f"Below {shown[0]}", *bands, f"From {shown[-1]}", "Not finite"]
    return Grouping(groups, names, [*_NORM_COLOURS, "text"])
