"""What one or two models made of a text, token by token."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

Tone = Literal["", "warning", "bad"]
Measure = Literal["surprise", "change", "stop"]


@dataclass(frozen=True)
class Verdict:
    sentence: str
    tone: Tone = ""
    measure: Measure = "surprise"  # the one that shows it
    place: int | None = None  # of the model's token that shows it best


@dataclass(frozen=True)
class Expected:
    id: int
    label: str
    chance: float


@dataclass(frozen=True)
class Track:
    """One model's reading. What has not been worked out is NaN.

    `bits`, `stop` and the likeliest tokens have one more entry than `ids`: for what follows the last token.
    """

    source: str
    name: str
    rows: int
    stops: tuple[int, ...]
    ids: np.ndarray
    loss: np.ndarray  # true for the tokens that carry loss; for all of a plain text
    answer_starts: np.ndarray  # the places of the answers' first tokens
    answer_ends: np.ndarray  # the places at which a stop token is due
    bits: np.ndarray
    stop: np.ndarray  # the probability of stopping, instead of writing this token
    top_ids: np.ndarray
    top_chances: np.ndarray
    not_finite: np.ndarray  # true where the network itself gave NaN
    spellings: dict[int, tuple[str | None, str]]  # by ID: as a person reads it, and as screens show it

    def label(self, place: int) -> str:
        return self.spellings[int(self.ids[place])][1] if place < len(self.ids) else "the end"

    def first_without_row(self, rows: int) -> int | None:
        places = np.flatnonzero((self.ids < 0) | (self.ids >= rows))
        return int(places[0]) if len(places) else None

    def expected(self, place: int) -> list[Expected]:
        """The likeliest tokens at a place; none for the first."""
        pairs = zip(self.top_ids[place].tolist(), self.top_chances[place].tolist(), strict=True)
        return [Expected(each, self.spellings[each][1], chance) for each, chance in pairs if chance >= 0]

    @property
    def bits_per_token(self) -> float | None:
        return mean(self.bits[:-1][self.loss])


@dataclass(frozen=True)
class Regions:
    """Region `i` holds the tokens from `edges[i]` up to `edges[i + 1]` of each model."""

    edges: tuple[np.ndarray, ...]
    sizes: np.ndarray  # in bytes

    def sums(self, side: int, values: np.ndarray) -> np.ndarray:
        """Of a value for each token; NaN where one of them is."""
        edges = self.edges[side]
        owners = np.repeat(np.arange(len(self.sizes)), np.diff(edges))
        return np.bincount(owners, values[: edges[-1]], len(self.sizes))

    def of(self, side: int, place: int) -> int:
        return min(int(np.searchsorted(self.edges[side], place, "right")), len(self.sizes)) - 1


@dataclass(frozen=True)
class ScoredToken:
    """`bits`, `kl` and `stop` are None for the first token, which nothing predicts."""

    id: int
    text: str | None
    bits: float | None
    kl: float | None  # KL(model ‖ other) in nats; None too unless both read the same IDs
    stop: float | None  # the probability of a stop token in its place
    loss: bool


@dataclass(frozen=True)
class Surprise:
    """`tokens` and `other_tokens` have the values token by token; the tracks have them as arrays."""

    tracks: tuple[Track, ...]  # the model's, then the other's
    regions: Regions  # a token each, unless the two read other IDs
    kl: np.ndarray | None  # None unless both read the same IDs
    base: str | None = None  # the model's, as its files tell
    data: str | None = None
    rules: str = ""  # by which a sample was prepared
    verdict: Verdict = Verdict("Reading…")
    notes: tuple[str, ...] = ()

    @property
    def model(self) -> Track:
        return self.tracks[0]

    @property
    def other(self) -> Track | None:
        return self.tracks[1] if self.tracks[1:] else None

    @property
    def by_bytes(self) -> bool:
        """Whether the two read other IDs, so that only bits per byte can be compared."""
        return self.other is not None and self.kl is None

    @cached_property
    def tokens(self) -> list[ScoredToken]:
        return _tokens(self.model, self.kl)

    @cached_property
    def other_tokens(self) -> list[ScoredToken]:
        return _tokens(self.other, self.kl) if self.other else []

    def counterpart(self, side: int, place: int, to: int) -> int:
        """The place at which one model starts on the text of another's token."""
        return place if side == to else int(self.regions.edges[to][self.regions.of(side, place)])

    @property
    def region_loss(self) -> np.ndarray:
        """True for the regions in which the model has tokens, all with loss."""
        return (self.regions.sums(0, ~self.model.loss) == 0) & (np.diff(self.regions.edges[0]) > 0)

    def region_rates(self, side: int) -> np.ndarray:
        """Bits per byte. NaN where a model has no token, or there is no text."""
        has_both = (np.diff(self.regions.edges[side]) > 0) & (self.regions.sizes > 0)
        bits = self.regions.sums(side, self.tracks[side].bits)
        return np.where(has_both, bits / np.maximum(1, self.regions.sizes), np.nan)

    @property
    def changes(self) -> np.ndarray:
        """For each region, the KL; with two tokenizers, how far the bits per byte lie apart."""
        if self.kl is not None:
            return self.kl[:-1]
        return np.abs(self.region_rates(0) - self.region_rates(-1))

    @property
    def bits_per_byte(self) -> list[float | None]:
        """Of each model, over the same text: the regions with loss that all have scored."""
        rates = np.array([self.region_rates(side) for side in range(len(self.tracks))])
        counted = self.region_loss & ~np.isnan(rates).any(0)
        sizes = self.regions.sizes[counted]
        return [float(rate[counted] @ sizes / sizes.sum()) if counted.any() else None for rate in rates]

    @property
    def unit(self) -> str:
        return "bits per byte" if self.by_bytes else "bits per token"

    @property
    def costs(self) -> list[float | None]:
        """Of each model, in `unit`."""
        return self.bits_per_byte if self.by_bytes else [track.bits_per_token for track in self.tracks]

    @property
    def mean_kl(self) -> float | None:
        return None if self.kl is None else mean(self.kl[:-1][self.model.loss])

    def worst_first(self, measure: Measure) -> np.ndarray:
        """The model's places, of those with loss if there are any. For "stop", the answers' ends lead."""
        model = self.model
        if measure == "change":
            values = np.full(len(model.ids) + 1, np.nan)
            values[self.regions.edges[0][:-1]] = self.changes
        elif measure == "stop":
            values = model.stop.copy()
            values[model.answer_ends] = 2 - values[model.answer_ends]
        else:
            values = model.bits
        values = values[:-1]
        places = np.flatnonzero(~np.isnan(values) & (model.loss | ~model.loss.any()))
        return places[np.argsort(-values[places], kind="stable")]


def mean(values: np.ndarray) -> float | None:
    """Of those that have been worked out."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def _tokens(track: Track, kl: np.ndarray | None) -> list[ScoredToken]:
    columns = track.bits, np.full(len(track.ids), np.nan) if kl is None else kl, track.stop
    bits, kls, stops = (np.where(np.isnan(each), None, each).tolist() for each in columns)  # type: ignore[call-overload]
    return [
        ScoredToken(
            token_id, track.spellings[token_id][0], bits[at], kls[at], stops[at], bool(track.loss[at])
        )
        for at, token_id in enumerate(track.ids.tolist())
    ]
