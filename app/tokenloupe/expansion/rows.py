"""The values of all new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.initialisers import INITIALISERS, Request, Row
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Start

GIVEN = "given"  # the method of a row that was made elsewhere, such as by training


@dataclass(frozen=True)
class Rows:
    """Float32, a row per new token. `head` is None for a tied or absent head, `bias` when there is none."""

    pieces: tuple[str, ...]  # each token's spelling, which stays the same when other terms shift its ID
    methods: tuple[str, ...]
    embedding: np.ndarray
    head: np.ndarray | None
    bias: np.ndarray | None

    def row(self, place: int) -> Row:
        head = self.embedding if self.head is None else self.head
        return Row(self.embedding[place], head[place], 0.0 if self.bias is None else float(self.bias[place]))


def starts_of(plan: Plan, tokens: Sequence[NewToken]) -> list[Start]:
    """How each token begins: by its term's own choice, or else by the recipe's method."""
    terms = {term.text.strip(): term for term in reversed(plan.recipe.terms)}
    starts = []
    for token in tokens:
        term = terms[token.term]
        # A marker's first and last pieces are brackets: leaning on them would make all markers alike.
        is_marker = term.kind == "special" and plan.recipe.method == "weighted"
        start = term.start or Start("mean" if is_marker else plan.recipe.method)
        if start.method not in INITIALISERS:
            raise InputError(start.method, "There is no such initialiser.", f"Use {', '.join(INITIALISERS)}.")
        if INITIALISERS[start.method].needs_token and not start.tokens:
            raise InputError(
                token.term, "No token was chosen for it to copy.", "Choose one, or another method."
            )
        if stray := [i for i in start.tokens if plan.edit.base.piece(i) is None]:
            raise InputError(token.term, f"The model has no token {stray[0]}.", "Choose its tokens again.")
        # Tokens chosen for a term say nothing about the fragments on the way to it.
        starts.append(Start(DEFAULT_METHOD) if start.tokens and token.role == "helper" else start)
    return starts


def initial_rows(plan: Plan, given: Rows | None = None) -> Rows:
    """Rows for every new token. Those in `given`, such as trained ones, are taken as they are."""
    tokens = plan.edit.tokens
    known = {piece: given.row(place) for place, piece in enumerate(given.pieces)} if given else {}
    return make_rows(plan, tokens, starts_of(plan, tokens), known)


def make_rows(
    plan: Plan, tokens: Sequence[NewToken], starts: Sequence[Start], known: Mapping[str, Row] | None = None
) -> Rows:
    old, known = old_rows(plan.checkpoint, plan.edit.base), known or {}
    wanted = [(token, start) for token, start in zip(tokens, starts, strict=True) if token.piece not in known]
    old.similar([token.old_ids for token, start in wanted if start == Start("centroid")])  # in one scan
    embedding = np.empty((len(tokens), old.embedding.width), np.float32)
    head = None if old.head is None else np.empty((len(tokens), old.head.width), np.float32)
    bias = np.empty(len(tokens), np.float32)
    for place, (token, start) in enumerate(zip(tokens, starts, strict=True)):
        if place % 1000 == 0:
            progress.report("Initialising rows", place, len(tokens))
        request = Request(old, token, start.tokens, plan.recipe.seed)
        row = known.get(token.piece) or INITIALISERS[start.method].make(request)
        if not all(np.isfinite(values).all() for values in row):
            cause = f"The row for {token.label} would hold NaN or infinity."
            raise InputError(plan.recipe.model, cause, "Run Doctor on the model, or choose another method.")
        embedding[place], bias[place] = row.input, row.bias
        if head is not None:
            head[place] = row.head
    methods = tuple(GIVEN if t.piece in known else s.method for t, s in zip(tokens, starts, strict=True))
    pieces = tuple(token.piece for token in tokens)
    return Rows(pieces, methods, embedding, head, None if old.bias is None else bias)
