"""All that the user has chosen in the wizard, and how a workspace keeps it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar, get_args

from tokenloupe.expansion.initialisers import INITIALISERS
from tokenloupe.expansion.manifest import Decision
from tokenloupe.expansion.mining import Mined
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Prune, Recipe, Reshape, Start, Term, Transplant, Way
from tokenloupe.expansion.reshaping.pruning import PruningCurve
from tokenloupe.expansion.review import Review
from tokenloupe.expansion.training import Settings
from tokenloupe.formats.data import DataSource

_Made = TypeVar("_Made")
_PLAIN: dict[str, Any] = {
    **dict.fromkeys(("model", "typed", "markers", "donor", "out", "tokenizer"), str),
    **dict.fromkeys(
        (
            "whole_words",
            "reuse_reserved",
            "runs_network",
            "distils",
            "refines",
            "with_script",
            "lifts",
            "uses_weights",
        ),
        bool,
    ),
    **dict.fromkeys(("seed", "pad_to", "rows", "keep"), int),
    "minutes": int | float,
}


@dataclass
class Choices:
    model: str = ""
    typed: str = ""  # a term per line
    markers: str = ""  # separated by spaces
    pieces: tuple[Term, ...] = ()  # imported from continued training
    data: DataSource | None = None
    mined: Mined | None = None
    budget: int = 0  # how many of the mined terms are taken
    left_out: frozenset[str] = frozenset()
    variants: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the user's, by term
    decisions: dict[str, Decision] = field(default_factory=dict)
    whole_words: bool = False
    reuse_reserved: bool = False
    pad_to: int = 1
    runs_network: bool = True
    start: Start = field(default_factory=lambda: Start(DEFAULT_METHOD))  # for all terms
    starts: dict[str, Start] = field(default_factory=dict)  # for single terms
    labels: dict[int, str] = field(default_factory=dict)  # of the old tokens in those starts
    meanings: dict[str, str] = field(default_factory=dict)  # synonyms and descriptions, by term
    seed: int = 0
    distils: bool = True
    refines: bool = False
    settings: Settings = field(default_factory=Settings)
    minutes: float | None = None  # the time budget
    donor: str = ""
    with_script: bool = False
    out: str = ""
    way: Way = "terms"
    language: Mined | None = None  # mined anew from the corpus, so a workspace does not keep it
    rows: int = 2000  # to spend on it
    lifts: bool = True
    curve: PruningCurve | None = None  # measured anew too
    keep: int = 0  # tokens, when pruning
    tokenizer: str = ""  # to transplant
    uses_weights: bool = True
    _made: dict[str, tuple[object, Any]] = field(default_factory=dict, compare=False, repr=False)

    def bind(self, model: str) -> None:
        """Words carry over to another model; IDs and pieces do not."""
        if self.model not in ("", model):
            self.typed = self._typed_and_mined()
            self.pieces = ()
            self.mined = None
            self.budget = 0
            self.start = Start(DEFAULT_METHOD) if self.start.tokens else self.start
            self.starts = {term: start for term, start in self.starts.items() if not start.tokens}
            self.labels = {}
            self.out = ""
            self.language = None
            self.curve = None
            self.keep = 0
            self.runs_network = True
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

    def _language_taken(self) -> Mined | None:
        mined = self.language
        return mined and self._recall("language", (mined, self.rows), lambda: mined.up_to(self.rows))

    def reshape(self) -> Reshape | None:
        """None for terms, and while something is still to be chosen."""
        if self.way == "language" and (taken := self._language_taken()) and taken.candidates:
            return taken.language
        if self.way == "prune" and self.curve and self.keep:
            return Prune(self.keep)
        return (
            Transplant(self.tokenizer, self.uses_weights)
            if self.way == "transplant" and self.tokenizer
            else None
        )

    def listed_recipe(self) -> Recipe:
        """All terms, ticked or not, with the choices that decide their tokens."""
        if self.way != "terms":
            taken = self._language_taken() if self.way == "language" else None
            pieces = tuple(each.term for each in taken.candidates) if taken else ()
            return Recipe(self.model, pieces, data=self.data, reshape=self.reshape())
        options: dict[str, Any] = {
            name: getattr(self, name) for name in ("whole_words", "reuse_reserved", "pad_to")
        }
        return Recipe(self.model, self.terms(), data=self.data, **options)

    def recipe(self, review: Review | None) -> Recipe:
        """The ticked terms, with the variants that `review` showed for them."""
        shared = self.start if self.start.tokens else None

        def ticked_terms() -> tuple[Term, ...]:
            listed = [each.term for each in review.terms] if review else self.terms()
            return tuple(
                Term(
                    t.text, t.kind, t.variants, self.starts.get(t.text, shared), self.meanings.get(t.text, "")
                )
                for t in listed
                if t.text not in self.left_out
            )

        inputs = review or self.terms(), self.left_out, dict(self.starts), dict(self.meanings), shared
        terms = self._recall("ticked", inputs, ticked_terms)
        return replace(
            self.listed_recipe(),
            terms=terms,
            method=self.start.method,
            seed=self.seed,
            runs_network=self.runs_network,
        )

    def _typed_and_mined(self) -> str:
        typed = self.typed.strip().split("\n") if self.typed.strip() else []
        listed = set(map(str.strip, typed))
        mined = [term.text for term in self.mined_terms() if term.kind == "word" and term.text not in listed]
        return "\n".join([*typed, *mined]) if mined else self.typed

    def to_json(self) -> dict[str, Any]:
        """The choices. Mined terms are kept as if they had been typed or imported."""
        pieces = [*self.pieces, *(term for term in self.mined_terms() if term.kind == "piece")]
        return {name: getattr(self, name) for name in _PLAIN} | {
            "way": self.way,
            "typed": self._typed_and_mined(),
            "pieces": [term.text for term in pieces],
            "left_out": sorted(self.left_out),
            "variants": {term: list(forms) for term, forms in self.variants.items()},
            "start": asdict(self.start),
            "starts": {term: asdict(start) for term, start in self.starts.items()},
            "labels": {str(token_id): label for token_id, label in self.labels.items()},
            "meanings": dict(self.meanings),
            "decisions": {term: asdict(decision) for term, decision in self.decisions.items()},
            "settings": asdict(self.settings),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        fresh = Choices(data=self.data)
        for name, kind in _PLAIN.items():
            if isinstance(saved.get(name), kind):
                setattr(fresh, name, saved[name])
        fresh.way = saved["way"] if saved.get("way") in get_args(Way) else "terms"
        fresh.pieces = tuple(Term(str(text), "piece") for text in saved.get("pieces", ()))
        fresh.left_out = frozenset(map(str, saved.get("left_out", ())))
        fresh.variants = {term: tuple(map(str, forms)) for term, forms in saved.get("variants", {}).items()}
        fresh.start = _start(saved.get("start", {}))
        fresh.starts = {term: _start(start) for term, start in saved.get("starts", {}).items()}
        fresh.labels = {int(token_id): str(label) for token_id, label in saved.get("labels", {}).items()}
        fresh.meanings = {term: str(meaning) for term, meaning in saved.get("meanings", {}).items()}
        decisions = saved.get("decisions", {}).items()
        fresh.decisions = {
            term: Decision(str(each["verdict"]), str(each["note"])) for term, each in decisions
        }
        fresh.settings = Settings(**saved.get("settings", {}))
        vars(self).update(vars(fresh))


def _typed_terms(typed: str) -> tuple[Term, ...]:
    return tuple(Term(line.strip()) for line in typed.strip().split("\n")) if typed.strip() else ()


def _start(saved: dict[str, Any]) -> Start:
    if saved.get("method") not in INITIALISERS:
        return Start(DEFAULT_METHOD)
    return Start(saved["method"], tuple(map(int, saved.get("tokens", ()))))
