"""Where new rows land among the old ones, by centred cosine, and which start badly. Needs no torch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tokenloupe.core.errors import InputError
from tokenloupe.core.matrix import Matrix, row_norms, unit_rows
from tokenloupe.core.neighbours import Nearest, nearest_to_rows
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit import Edit, NewToken
from tokenloupe.expansion.old_rows import OldRows, old_rows
from tokenloupe.expansion.plan import open_model
from tokenloupe.expansion.prepared import Added, Prepared
from tokenloupe.expansion.rows import Rows
from tokenloupe.formats.loading import load_tokenizer

NEIGHBOURS = 10
_DUPLICATE_COSINE = 0.995
_TWIN_COSINE = 0.95  # between two new rows
_OUTLIER_FACTOR = 2.0  # beyond the old rows' 1st and 99th percentiles
_UNTRAINED_AMONG = 5  # nearest tokens, of which two or more being untrained is flagged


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
    alike: tuple[Neighbour, ...]  # the words that the model reads as it reads the term
    known: bool | None  # whether the model knows the word; None if it was not read


def twins_among(old: OldRows, edit: Edit, rows: Rows) -> list[str | None]:
    """For each term, the label of another whose row is nearly the same."""
    tokens = edit.term_tokens
    centred = Matrix(rows.embedding[[edit.places[token.id] for token in tokens]] - old.mean_input)
    return [
        _twin(token, [tokens[other] for other in found.ids[found.scores > _TWIN_COSINE]])
        for token, found in zip(tokens, nearest_to_rows(centred, range(len(tokens)), 3), strict=True)
    ]


def preview_term(model: str, added: Added, row: np.ndarray, method: str) -> TokenPreview:
    return next(previews(old_rows(*open_model(model)), [added], row[None], [method]))


def preview_all(made: Prepared) -> tuple[TokenPreview, ...]:
    places = [added.place for added in made.terms.values()]
    old, methods = old_rows(*open_model(made.order.recipe.model)), [made.rows.methods[at] for at in places]
    return tuple(previews(old, list(made.terms.values()), made.rows.embedding[places], methods))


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


def previews(
    old: OldRows, terms: Sequence[Added], rows: np.ndarray, methods: Sequence[str]
) -> Iterator[TokenPreview]:
    nearest = old.neighbours(rows, NEIGHBOURS, [added.token.old_ids for added in terms])
    for added, method, row, found in zip(terms, methods, rows, nearest, strict=True):
        token, own, norm = added.token, np.array(added.token.old_ids), float(row_norms(row))
        cosines = unit_rows(old.centred.rows(own)) @ unit_rows(row - old.mean_input)
        pieces, neighbours = (neighbours_of(old.tokenizer, each) for each in (Nearest(own, cosines), found))
        yield TokenPreview(
            token.term,
            token.id,
            token.label,
            method,
            pieces,
            neighbours,
            norm,
            float(np.searchsorted(old.norms, np.float32(norm)) / len(old.norms)),
            tuple(_flags(old, row, pieces, neighbours, added.twin)),
            neighbours_of(old.tokenizer, added.alike) if added.alike else (),
            added.is_known,
        )


def _flags(
    old: OldRows,
    row: np.ndarray,
    pieces: Sequence[Neighbour],
    neighbours: Sequence[Neighbour],
    twin: str | None,
) -> Iterator[Flag]:
    low, high = (old.norms[int(share * (len(old.norms) - 1))] for share in (0.01, 0.99))
    if not low / _OUTLIER_FACTOR <= (norm := float(row_norms(row))) <= high * _OUTLIER_FACTOR:
        yield Flag("outlier", f"Its norm is {norm:.2f}; nearly all old rows lie in {low:.2f} to {high:.2f}.")
    closest = max((*pieces, *neighbours), key=lambda each: each.cosine)
    twin = closest.label if closest.cosine > _DUPLICATE_COSINE else twin
    if row_norms(row - old.mean_input) < 0.01 * low:
        yield Flag("near-duplicate", "It is the mean of all rows, so it says nothing about the term.")
    elif twin is not None:
        yield Flag("near-duplicate", f"The model can hardly tell it from {twin}.")
    untrained = sum(each.id in old.untrained for each in neighbours[:_UNTRAINED_AMONG])
    if untrained > 1:
        yield Flag(
            "untrained-neighbours", f"{untrained} of its {_UNTRAINED_AMONG} nearest were never trained."
        )
