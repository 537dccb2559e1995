"""The ways to start a new token's rows. To add one, write a function and register it with `@initialiser`."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import regex

from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import row_norms, unit_rows
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.old_rows import OldRows
from tokenloupe.expansion.reading.terms import TermReading, spelling_of
from tokenloupe.expansion.recipe import Term

_RANDOM_DEVIATION = 0.02
_TRANSFORMERS_DEVIATION = 1e-9**0.5  # as a share of the old rows' own
_SIMILAR_WORDS = 8
_SPELT_OUT = 0.6  # pieces a character
_COMMONNESS_REMOVED = 0.8  # from a term's pieces, which are far commoner than the term
_MARKER_MEANING, _MARKER_OWN = 0.4, 0.65  # of an ordinary row's distance from the mean
_MARKER_DRAWS, _MARKER_RARE = 128, 7


class Blend(NamedTuple):
    """Weights of five rows' distances from the mean row. benchmarks/expansion_quality.py measures them."""

    alike: float  # the words that the model reads as it reads the term
    mapped: float  # the row that its state predicts
    first: float  # its first piece: a head must write the term where it wrote that
    last: float
    pieces: float  # their mean


TIED = Blend(0.6, 0.4, 0.36, 0, 0)
INPUT = Blend(0.5, 0.6, 0.15, 0.25, 0)  # beside an untied head
ENCODER = Blend(0.5, 0.8, 0, 0, 0.3)
HEAD = Blend(0.3, 0.25, 0.6, 0, 0)
PIECES = Blend(0, 0, 0, 0, 1)


class Row(NamedTuple):
    """A token's float32 values. A tied model uses only `input`; one without a bias ignores `bias`."""

    input: np.ndarray
    head: np.ndarray
    bias: float


@dataclass(frozen=True)
class Request:
    old: OldRows
    token: NewToken
    chosen: tuple[int, ...]  # old IDs that the user picked, if any
    seed: int
    term: Term
    reading: TermReading | None  # for methods that read, where the network can be run

    def random(self) -> np.random.Generator:
        """Seeded by the token's spelling, so that other terms do not change its draw."""
        return np.random.default_rng([self.seed, zlib.crc32(self.token.piece.encode())])

    def blend(self, ids: tuple[int, ...], input_slope: float = 0, head_slope: float = 0) -> Row:
        """Old rows weighted by softmax(slope × place). They sum to 1: scaling a head row wrecks its logit."""
        old = self.old
        input_weights, head_weights = _softmax(input_slope, len(ids)), _softmax(head_slope, len(ids))
        row = input_weights @ old.embedding.rows(ids)
        head = row if old.head is None else head_weights @ old.head.rows(ids)
        return Row(row, head, 0.0 if old.bias is None else float(head_weights @ old.bias[list(ids)]))


def _softmax(slope: float, length: int) -> np.ndarray:
    logits = slope * np.arange(length)
    weights = np.exp(logits - logits.max())
    return (weights / weights.sum()).astype(np.float32)


Make = Callable[[Request], Row]


@dataclass(frozen=True)
class Initialiser:
    name: str
    title: str
    description: str
    make: Make
    needs_token: bool  # it cannot run until the user has picked a token
    reads: bool  # it uses `Request.reading`


INITIALISERS: dict[str, Initialiser] = {}


def initialiser(
    name: str, title: str, needs_token: bool = False, reads: bool = False
) -> Callable[[Make], Make]:
    """The function's docstring is what the wizard shows."""

    def register(make: Make) -> Make:
        description = " ".join((make.__doc__ or "").split())
        INITIALISERS[name] = Initialiser(name, title, description, make, needs_token, reads)
        return make

    return register


def follows_meaning(term: Term, method: str) -> bool:
    """Whether a row that started by `method` came from the user's description. Blends of pieces ignore it."""
    has_tokens = bool(term.start and term.start.tokens)
    return bool(term.meaning) and method in INITIALISERS and INITIALISERS[method].reads and not has_tokens


def automatic_methods() -> list[str]:
    return [name for name, method in INITIALISERS.items() if not method.needs_token]


def check_automatic(method: str) -> None:
    if method not in automatic_methods():
        raise InputError(
            method, "It is not an initialiser for all terms.", f"Use {', '.join(automatic_methods())}."
        )


@initialiser("reading", "Reading", reads=True)
def reading(request: Request) -> Row:
    """The words that the model's first layers read as they read the term, and the row that this predicts."""
    old, read, ids = request.old, request.reading, request.token.old_ids
    if request.term.kind == "special":
        return _marker(request)
    assert read is not None
    width, is_helper = old.embedding.width, request.token.role == "helper"
    # What is read of a fragment is partly noise; so is an unknown word that is spelt letter by letter.
    is_spelt_out = not read.is_known and len(ids) > _SPELT_OUT * len(request.token.term)
    trust = 0.5 if is_helper or is_spelt_out else 1.0

    def mixed(blend: Blend, alike: np.ndarray, mapped: Any, pieces: np.ndarray, mean: Any) -> Any:
        parts = [read.weights @ alike, mapped, pieces[0], pieces[-1], pieces.mean(axis=0)]
        weights = trust * np.array(blend) + (1 - trust) * np.array(PIECES)
        return mean + weights.astype(np.float32) @ (np.array(parts) - mean)

    pieces, axes, alike = old.embedding.rows(ids), old.common_directions, read.alike.ids
    pieces -= _COMMONNESS_REMOVED * (pieces - old.mean_input) @ axes.T @ axes
    blend = ENCODER if old.checkpoint.kind != "decoder" else TIED if old.head is None else INPUT
    head = row = mixed(blend, old.embedding.rows(alike), read.mapped[:width], pieces, old.mean_input)
    blend, bias = PIECES if is_helper else HEAD, 0.0
    if old.head is not None:
        head = mixed(blend, old.head.rows(alike), read.mapped[width:-1], old.head.rows(ids), old.mean_head)
    if old.bias is not None:
        bias = float(mixed(blend, old.bias[alike], read.mapped[-1], old.bias[list(ids)], old.mean_bias))
    return Row(row, head, bias)


def _marker(request: Request) -> Row:
    """Towards its description or its own words, and further in a direction that no other marker has."""
    old, draw, term = request.old, request.random(), request.term
    like = old.tokenizer.backend.token_to_id(term.meaning.strip())
    words = term.meaning or " ".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", term.text))
    spelt = [i for split in spelling_of(old, words, term.text) for i in split] if words else []
    ids = [like] if like in old.tokenizer.added and like < old.size else spelt or list(request.token.old_ids)
    # Made of old rows, the direction is as quiet as they are where the head is touchy.
    others = draw.choice(np.flatnonzero(old.is_trained), _MARKER_DRAWS)
    signs = np.resize(np.array([1, -1], np.float32), _MARKER_DRAWS)

    usual, axes = np.nan_to_num(old.centred.rows(others)), old.common_directions
    parts = np.stack([old.centred.rows(ids).mean(axis=0), signs @ usual])
    meaning, own = unit_rows(parts - parts @ axes.T @ axes)
    row = old.mean_input + np.median(row_norms(usual)) * (_MARKER_MEANING * meaning + _MARKER_OWN * own)
    if old.head is None:
        return Row(row, row, old.mean_bias)
    # An untied head should not write a marker before it is trained, so its row is mostly a few rare tokens'.
    rare = draw.choice(np.flatnonzero(old.is_trained)[-old.size // 10 :], _MARKER_RARE)
    return Row(row, request.blend((*rare.tolist(), ids[-1])).head, old.mean_bias)


@initialiser("weighted", "Weighted pieces")
def weighted(request: Request) -> Row:
    """Today's pieces, leaning on the last for reading and, with an untied head, on the first for writing."""
    if request.old.head is None:
        return request.blend(request.token.old_ids, 1, 1)
    # A helper is hardly ever the right thing to write, so it must not compete with its first piece.
    return request.blend(request.token.old_ids, 2, 0 if request.token.role == "helper" else -2)


@initialiser("mean", "Mean of pieces")
def mean(request: Request) -> Row:
    """The plain average of today's pieces."""
    return request.blend(request.token.old_ids)


@initialiser("centroid", "Similar tokens", reads=True)
def centroid(request: Request) -> Row:
    """The average of similar old tokens. They are suggested for each term, and you can edit them."""
    return request.blend(request.chosen or suggested_tokens(request.old, request.token, request.reading))


def suggested_tokens(old: OldRows, token: NewToken, read: TermReading | None) -> tuple[int, ...]:
    """The words that the model reads alike; where it cannot be run, the rows nearest to the pieces."""
    return tuple(read.alike.ids[:_SIMILAR_WORDS].tolist()) if read else old.similar([token.old_ids])[0]


@initialiser("random", "Small random")
def random(request: Request) -> Row:
    """Normal noise with a deviation of 0.02. The model is broken until the new rows are trained."""
    old, draw = request.old, request.random()
    widths = old.embedding.width, (old.embedding if old.head is None else old.head).width
    row, head = (draw.normal(0, _RANDOM_DEVIATION, width).astype(np.float32) for width in widths)
    return Row(row, head, old.mean_bias)


@initialiser("transformers", "transformers' default")
def transformers_default(request: Request) -> Row:
    """The mean of all old rows, as resize_token_embeddings gives. Every new token looks the same."""
    old, draw = request.old, request.random()
    # A scaled step from the mean towards a random old row has the old rows' covariance, scaled.
    other = request.blend((int(draw.integers(old.size)),))
    step = np.float32(_TRANSFORMERS_DEVIATION * draw.normal())
    row = old.mean_input + step * (other.input - old.mean_input)
    return Row(row, old.mean_head + step * (other.head - old.mean_head), old.mean_bias)


@initialiser("copy", "Copy of a token", needs_token=True)
def copy(request: Request) -> Row:
    """The rows of one old token that you choose, such as a synonym."""
    return request.blend(request.chosen[:1])
