"""The ways to start a new token's rows. To add one, write a function and register it with `@initialiser`."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.old_rows import OldRows

_RANDOM_DEVIATION = 0.02
_TRANSFORMERS_DEVIATION = 1e-9**0.5  # as a share of the old rows' own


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


INITIALISERS: dict[str, Initialiser] = {}


def initialiser(name: str, title: str, needs_token: bool = False) -> Callable[[Make], Make]:
    """The function's docstring is what the wizard shows."""

    def register(make: Make) -> Make:
        INITIALISERS[name] = Initialiser(
            name, title, " ".join((make.__doc__ or "").split()), make, needs_token
        )
        return make

    return register


def automatic_methods() -> list[str]:
    return [name for name, method in INITIALISERS.items() if not method.needs_token]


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


@initialiser("centroid", "Similar tokens")
def centroid(request: Request) -> Row:
    """The average of similar old tokens. They are suggested for each term, and you can edit them."""
    return request.blend(request.chosen or request.old.similar([request.token.old_ids])[0])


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
    other = request.blend((int(draw.integers(old.tokenizer.size)),))
    step = np.float32(_TRANSFORMERS_DEVIATION * draw.normal())
    row = old.mean_input + step * (other.input - old.mean_input)
    return Row(row, old.mean_head + step * (other.head - old.mean_head), old.mean_bias)


@initialiser("copy", "Copy of a token", needs_token=True)
def copy(request: Request) -> Row:
    """The rows of one old token that you choose, such as a synonym."""
    return request.blend(request.chosen[:1])
