"""Where new rows land among the old ones, and which of them start badly. Needs no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows
from tokenloupe.core.neighbours import Nearest, nearest_to_rows
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.initialisers import automatic_methods
from tokenloupe.expansion.layout import lay_out
from tokenloupe.expansion.old_rows import OldRows, old_rows
from tokenloupe.expansion.plan import Plan, make_plan
from tokenloupe.expansion.recipe import Recipe, Start
from tokenloupe.expansion.rows import GIVEN, Rows, initial_rows, make_rows, starts_of
from tokenloupe.formats.loading import load_tokenizer

NEIGHBOURS = 10
_DUPLICATE_COSINE = 0.995
_OUTLIER_FACTOR = 2.0  # beyond the old rows' 1st and 99th percentiles
_UNTRAINED_AMONG = 5  # nearest tokens, of which two or more being untrained is flagged
_MAP_NEIGHBOURS = 8
_FIRST_BATCH, _BATCH = 32, 256


@dataclass(frozen=True)
class Neighbour:
    id: int
    text: str
    label: str
    cosine: float


@dataclass(frozen=True)
class Flag:
    code: str  # outlier, near-duplicate or untrained-neighbours
    message: str


@dataclass(frozen=True)
class TokenPreview:
    term: str
    id: int
    label: str
    method: str
    pieces: tuple[Neighbour, ...]  # its own, set apart: they are always near, and that predicts nothing
    neighbours: tuple[Neighbour, ...]
    norm: float
    norm_percentile: float  # the share of old rows that are shorter
    flags: tuple[Flag, ...]


@dataclass(frozen=True)
class MapPoint:
    id: int
    label: str
    is_piece: bool
    x: float
    y: float


@dataclass(frozen=True)
class Comparison:
    """One term under every method. The map is shared, so only the new token moves."""

    chosen: str
    has_own_tokens: bool  # the chosen method was run on tokens that the user picked
    methods: dict[str, TokenPreview]
    trained: dict[str, tuple[Neighbour, ...]]  # the neighbours again, without untrained rows
    positions: dict[str, tuple[float, float]]
    points: tuple[MapPoint, ...]
    norm_edges: np.ndarray  # a histogram of the old rows' norms
    norm_counts: np.ndarray


def preview_terms(recipe: Recipe, rows: Rows | None = None) -> tuple[TokenPreview, ...]:
    plan = make_plan(recipe)
    return preview_plan(plan, initial_rows(plan, rows))


def flag_terms(recipe: Recipe, rows: Rows | None = None) -> dict[str, tuple[Flag, ...]]:
    """Only the flags, which are light enough to send for thousands of terms. Batches are published."""
    plan, flags = make_plan(recipe), dict[str, tuple[Flag, ...]]()
    for batch in _batches(plan, initial_rows(plan, rows)):
        progress.publish(found := {preview.term: preview.flags for preview in batch})
        flags |= found
    return flags


def preview_plan(plan: Plan, rows: Rows) -> tuple[TokenPreview, ...]:
    return tuple(preview for batch in _batches(plan, rows) for preview in batch)


def _batches(plan: Plan, rows: Rows) -> Iterator[list[TokenPreview]]:
    edit, old = plan.edit, old_rows(plan.checkpoint, plan.edit.base)
    tokens = [edit.token(token_id) for token_id in edit.term_ids.values()]
    places = [token.id - edit.base.size for token in tokens]
    values, first = rows.embedding[places], 0
    others = Matrix(values - old.mean_input)
    while first < len(tokens):
        progress.report("Finding neighbours", first, len(tokens))
        part = range(first, min(len(tokens), first + (_BATCH if first else _FIRST_BATCH)))
        twins = [
            _twin(tokens[index], [tokens[other] for other in found.ids[found.scores > _DUPLICATE_COSINE]])
            for index, found in zip(part, nearest_to_rows(others, part, 3), strict=True)
        ]
        methods = [rows.methods[places[index]] for index in part]
        yield _previews(old, tokens[first : part.stop], methods, values[first : part.stop], twins)
        first = part.stop


def compare_methods(recipe: Recipe, term: str, given: Rows | None = None) -> Comparison:
    """With `given`, such as trained rows, those stand beside the methods and count as chosen."""
    plan = make_plan(recipe)
    if term not in plan.edit.term_ids:
        raise InputError(term, "It is not among the terms that will be added.", "Choose another term.")
    old, token = old_rows(plan.checkpoint, plan.edit.base), plan.edit.token(plan.edit.term_ids[term])
    (own,) = starts_of(plan, [token])
    starts = {method: Start(method) for method in automatic_methods()} | {own.method: own}
    values = make_rows(plan, [token] * len(starts), list(starts.values())).embedding
    methods = list(starts)
    if given and token.piece in given.pieces:
        values = np.vstack([values, given.embedding[given.pieces.index(token.piece)]])
        methods.append(GIVEN)
    previews = _previews(old, [token] * len(methods), methods, values, [None] * len(methods))
    nearest = old.nearest(values, 2 * NEIGHBOURS, [token.old_ids] * len(values), old.is_trained)
    trained = {m: neighbours_of(old.tokenizer, found) for m, found in zip(methods, nearest, strict=True)}
    # Around noise and the mean of all rows lie unrelated tokens, which would only crowd the map.
    related = [found for method, found in trained.items() if method not in ("random", "transformers")]
    nearby = (neighbour.id for found in related for neighbour in found[:_MAP_NEIGHBOURS])
    ids = list(dict.fromkeys([*token.old_ids, *own.tokens, *nearby]))
    flat, new = lay_out(old.embedding.rows(ids) - old.mean_input, values - old.mean_input)
    points = (
        MapPoint(i, old.tokenizer.label(i), i in token.old_ids, *xy) for i, xy in zip(ids, flat, strict=True)
    )
    counts, edges = np.histogram(old.norms, 60)
    return Comparison(
        GIVEN if GIVEN in methods else own.method,
        bool(own.tokens),
        dict(zip(methods, previews, strict=True)),
        trained,
        dict(zip(methods, new, strict=True)),
        tuple(points),
        edges.astype(np.float64),
        counts,
    )


def similar_tokens(recipe: Recipe, term: str) -> tuple[tuple[int, str], ...]:
    """The IDs and labels that the centroid method suggests for a term."""
    plan = make_plan(recipe)
    if term not in plan.edit.term_ids:
        return ()
    base, token = plan.edit.base, plan.edit.token(plan.edit.term_ids[term])
    return tuple((i, base.label(i)) for i in old_rows(plan.checkpoint, base).similar([token.old_ids])[0])


def find_tokens(model: str, text: str, known: Sequence[tuple[int, str]] = ()) -> tuple[tuple[int, str], ...]:
    """The IDs and labels of the tokens in a typed list. A plain word means its token after a space."""
    tokenizer, ids = load_tokenizer(model), []
    labels = {label: token_id for token_id, label in known}
    for word in text.split():
        found = labels.get(word, tokenizer.id_of_bytes(f" {word}".encode(errors="replace")))
        if (found := tokenizer.find(word) if found is None else found) is None:
            raise InputError(word, "It is not one token of this model.", "Choose a shorter or commoner word.")
        ids.append(found)
    return tuple((token_id, tokenizer.label(token_id)) for token_id in dict.fromkeys(ids))


def neighbours_of(tokenizer: Tokenizer, found: Nearest) -> tuple[Neighbour, ...]:
    pairs = zip(found.ids.tolist(), found.scores.tolist(), strict=True)
    return tuple(Neighbour(i, tokenizer.text(i) or "", tokenizer.label(i), cosine) for i, cosine in pairs)


def _twin(token: NewToken, alike: Sequence[NewToken]) -> str | None:
    """Another case of the same word is meant to be alike."""
    return next((other.label for other in alike if other.term.casefold() != token.term.casefold()), None)


def _previews(
    old: OldRows,
    tokens: Sequence[NewToken],
    methods: Sequence[str],
    rows: np.ndarray,
    twins: Sequence[str | None],
) -> list[TokenPreview]:
    nearest = old.nearest(rows, NEIGHBOURS, [token.old_ids for token in tokens])
    previews = []
    for token, method, row, found, twin in zip(tokens, methods, rows, nearest, twins, strict=True):
        own = np.array(token.old_ids)
        pieces = neighbours_of(
            old.tokenizer, Nearest(own, unit_rows(old.embedding.rows(own)) @ unit_rows(row))
        )
        neighbours, norm = neighbours_of(old.tokenizer, found), float(row_norms(row))
        percentile = float(np.searchsorted(old.norms, np.float32(norm)) / len(old.norms))
        flags = tuple(_flags(old, row, (*pieces, *neighbours[:1]), neighbours, twin))
        previews.append(
            TokenPreview(
                token.term, token.id, token.label, method, pieces, neighbours, norm, percentile, flags
            )
        )
    return previews


def _flags(
    old: OldRows,
    row: np.ndarray,
    closest: Sequence[Neighbour],
    neighbours: Sequence[Neighbour],
    twin: str | None,
) -> list[Flag]:
    flags, norm = [], float(row_norms(row))
    low, high = (old.norms[int(share * (len(old.norms) - 1))] for share in (0.01, 0.99))
    if not low / _OUTLIER_FACTOR <= norm <= high * _OUTLIER_FACTOR:
        flags.append(
            Flag("outlier", f"Its norm is {norm:.2f}; nearly all old rows lie in {low:.2f} to {high:.2f}.")
        )
    # Centred, because in some models every pair of rows has a high cosine.
    centred = row - old.mean_input
    cosines = unit_rows(old.embedding.rows([each.id for each in closest]) - old.mean_input) @ unit_rows(
        centred
    )
    twin = closest[int(cosines.argmax())].label if cosines.max() > _DUPLICATE_COSINE else twin
    if row_norms(centred) < 0.01 * low:
        flags.append(Flag("near-duplicate", "It is the mean of all rows, so it says nothing about the term."))
    elif twin is not None:
        flags.append(Flag("near-duplicate", f"The model can hardly tell it from {twin}."))
    untrained = sum(each.id in old.untrained for each in neighbours[:_UNTRAINED_AMONG])
    if untrained > 1:
        message = f"{untrained} of its {_UNTRAINED_AMONG} nearest are untrained rows, hidden here by default."
        flags.append(Flag("untrained-neighbours", message))
    return flags
