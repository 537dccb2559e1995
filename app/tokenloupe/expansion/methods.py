"""One term under every initialiser, for comparison: its neighbours, and the model's answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.edit import NewToken
from tokenloupe.expansion.initialisers import automatic_methods, suggested_tokens
from tokenloupe.expansion.meaning.prompts import Subject
from tokenloupe.expansion.meaning.results import Meaning
from tokenloupe.expansion.old_rows import old_rows
from tokenloupe.expansion.plan import Plan, make_plan
from tokenloupe.expansion.preview import NEIGHBOURS, Neighbour, neighbours_of
from tokenloupe.expansion.recipe import Recipe, Start
from tokenloupe.expansion.rows import Rows, initial_rows, make_rows, readings_of


@dataclass(frozen=True)
class MethodResult:
    method: str
    neighbours: tuple[Neighbour, ...]
    meaning: Meaning | None = None  # None for a marker, and where the model is not run


def compare_methods(recipe: Recipe, term: str) -> tuple[MethodResult, ...]:
    """The results are published as they fill in: first all neighbours, then each method's answer."""
    plan = make_plan(recipe)
    edit, old, token = plan.edit, old_rows(plan.checkpoint, plan.edit.base), _token_of(plan, term)
    own = [each for each in edit.tokens if each.term == term]
    rows = {method: make_rows(plan, own, [Start(method)] * len(own)) for method in automatic_methods()}
    rows = {method: made for method, made in rows.items() if not made.unread}
    values = np.stack([made.embedding[own.index(token)] for made in rows.values()])
    nearest = old.neighbours(values, NEIGHBOURS, [token.old_ids] * len(rows))
    results = [
        MethodResult(m, neighbours_of(edit.base, found)) for m, found in zip(rows, nearest, strict=True)
    ]
    progress.publish(tuple(results))
    can_ask = len(rows) == len(automatic_methods()) and plan.terms[term].kind != "special"
    for place, meaning in enumerate(_meanings(plan, term, list(rows.values())) if can_ask else ()):
        results[place] = replace(results[place], meaning=meaning)
        progress.publish(tuple(results))
    return tuple(results)


def _meanings(plan: Plan, term: str, candidates: list[Rows]) -> Iterator[Meaning]:
    from tokenloupe.expansion.meaning.examiner import examining
    from tokenloupe.inference.new_rows import with_rows

    others = initial_rows(plan)
    with examining(plan) as examiner:
        exams = examiner.set_exams([Subject(term, plan.edit.forms[term])])
        for done, rows in enumerate(candidates):
            progress.report("Asking the model under each method", done, len(candidates))
            with with_rows(examiner.original, list(plan.edit.places), others.taking(rows, rows.pieces, "")):
                yield from examiner.mark(examiner.original, exams)


def similar_tokens(recipe: Recipe, term: str) -> tuple[tuple[int, str], ...]:
    """The IDs and labels that the centroid method suggests for a term."""
    plan = make_plan(recipe)
    base, token = plan.edit.base, _token_of(plan, term)
    reading = readings_of(plan, [token])[0].get(token.id)
    return tuple(
        (i, base.label(i)) for i in suggested_tokens(old_rows(plan.checkpoint, base), token, reading)
    )


def _token_of(plan: Plan, term: str) -> NewToken:
    if term not in plan.edit.term_ids:
        raise InputError(term, "It is not among the terms that will be added.", "Choose another term.")
    return plan.edit.token(plan.edit.term_ids[term])
