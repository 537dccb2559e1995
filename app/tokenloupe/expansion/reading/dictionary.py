"""How a model's first layers read each of its whole words. It is built once for a model, and cached."""

import hashlib
import math
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix, unit_rows
from tokenloupe.core.neighbours import nearest
from tokenloupe.expansion.hashes import vocabulary_hash
from tokenloupe.expansion.old_rows import OldRows
from tokenloupe.expansion.reading import cost
from tokenloupe.expansion.reading.words import fewer_words, nonsense, respellings, splits_of, word_ids
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.formats.loading import stamp
from tokenloupe.formats.location import locate

_VERSION = 1
_PENALTY = 0.1  # of the ridge regression, times the number of words
_FEWEST_SPLITS = 20
_NONSENSE_WORDS = 100
_AS_GOOD = 0.9  # of the best depth's score
_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Dictionary:
    depth: int  # how many layers read a word
    ids: np.ndarray
    states: np.ndarray  # float16, standardised by column
    centre: np.ndarray
    spread: np.ndarray
    in_pieces: np.ndarray  # what being spelt in pieces adds to a standardised state, whatever the word
    mapping: np.ndarray  # from a state and a constant 1 to the input row, any untied head row, and the bias
    chance: float  # the cosine to its nearest word that a nonsense word usually gets

    @cached_property
    def matrix(self) -> Matrix:
        return Matrix(self.states)

    def standardised(self, states: np.ndarray, splits: Sequence[Sequence[int]]) -> np.ndarray:
        is_split = np.array([len(split) > 1 for split in splits])
        return (states - self.centre) / self.spread - is_split[:, None] * self.in_pieces


def reading_cost(old: OldRows) -> cost.ReadingCost | None:
    """None if the dictionary and the weights are both here already."""
    is_here = all(tensor.is_local for tensor in old.checkpoint.tensors.values())
    return None if is_here and _cache_path(old).is_file() else cost.dictionary_cost(old)


@lru_cache(maxsize=1)
def dictionary_of(old: OldRows) -> Dictionary:
    """Raises `InputError` if the network cannot be run."""
    damaged = suppress(OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile)
    with damaged, np.load(_cache_path(old)) as saved:
        values: dict[str, Any] = {key: array if array.ndim else array.item() for key, array in saved.items()}
        return Dictionary(**values)
    dictionary = build_dictionary(old)
    with suppress(InputError), atomic_file(_cache_path(old)) as draft:  # a full cache only costs time
        np.savez(draft, **{key: getattr(dictionary, key) for key in Dictionary.__dataclass_fields__})
    return dictionary


def weights_version(checkpoint: Checkpoint) -> object:
    """A Hub model is known by its commit, and any other by the state of its files."""
    return locate(checkpoint.name).revision or stamp(checkpoint.files)


def _cache_path(old: OldRows) -> Path:
    checkpoint, weights = old.checkpoint, weights_version(old.checkpoint)
    vocabulary = vocabulary_hash(old.tokenizer, old.tokenizer.size)
    key = hashlib.sha256(repr((_VERSION, weights, vocabulary, checkpoint.config)).encode()).hexdigest()
    return cache_directory() / "dictionaries" / f"{key[:32]}.npz"


def build_dictionary(old: OldRows) -> Dictionary:
    from tokenloupe.inference.early_states import layers_of
    from tokenloupe.inference.network import check_runnable, running

    check_runnable(old.checkpoint)
    planned = cost.dictionary_cost(old)
    progress.announce(planned.sentence)
    ids = fewer_words(old.tokenizer, word_ids(old), planned.words)
    some = fewer_words(old.tokenizer, ids, cost.DEPTH_WORDS)
    splits = splits_of(old.tokenizer, some.tolist(), cost.DEPTH_SPLITS)
    with running(old.checkpoint.name) as network:
        layers = len(layers_of(network))
        depth = max(1, round(cost.USUAL_DEPTH * layers))
        if planned.measures_depth and len(splits) >= _FEWEST_SPLITS:
            depth = _best_depth(network, old, some, splits, max(1, round(cost.DEEPEST * layers)))
        return _dictionary(network, old, ids, list(splits.values()), depth)


def _dictionary(
    network: Any, old: OldRows, ids: np.ndarray, splits: list[tuple[int, int]], depth: int
) -> Dictionary:
    made_up = nonsense(old.tokenizer, ids.tolist(), _NONSENSE_WORDS)
    words = [*((i,) for i in ids.tolist()), *splits, *made_up]
    states = read_words(network, old, words, [depth], "Reading the model's own words")[:, 0]
    if not np.isfinite(states).all():
        raise ValueError("its hidden states hold NaN or infinity")
    whole, split, meaningless = np.split(states, [len(ids), len(ids) + len(splits)])
    centre, spread = whole.mean(axis=0), whole.std(axis=0) + 1e-12
    states -= centre
    states /= spread
    known, in_pieces = whole.astype(np.float16), split.sum(axis=0) / max(1, len(split))
    own = respellings(old.tokenizer, ids, made_up)
    chance = np.median(
        [near.scores[0] for near in nearest(Matrix(known), meaningless - in_pieces, 1, exclude=own)]
    )
    return Dictionary(depth, ids, known, centre, spread, in_pieces, _fit(old, ids, known), float(chance))


def read_words(
    network: Any, old: OldRows, words: Sequence[Sequence[int]], depths: Sequence[int], message: str
) -> np.ndarray:
    from tokenloupe.inference.early_states import early_states

    return early_states(network, old.tokenizer, words, depths, old.checkpoint.kind == "decoder", message)


def _best_depth(
    network: Any, old: OldRows, ids: np.ndarray, splits: dict[int, tuple[int, int]], deepest: int
) -> int:
    """The depth at which a word spelt in two pieces is most like its own token, by mean reciprocal rank."""
    words = [*((i,) for i in ids.tolist()), *splits.values()]
    states = read_words(network, old, words, range(1, deepest + 1), "Finding the layer that knows words")
    own, scores = np.searchsorted(ids, list(splits)), []
    for layer in states.swapaxes(0, 1):
        units = unit_rows((layer - layer[: len(ids)].mean(axis=0)) / (layer[: len(ids)].std(axis=0) + 1e-12))
        cosines = (units[len(ids) :] - units[len(ids) :].mean(axis=0)) @ units[: len(ids)].T
        ranks = 1 + (cosines > cosines[np.arange(len(own)), own, None]).sum(axis=1)
        scores.append((1 / ranks).mean())
    # Many depths are nearly as good, and the best of them is a matter of chance.
    return math.ceil(
        np.mean([depth for depth, score in enumerate(scores, 1) if score >= _AS_GOOD * max(scores)])
    )


def _fit(old: OldRows, ids: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Ridge regression from the words' states to their rows. The constant is not penalised."""
    gram = np.diag(np.append(np.full(states.shape[1], _PENALTY * len(ids)), 0)).astype(np.float32)
    moments: Any = 0
    for first in range(0, len(ids), _BLOCK):
        progress.report("Relating states to rows", first, len(ids))
        part = ids[first : first + _BLOCK]
        block = np.column_stack([states[first : first + _BLOCK], np.ones(len(part), np.float32)])
        rows = [matrix.rows(part) for matrix in (old.embedding, old.head) if matrix is not None]
        bias = np.zeros(len(part), np.float32) if old.bias is None else old.bias[part]
        gram += block.T @ block
        moments += block.T @ np.nan_to_num(np.column_stack([*rows, bias]), posinf=0, neginf=0)
    return np.linalg.solve(gram, moments)
