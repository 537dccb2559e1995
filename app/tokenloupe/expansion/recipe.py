"""What the user asks for. A recipe is plain values: it crosses processes and is stored in the manifest."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from itertools import starmap
from operator import attrgetter
from typing import Any, Literal

from tokenloupe.formats.data.rows import DataSource

DEFAULT_METHOD = "reading"
FALLBACK_METHOD = "weighted"  # where the network cannot be run
MAX_TERMS = 100_000
MAX_TERM_CHARS = 200

TermKind = Literal["word", "special", "piece"]
Way = Literal["terms", "language", "prune", "transplant"]


@dataclass(frozen=True)
class Start:
    """How one term's rows begin. `tokens` are the old IDs to use, for the methods that take some."""

    method: str
    tokens: tuple[int, ...] = ()


@dataclass(frozen=True)
class Term:
    """Something to make one token.

    A `word` is any word, code or phrase, as it stands after a space. A `special` is a control marker. A
    `piece` is a part of words, in the vocabulary's own spelling.

    `variants` are further forms that get a token each, written with their leading space if they have one.
    None adds the form without a space where the corpus or the script calls for it.

    `meaning` is read in the term's place: a synonym or a sentence, or for a marker a description or a like
    token.
    """

    text: str
    kind: TermKind = "word"
    variants: tuple[str, ...] | None = None
    start: Start | None = None
    meaning: str = ""

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Term":
        start, variants, kind = value.get("start"), value.get("variants"), value.get("kind", "word")
        if not isinstance(value["text"], str) or kind not in ("word", "special", "piece"):
            raise ValueError(f"not a term: {value}")
        return cls(
            value["text"],
            kind,
            None if variants is None else tuple(map(str, variants)),
            Start(start["method"], tuple(map(int, start["tokens"]))) if start else None,
            str(value.get("meaning", "")),
        )


@dataclass(frozen=True)
class Language:
    """The terms are a language's pieces. They are judged together, by how well the model predicts it."""

    lifted: tuple[str, ...] = ()  # scripts whose words the pre-tokenizer no longer cuts at their marks
    merges: tuple[tuple[str, str], ...] = ()  # that make its pieces, ranked before the old ones

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Language":
        merges = tuple((str(left), str(right)) for left, right in value["merges"])
        return cls(tuple(map(str, value["lifted"])), merges)


@dataclass(frozen=True)
class Prune:
    """Keep at most `keep` tokens: those that the recipe's corpus needs most, or else exactly `ids`."""

    keep: int
    ids: tuple[int, ...] = ()


@dataclass(frozen=True)
class Transplant:
    tokenizer: str
    uses_weights: bool = True  # those beside that tokenizer, if there are any


Reshape = Language | Prune | Transplant
_WAYS: dict[type, Way] = {Language: "language", Prune: "prune", Transplant: "transplant"}


@dataclass(frozen=True)
class Recipe:
    model: str
    terms: tuple[Term, ...]
    method: str = DEFAULT_METHOD
    seed: int = 0
    data: DataSource | None = None
    whole_words: bool = False  # byte-level BPE only: look words up whole instead of adding merges
    reuse_reserved: bool = False  # markers take over reserved, untrained tokens while there are any
    pad_to: int = 1  # the number of rows becomes a multiple of this
    runs_network: bool = True  # if not, methods that would read the terms blend their pieces
    reshape: Reshape | None = None  # None adds the terms, each for its own sake

    @property
    def language(self) -> Language | None:
        return self.reshape if isinstance(self.reshape, Language) else None

    @property
    def way(self) -> Way:
        return _WAYS.get(type(self.reshape), "terms")

    def __reduce__(self) -> tuple[Any, ...]:
        """Thousands of terms go to a worker with every click, and tuples are quicker to pickle."""
        terms = list(map(attrgetter(*(each.name for each in fields(Term))), self.terms))
        return _unpickle_recipe, (vars(self) | {"terms": terms},)


def _unpickle_recipe(values: dict[str, Any]) -> Recipe:
    values["terms"] = tuple(starmap(Term, values["terms"]))
    return Recipe(**values)


@dataclass(frozen=True)
class Skipped:
    term: str
    reason: str
