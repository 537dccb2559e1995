"""Running the initialisers side by side, on lines that neither mining nor the evaluation uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.wording import percent
from tokenloupe.expansion.corpus import general_text, read_corpus
from tokenloupe.expansion.initialisers import INITIALISERS, automatic_methods
from tokenloupe.expansion.meaning.verdict import LEAK_WARNING
from tokenloupe.expansion.plan import Plan, make_plan
from tokenloupe.expansion.recipe import Recipe
from tokenloupe.expansion.rows import Rows, initial_rows

_TRIAL_TOKENS = 1200
_GENERAL_PARAGRAPHS = 6
_LINES_TRIED = 3000
_AS_GOOD = 0.005  # bits per byte this close count as a tie, which drift then breaks


@dataclass(frozen=True)
class MethodScore:
    """Lower is better. An encoder has only a drift: 1 minus the cosine between text vectors."""

    method: str
    drift: float | None  # for decoders, the KL in nats of the prediction after a new token
    bits_change: float | None = None  # of bits per byte, as a share of the original's
    leak: float | None = None  # the probability that new tokens take on general text


@dataclass(frozen=True)
class Trial:
    scores: tuple[MethodScore, ...]
    recommended: str
    reason: str
    lines: int
    is_held_out: bool  # False when the corpus was too small to split


def run_trial(recipe: Recipe, methods: Sequence[str] | None = None) -> Trial:
    """Each `MethodScore` is also published as it comes. A term with a method of its own keeps it."""
    if recipe.data is None:
        raise InputError("The trial", "It needs a corpus.", "Choose one on the first step.")
    plan, corpus = make_plan(recipe), read_corpus(recipe.data)
    lines = _lines_with_terms(plan, corpus.trial, recipe.seed)
    is_held_out = bool(lines and corpus.held_out)
    if not (lines := lines or _lines_with_terms(plan, corpus.mining, recipe.seed)):
        raise InputError(
            recipe.data.path, "None of the new terms occurs in it.", "Choose a corpus with them."
        )
    from tokenloupe.inference.network import running

    scores = []
    with running(recipe.model) as network:
        judge = (_judge_decoder if plan.checkpoint.kind == "decoder" else _judge_encoder)(
            network, plan, lines
        )
        for method in methods or automatic_methods():
            scores.append(
                judge(method, initial_rows(replace(plan, recipe=replace(plan.recipe, method=method))))
            )
            progress.publish(tuple(scores))
    return Trial(tuple(scores), *recommend(scores), len(lines), is_held_out)


def recommend(scores: Sequence[MethodScore]) -> tuple[str, str]:
    """The best method, and why. Bits per byte alone would reward rows that push into unrelated text."""
    if scores[0].bits_change is None:
        best = min(scores, key=lambda score: score.drift or 0)
        return best.method, f"{_title(best)} moves the texts' vectors least, by {best.drift:.3f}."
    safe = [s for s in scores if (s.leak or 0) <= LEAK_WARNING] or [min(scores, key=lambda s: s.leak or 0)]
    lowest = min(safe, key=lambda score: score.bits_change or 0)
    close = [score for score in safe if (score.bits_change or 0) <= (lowest.bits_change or 0) + _AS_GOOD]
    best = min(close, key=lambda score: score.drift or 0)
    if (best.leak or 0) > LEAK_WARNING:
        return (
            best.method,
            f"Every method leaks into general text; {_title(best)} leaks least ({percent(best.leak or 0)}).",
        )
    merit = (
        "has the lowest bits per byte"
        if best is lowest
        else "drifts least of those with the lowest bits per byte"
    )
    change = percent(best.bits_change or 0, signed=True)
    reason = f"{_title(best)} {merit} ({change}), and leaks {percent(best.leak or 0)}."
    if tempting := [s for s in scores if s not in safe and (s.bits_change or 0) < (best.bits_change or 0)]:
        reason += f" {_title(tempting[0])} scores lower, but leaks {percent(tempting[0].leak or 0)}."
    return best.method, reason


def _title(score: MethodScore) -> str:
    return f"“{INITIALISERS[score.method].title}”"


def _lines_with_terms(plan: Plan, documents: Sequence[str], seed: int) -> list[str]:
    distinct, base = list(dict.fromkeys(documents)), plan.edit.base
    order = np.random.default_rng(seed).permutation(len(distinct))[:_LINES_TRIED]
    # Long documents are cut into paragraphs of a few lines, so that many of them take part.
    texts = [distinct[i][start : start + 600] for i in order for start in range(0, len(distinct[i]), 600)[:3]]
    chosen, tokens = [], 0
    for text, ids in zip(texts, plan.edit.tokenizer.encode_ids(texts), strict=True):
        if tokens < _TRIAL_TOKENS and max(ids, default=0) >= base.size:
            chosen.append(text)
            tokens += len(ids)
    return chosen


def leak_of(plan: Plan, rows: Rows, message: str) -> float:
    """The mean probability that a decoder gives to the new tokens on general text."""
    from tokenloupe.inference import scoring
    from tokenloupe.inference.network import running
    from tokenloupe.inference.new_rows import with_rows

    edit, ids = plan.edit, list(plan.edit.places)
    with running(plan.recipe.model) as network, with_rows(network, ids, rows):
        texts = scoring.short_passages(network, edit.base, general_text()[:_GENERAL_PARAGRAPHS])
        return scoring.read(network, edit.base, edit.tokenizer.encode_ids(texts), (), ids, message).leak


def _judge_decoder(network: Any, plan: Plan, lines: list[str]) -> Callable[[str, Rows], MethodScore]:
    from tokenloupe.inference import scoring
    from tokenloupe.inference.new_rows import with_rows

    base = plan.edit.base
    encoded = scoring.encode_both(
        base, plan.edit.tokenizer, scoring.short_passages(network, base, lines), max_spots=300
    )
    before = scoring.read(network, base, encoded.old, encoded.old_spots, message="Running the original")

    def judge(method: str, rows: Rows) -> MethodScore:
        message = f"Trying “{INITIALISERS[method].title}”"
        with with_rows(network, list(plan.edit.places), rows):
            after = scoring.read(network, base, encoded.new, encoded.new_spots, message=message)
        drifts = scoring.drift(before, after)
        change = float(after.bits.sum() / before.bits.sum() - 1)
        return MethodScore(
            method, float(drifts.mean()) if len(drifts) else None, change, leak_of(plan, rows, message)
        )

    return judge


def _judge_encoder(network: Any, plan: Plan, lines: list[str]) -> Callable[[str, Rows], MethodScore]:
    from tokenloupe.inference import scoring
    from tokenloupe.inference.new_rows import with_rows

    base = plan.edit.base
    texts = scoring.short_passages(network, base, lines)
    before = scoring.text_vectors(network, base, texts, "Running the original")

    def judge(method: str, rows: Rows) -> MethodScore:
        with with_rows(network, list(plan.edit.places), rows):
            message = f"Trying “{INITIALISERS[method].title}”"
            after = scoring.text_vectors(network, plan.edit.tokenizer, texts, message)
        return MethodScore(method, float(1 - np.vecdot(before, after).mean()))

    return judge
