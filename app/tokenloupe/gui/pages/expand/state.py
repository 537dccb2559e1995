"""All that the user has chosen in the wizard, and the results that later steps build on. No Qt."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

from tokenloupe.expansion.export import Exported
from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.manifest import Decision
from tokenloupe.expansion.mining import Mined
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Recipe, Start, Term
from tokenloupe.expansion.review import Review
from tokenloupe.expansion.rows import Rows
from tokenloupe.expansion.trial import Trial
from tokenloupe.formats.data import DataSource

_Made = TypeVar("_Made")
_VERSION = 1
_PLAIN = {"model": str, "typed": str, "markers": str, "seed": int, "whole_words": bool, "out": str}


@dataclass
class WizardState:
    model: str = ""
    typed: str = ""  # a term per line
    markers: str = ""  # separated by spaces
    pieces: tuple[Term, ...] = ()  # imported from continued training
    data: DataSource | None = None
    mined: Mined | None = None
    budget: int = 0  # how many of the mined terms are taken
    left_out: frozenset[str] = frozenset()
    variants: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the user's, by term
    whole_words: bool = False
    start: Start = field(default_factory=lambda: Start(DEFAULT_METHOD))  # for all terms
    starts: dict[str, Start] = field(default_factory=dict)  # for single terms
    labels: dict[int, str] = field(default_factory=dict)  # of the old tokens in those starts
    seed: int = 0
    out: str = ""

    review: Review | None = None
    trial: Trial | None = None
    rows: Rows | None = None  # if set, they are previewed and exported in place of the initial rows
    decisions: dict[str, Decision] = field(default_factory=dict)
    extras: dict[str, Any] = field(default_factory=dict)  # for the manifest
    attachments: dict[str, bytes] = field(default_factory=dict)  # further files to write
    exported: Exported | None = None
    _made: dict[str, tuple[object, Any]] = field(default_factory=dict, compare=False, repr=False)

    def bind(self, model: str) -> None:
        """Words carry over to another model; IDs, pieces and results do not."""
        if self.model not in ("", model):
            self.typed, self.pieces, self.mined, self.budget = self._typed_and_mined(), (), None, 0
            self.start = Start(DEFAULT_METHOD) if self.start.tokens else self.start
            self.starts = {term: start for term, start in self.starts.items() if not start.tokens}
            self.labels, self.extras, self.attachments, self.out = {}, {}, {}, ""
            self.review = self.trial = self.rows = self.exported = None
        self.model = model

    def mined_terms(self) -> list[Term]:
        return [candidate.term for candidate in self.mined.candidates[: self.budget]] if self.mined else []

    def terms(self) -> tuple[Term, ...]:
        """All that were asked for, ticked or not, with the variants that the user chose."""
        inputs = self.typed, self.pieces, self.markers, self.mined, self.budget, dict(self.variants)
        return self._recall("terms", inputs, self._list_terms)

    def _recall(self, name: str, inputs: object, make: Callable[[], _Made]) -> _Made:
        """The wizard asks on every change of any kind, and a list may hold thousands of terms."""
        if name not in self._made or self._made[name][0] != inputs:
            self._made[name] = inputs, make()
        return self._made[name][1]

    def _list_terms(self) -> tuple[Term, ...]:
        own = [
            *_typed_terms(self.typed),
            *self.pieces,
            *(Term(marker, "special") for marker in self.markers.split()),
        ]
        listed = {term.text for term in own}
        terms = [*own, *(term for term in self.mined_terms() if term.text not in listed)]
        chosen = ((term, self.variants.get(term.text)) for term in terms)
        return tuple(t if t.variants == forms else Term(t.text, t.kind, forms) for t, forms in chosen)

    def review_recipe(self) -> Recipe:
        return Recipe(self.model, self.terms(), data=self.data, whole_words=self.whole_words)

    def recipe(self, start: Start | None = None) -> Recipe:
        """The ticked terms as last reviewed, under `start` or the chosen method."""
        start = start or self.start
        shared = start if start.tokens else None

        def ticked_terms() -> tuple[Term, ...]:
            reviewed = [each.term for each in self.review.terms] if self.review else self.terms()
            ticked = ((t, self.starts.get(t.text, shared)) for t in reviewed if t.text not in self.left_out)
            return tuple(term if own is None else replace(term, start=own) for term, own in ticked)

        inputs = self.review or self.terms(), self.left_out, dict(self.starts), shared
        terms = self._recall("ticked", inputs, ticked_terms)
        return Recipe(self.model, terms, start.method, self.seed, self.data, self.whole_words)

    def _typed_and_mined(self) -> str:
        typed = self.typed.strip().split("\n") if self.typed.strip() else []
        listed = set(map(str.strip, typed))
        mined = [term.text for term in self.mined_terms() if term.kind == "word" and term.text not in listed]
        return "\n".join([*typed, *mined]) if mined else self.typed

    def to_json(self) -> dict[str, Any]:
        """The choices. Mined terms are kept as if they had been typed or imported."""
        pieces = [*self.pieces, *(term for term in self.mined_terms() if term.kind == "piece")]
        return {name: getattr(self, name) for name in _PLAIN} | {
            "version": _VERSION,
            "typed": self._typed_and_mined(),
            "pieces": [term.text for term in pieces],
            "left_out": sorted(self.left_out),
            "variants": {term: list(forms) for term, forms in self.variants.items()},
            "start": asdict(self.start),
            "starts": {term: asdict(start) for term, start in self.starts.items()},
            "labels": {str(token_id): label for token_id, label in self.labels.items()},
        }

    def restore(self, saved: dict[str, Any]) -> None:
        fresh = WizardState(data=self.data)
        for name, kind in _PLAIN.items():
            if isinstance(saved.get(name), kind):
                setattr(fresh, name, saved[name])
        fresh.pieces = tuple(Term(str(text), "piece") for text in saved.get("pieces", ()))
        fresh.left_out = frozenset(map(str, saved.get("left_out", ())))
        fresh.variants = {term: tuple(map(str, forms)) for term, forms in saved.get("variants", {}).items()}
        fresh.start = _start(saved.get("start", {}))
        fresh.starts = {term: _start(start) for term, start in saved.get("starts", {}).items()}
        fresh.labels = {int(token_id): str(label) for token_id, label in saved.get("labels", {}).items()}
        vars(self).update(vars(fresh))


def _typed_terms(typed: str) -> tuple[Term, ...]:
    return tuple(Term(line.strip()) for line in typed.strip().split("\n")) if typed.strip() else ()


def _start(saved: dict[str, Any]) -> Start:
    if saved.get("method") not in INITIALISERS:
        return Start(DEFAULT_METHOD)
    return Start(saved["method"], tuple(map(int, saved.get("tokens", ()))))
