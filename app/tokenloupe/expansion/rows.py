"""The values of all new rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.initialisers import INITIALISERS, Request
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan
from tokenloupe.expansion.reading.terms import TermReading, read_terms, spelling_of
from tokenloupe.expansion.recipe import DEFAULT_METHOD, FALLBACK_METHOD, Start
from tokenloupe.saving.resize import Resize, TokenTable

GIVEN = "given"  # the method of a row that was made elsewhere, such as by training


@dataclass(frozen=True)
class Rows:
    """Float32, a row per new token. `head` is None for a tied or absent head, `bias` when there is none."""

    pieces: tuple[str, ...]  # each token's spelling, which stays the same when other terms shift its ID
    methods: tuple[str, ...]
    embedding: np.ndarray
    head: np.ndarray | None
    bias: np.ndarray | None
    unread: str = ""  # why the network could not be run, if some rows are blends for that reason
    others: Mapping[str, tuple[int, np.ndarray]] = field(default_factory=dict)  # as in `NewRows`

    def of(self, table: TokenTable) -> np.ndarray:
        own = {"head": self.head, "bias": self.bias}.get(table.role)
        if table.role == "other":
            return self.others[table.name][1]
        return self.embedding if own is None else own

    def taking(self, other: "Rows", pieces: Collection[str], method: str) -> "Rows":
        """These rows, with `other`'s values for `pieces`."""
        own, theirs = ({piece: at for at, piece in enumerate(rows.pieces)} for rows in (self, other))
        changed = {}
        for key in ("embedding", "head", "bias") if pieces else ():
            if (values := getattr(self, key)) is not None:
                changed[key] = values.copy()
                changed[key][[own[p] for p in pieces]] = getattr(other, key)[[theirs[p] for p in pieces]]
        taken = set(pieces)
        methods = tuple(method if p in taken else m for p, m in zip(self.pieces, self.methods, strict=True))
        return replace(self, methods=methods, **changed)


def starts_of(plan: Plan, tokens: Sequence[NewToken]) -> list[Start]:
    """How each token begins: by its term's own choice, or else by the recipe's method."""
    starts = []
    for token in tokens:
        term = plan.terms[token.term]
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
        for_helpers = DEFAULT_METHOD if plan.recipe.method == DEFAULT_METHOD else FALLBACK_METHOD
        starts.append(Start(for_helpers) if start.tokens and token.role == "helper" else start)
    return starts


def initial_rows(plan: Plan, given: Rows | None = None) -> Rows:
    """Rows for every new token. Those in `given`, such as a donor's, are taken as they are."""
    rows = make_rows(plan, plan.edit.tokens, starts_of(plan, plan.edit.tokens))
    return with_other_rows(rows.taking(given, given.pieces, GIVEN) if given else rows, plan, plan.resize)


def with_other_rows(rows: Rows, plan: Plan, resize: Resize) -> Rows:
    """In further tables, a token has the mean of its pieces, whatever the method."""
    others = {}
    for table in (table for table in resize.tables if table.role == "other"):
        matrix = table.matrix(plan.checkpoint)
        splits = ([i for i in token.old_ids if i < table.rows] or [0] for token in plan.edit.tokens)
        others[table.name] = (
            table.axis,
            np.array([matrix.rows(ids).mean(axis=0) for ids in splits]).reshape(-1, matrix.width),
        )
    return replace(rows, others=others)


def readings_of(plan: Plan, tokens: Sequence[NewToken]) -> tuple[dict[int, TermReading], str]:
    """How the model reads the tokens that are not markers, by ID; or nothing, and the reason."""
    old = old_rows(plan.checkpoint, plan.edit.base)
    if not (words := [token for token in tokens if plan.terms[token.term].kind != "special"]):
        return {}, ""
    if not plan.recipe.runs_network:
        return {}, "The model was not run."

    def spelling(token: NewToken) -> tuple[tuple[int, ...], ...]:
        meaning = plan.terms[token.term].meaning if token.role != "helper" else ""
        return (meaning and spelling_of(old, meaning, token.term)) or (token.old_ids,)

    try:
        found = read_terms(old, list(map(spelling, words)))
    except InputError as error:
        return {}, error.cause
    return {token.id: reading for token, reading in zip(words, found, strict=True)}, ""


def make_rows(plan: Plan, tokens: Sequence[NewToken], starts: Sequence[Start]) -> Rows:
    old, wanted = old_rows(plan.checkpoint, plan.edit.base), list(zip(tokens, starts, strict=True))
    readings, unread = readings_of(
        plan, [t for t, s in wanted if INITIALISERS[s.method].reads and not s.tokens]
    )
    old.similar([t.old_ids for t, s in wanted if s == Start("centroid") and t.id not in readings])  # one scan
    embedding = np.empty((len(tokens), old.embedding.width), np.float32)
    head = None if old.head is None else np.empty((len(tokens), old.head.width), np.float32)
    bias, methods = np.empty(len(tokens), np.float32), []
    for place, (token, start) in enumerate(wanted):
        if place % 1000 == 0:
            progress.report("Initialising rows", place, len(tokens))
        term = plan.terms[token.term]
        is_unread = unread and start.method == DEFAULT_METHOD and term.kind != "special"
        methods.append(FALLBACK_METHOD if is_unread else start.method)
        request = Request(old, token, start.tokens, plan.recipe.seed, term, readings.get(token.id))
        row = INITIALISERS[methods[-1]].make(request)
        if not all(np.isfinite(values).all() for values in row):
            cause = f"The row for {token.label} would hold NaN or infinity."
            raise InputError(plan.recipe.model, cause, "Run Doctor on the model, or choose another method.")
        embedding[place], bias[place] = row.input, row.bias
        if head is not None:
            head[place] = row.head
    pieces = tuple(token.piece for token in tokens)
    has_blends = any(method != start.method for method, start in zip(methods, starts, strict=True))
    return Rows(
        pieces, tuple(methods), embedding, head, None if old.bias is None else bias, unread * has_blends
    )
