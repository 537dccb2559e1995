"""What each row of a model was trained for, and whether a tokenizer's IDs hit the right ones."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from tokenloupe.core.alignment import DROPPED
from tokenloupe.core.errors import InputError
from tokenloupe.core.fit import Fit, judge_fit
from tokenloupe.core.matrix import Matrix
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.loading import load_checkpoint
from tokenloupe.sources import SIDES, Setup, Side, TokenizerSource

RowVerdict = Literal["right", "wrong", "out-of-range", "unknown"]
Candidate = Side | Literal["own"]

Hit = tuple[RowVerdict | None, str | None, str]

_PREFERENCE = ("fits", "partly", "cannot-tell")
_fits: WeakKeyDictionary[Matrix, WeakKeyDictionary[Tokenizer, Fit]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Assessment:
    """How A, B and the model's own tokenizer fit its weights, and which of them names the rows."""

    fits: dict[Candidate, Fit]
    labeller: TokenizerSource | None  # None when no tokenizer at hand fits
    labelled_by: Candidate | None
    labelled_rows: int  # rows from here on are padding
    rows: int
    without_row: dict[Candidate, int]  # how many of each tokenizer's IDs lie past the last row

    @property
    def alarm(self) -> bool:
        return "own" in self.fits and self.fits["own"].verdict in ("partly", "does-not-fit")

    @property
    def misfit(self) -> Side | None:
        """A tokenizer that a sound model could be made to take: B if it does not match, or else A."""
        sides = (side for side in reversed(SIDES) if side in self.fits)
        misfits = (side for side in sides if self.fits[side].verdict == "does-not-fit")
        return next(misfits, None) if "own" in self.fits and not self.alarm else None

    @property
    def labels_note(self) -> str:
        if self.labeller is None or self.labelled_by is None:
            return "No tokenizer here matches these weights, so rows are shown by number."
        who = "the model's own tokenizer" if self.labelled_by == "own" else self.labelled_by.upper()
        verdict = self.fits[self.labelled_by].verdict
        caveat = {"fits": "", "partly": ", where it matches the weights"}.get(verdict, ", unconfirmed")
        return f"Rows are named by {who}{caveat}."


class RowNames:
    """Names a model's rows with whichever tokenizer at hand fits the weights; its own wins a tie."""

    def __init__(self, setup: Setup) -> None:
        assert setup.model is not None
        self.checkpoint = load_checkpoint(setup.model)
        self.rows = len(self.checkpoint.embedding)
        sources: dict[Candidate, TokenizerSource] = {"own": TokenizerSource(setup.model)}
        self.tokenizers: dict[Candidate, Tokenizer] = {}
        with suppress(InputError):  # weights without a usable tokenizer still have rows to show
            self.tokenizers["own"] = sources["own"].open()
        for side, source in setup.tokenizers.items():
            sources[side] = source
            self.tokenizers[side] = source.open()
        self.fits = {name: _fit(each, self.checkpoint.embedding) for name, each in self.tokenizers.items()}
        self._hits = _hits_of(self.checkpoint, *self.tokenizers.items())
        usable = [name for name, fit in self.fits.items() if fit.verdict in _PREFERENCE]
        self.labelled_by = min(
            usable, key=lambda name: _PREFERENCE.index(self.fits[name].verdict), default=None
        )
        self.labeller = self.tokenizers[self.labelled_by] if self.labelled_by else None
        self.assessment = Assessment(
            self.fits,
            sources[self.labelled_by] if self.labelled_by else None,
            self.labelled_by,
            min(self.rows, self.labeller.size) if self.labeller else self.rows,
            self.rows,
            {name: max(0, each.size - self.rows) for name, each in self.tokenizers.items()},
        )

    def real_rows(self, matrix: Matrix) -> np.ndarray:
        """A mask without the padding rows."""
        return np.arange(len(matrix)) < self.assessment.labelled_rows

    @cached_property
    def _unnamed_ranges(self) -> list[range]:
        return self._failing_ranges(self.labelled_by) if self.labelled_by else []

    def _failing_ranges(self, candidate: Candidate) -> list[range]:
        fit = self.fits[candidate]
        parts = fit.ranges if fit.verdict == "partly" else ()
        return [range(part.start, part.stop) for part in parts if part.fails]

    def _is_named(self, row: int) -> bool:
        return row < self.assessment.labelled_rows and not any(row in part for part in self._unnamed_ranges)

    def text(self, row: int) -> str | None:
        return self.labeller.text(row) if self.labeller and self._is_named(row) else None

    def label(self, row: int) -> str:
        if row >= self.rows:
            return "<no row>"
        if row >= self.assessment.labelled_rows:
            return "<padding>"
        return self.labeller.label(row) if self.labeller and self._is_named(row) else f"<row {row}>"

    def hits(self, side: Side, ids: list[int]) -> list[Hit]:
        """The verdict on each ID, with the text and label of its row."""
        known = self._hits.setdefault(side, {DROPPED: (None, None, "")})
        for row in set(ids).difference(known):
            known[row] = self.verdict(side, row), self.text(row), self.label(row)
        return list(map(known.__getitem__, ids))

    def verdict(self, side: Side, token_id: int) -> RowVerdict:
        if token_id >= self.rows:
            return "out-of-range"
        if self.labeller is None or self.labelled_by is None:
            return "wrong" if self.fits[side].verdict == "does-not-fit" else "unknown"
        if self.fits[self.labelled_by].verdict == "cannot-tell":
            return "unknown"
        tokenizer = self.tokenizers[side]
        if not self._is_named(token_id):
            misses = any(token_id in part for part in self._failing_ranges(side))
            is_padding = self.labelled_by == "own" and token_id >= self.labeller.size
            return "wrong" if misses or is_padding or self.fits[side].verdict == "does-not-fit" else "unknown"
        if tokenizer is self.labeller or tokenizer.token_bytes(token_id) == self.labeller.token_bytes(
            token_id
        ):
            return "right"
        both_unknown = tokenizer.unknown_id == token_id == self.labeller.unknown_id
        return "right" if both_unknown else "wrong"


@lru_cache(maxsize=1)
def _hits_of(*sources: object) -> dict[Side, dict[int, Hit]]:
    """Kept from one keystroke to the next, for as long as the same files are open."""
    return {}


def _fit(tokenizer: Tokenizer, matrix: Matrix) -> Fit:
    known = _fits.setdefault(matrix, WeakKeyDictionary())
    if tokenizer not in known:
        twins = (fit for other, fit in known.items() if other.spec_json == tokenizer.spec_json)
        known[tokenizer] = next(twins, None) or judge_fit(tokenizer, matrix)
    return known[tokenizer]


def assess(setup: Setup) -> Assessment:
    return RowNames(setup).assessment
