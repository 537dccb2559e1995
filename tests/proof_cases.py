"""The built-in model, expanded once for all the tests of training, evaluation, history and reports."""

from dataclasses import replace
from functools import cache

import scratch
from expansion_cases import export
from tokenloupe.corpus.samples import CLINICAL
from tokenloupe.expansion.corpus import read_corpus
from tokenloupe.expansion.evaluation.evaluate import EvaluationRequest, evaluate
from tokenloupe.expansion.mining import mine
from tokenloupe.expansion.recipe import Recipe, Start
from tokenloupe.expansion.training import Settings
from tokenloupe.formats.loading import load_tokenizer

MODEL, DATA = "example:model", CLINICAL.data
QUICK = Settings(passages=4, epochs=1)


@cache
def recipe():
    return Recipe(MODEL, tuple(candidate.term for candidate in mine(MODEL, DATA, 12).candidates), data=DATA)


@scratch.once
def trained():
    out = scratch.shared / "trained"
    return export(recipe(), out, refine=Settings(passages=8), with_script=True, budget=60)


@scratch.once
def expanded(kind):
    """`trained`, `bad`, or the name of an initialiser."""
    out = scratch.shared / kind
    if kind == "trained":
        trained()
    elif kind == "bad":
        common = Start("copy", (load_tokenizer(MODEL).find(" the"),))
        export(replace(recipe(), terms=tuple(replace(term, start=common) for term in recipe().terms)), out)
    else:
        export(replace(recipe(), method=kind), out)
    return str(out)


@scratch.once
def evaluation(kind):
    return evaluate(EvaluationRequest(MODEL, expanded(kind), DATA, hold_out=True))


def train_briefly(monkeypatch):
    """For a test in which distilling has to run, but need not do well."""
    monkeypatch.setattr("tokenloupe.expansion.preparing.default_rounds", lambda terms: (QUICK, QUICK))
    brief = {"language": 500, "transplant": 500}
    monkeypatch.setattr("tokenloupe.expansion.reshaping.short_run.TOKENS", brief)


def held_out():
    return read_corpus(DATA).held_out
