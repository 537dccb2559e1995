"""How the tokens are laid out in lines."""

from dataclasses import dataclass

import numpy as np

from tokenloupe.behaviour.results import Surprise

_TOKENS_A_COLUMN = 3


@dataclass(frozen=True)
class Lines:
    """A column holds tokens of both models for the same text. Line `i` starts at column `firsts[i]`."""

    edges: list[np.ndarray]  # for each model, the first token of each column
    offsets: list[np.ndarray]  # for each model, the widths of all tokens before each
    lefts: np.ndarray  # the widths of all columns before each
    firsts: np.ndarray

    def __len__(self) -> int:
        return len(self.firsts) - 1

    def column_of(self, side: int, place: int) -> int:
        return min(int(np.searchsorted(self.edges[side], place, "right")), len(self.lefts) - 1) - 1

    def line_of(self, side: int, place: int) -> int:
        return int(np.searchsorted(self.firsts, self.column_of(side, place), "right")) - 1

    def spans(self, side: int, line: int) -> list[tuple[int, float, float]]:
        """The place, left edge and width of each token on a line. Tokens stretch to fill their column."""
        edges, offsets = self.edges[side], self.offsets[side]
        spans = []
        for column in range(self.firsts[line], self.firsts[line + 1]):
            first, stop = edges[column : column + 2].tolist()
            stretch = (self.lefts[column + 1] - self.lefts[column]) / max(1, offsets[stop] - offsets[first])
            left = self.lefts[column] - self.lefts[self.firsts[line]]
            for place in range(first, stop):
                width = offsets[place + 1] - offsets[place]
                spans.append((place, left + (offsets[place] - offsets[first]) * stretch, width * stretch))
        return spans


def break_lines(result: Surprise, widths: list[np.ndarray], room: int) -> Lines:
    """An answer starts a line, as does what follows a line end in it. A long region has several columns."""
    counts = [np.diff(each) for each in result.regions.edges]
    parts = np.maximum(1, -(-np.max(counts, axis=0) // _TOKENS_A_COLUMN))
    region = np.repeat(np.arange(len(parts)), parts)
    part = np.arange(len(region)) - np.repeat(np.cumsum(parts) - parts, parts)
    edges = [
        np.r_[own[region] + -(-part * count[region] // parts[region]), own[-1]]
        for own, count in zip(result.regions.edges, counts, strict=True)
    ]
    offsets = [np.r_[0, np.cumsum(each)] for each in widths]
    sizes = np.max([np.diff(each[own]) for each, own in zip(offsets, edges, strict=True)], axis=0)
    lefts = np.r_[0, np.cumsum(np.minimum(sizes, room))]
    model = result.model
    line_ends = [token_id for token_id, (text, _) in model.spellings.items() if (text or "").endswith("\n")]
    is_end = np.isin(model.ids, line_ends)
    is_end[:-1] &= ~is_end[1:]
    openers = np.r_[model.answer_starts, np.flatnonzero(is_end & model.loss) + 1]
    forced = np.r_[np.unique(np.searchsorted(edges[0], openers)), len(sizes)]
    firsts = [0]
    while (first := firsts[-1]) < len(sizes):
        fitting = np.searchsorted(lefts, lefts[first] + room, "right") - 1
        firsts.append(int(min(fitting, forced[np.searchsorted(forced, first, "right")])))
    return Lines(edges, offsets, lefts, np.array(firsts))
