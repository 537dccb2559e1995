"""Dropping the tokens that a corpus does not need, and giving a model another tokenizer."""

import os
from dataclasses import dataclass
from pathlib import Path

from tokenloupe.core import notes
from tokenloupe.core.downloads import same_commits
from tokenloupe.expansion import workflow
from tokenloupe.expansion.contents import Growth
from tokenloupe.expansion.initialisers import check_automatic
from tokenloupe.expansion.meaning.verdict import Tone, Verdict, worst
from tokenloupe.expansion.order import Order
from tokenloupe.expansion.plan import make_plan
from tokenloupe.expansion.recipe import DEFAULT_METHOD, Prune, Recipe, Transplant
from tokenloupe.expansion.reshaping import survey
from tokenloupe.expansion.reshaping.pruning import PruningCurve
from tokenloupe.expansion.reshaping.results import Measured
from tokenloupe.expansion.reshaping.survey import TokenChange
from tokenloupe.expansion.training import Settings, Training
from tokenloupe.expansion.verify import Verification
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source
from tokenloupe.formats.writer import LeftOut
from tokenloupe.serving.runtimes import Runtime

__all__ = ["PruningCurve", "Reshaped", "prune", "pruning_curve", "transplant"]

_CHANGES_LISTED = 200


@dataclass(frozen=True)
class Reshaped:
    verdict: str
    tone: Tone
    kept: int  # tokens that keep their rows
    new: int
    dropped: int
    growth: Growth
    saved: float | None  # the share of tokens in the corpus, or in everyday text; negative if it takes more
    saved_in_general: float
    stages: tuple[Measured, ...]  # bits per byte, the original's first
    changes: tuple[TokenChange, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    out: str | None
    verification: Verification | None
    left_out: tuple[LeftOut, ...]
    runtimes: tuple[Runtime, ...]
    training: Training | None


@same_commits()
def pruning_curve(model: Source, data: Source, *, field: str | None = None) -> PruningCurve:
    """For a range of vocabulary sizes, the extra tokens on `data` and on everyday text."""
    return survey.pruning_curve(os.fspath(model), DataSource.of(data, field))


@notes.kept_in_result
@same_commits()
def prune(
    model: Source,
    data: Source,
    keep: int,
    *,
    out: Source | None = None,
    field: str | None = None,
    llama_cpp: Source | None = None,
) -> Reshaped:
    """Keep the `keep` tokens that `data` needs most. Without `out` nothing is written or run."""
    recipe = Recipe(os.fspath(model), (), data=DataSource.of(data, field), reshape=Prune(keep))
    return _reshaped(Order(recipe), out, llama_cpp)


@notes.kept_in_result
@same_commits()
def transplant(
    model: Source,
    tokenizer: Source,
    *,
    out: Source | None = None,
    data: Source | None = None,
    field: str | None = None,
    use_weights: bool = True,
    init: str | None = None,
    refine: bool = False,
    budget: float | None = None,
    seed: int = 0,
    llama_cpp: Source | None = None,
) -> Reshaped:
    """Give `model` another tokenizer. Without `out` nothing is written, and no model is run.

    Tokens that both have keep their rows. The others start by reading, helped by any weights beside
    `tokenizer` unless `use_weights` is off. They are then trained for up to `budget` minutes, on `data` or on
    what the original writes; with `refine`, on four times as much. A named `init` is used as it is.
    """
    check_automatic(init or DEFAULT_METHOD)
    source, reshape = (
        None if data is None else DataSource.of(data, field),
        Transplant(os.fspath(tokenizer), use_weights),
    )
    recipe = Recipe(os.fspath(model), (), init or DEFAULT_METHOD, seed, source, reshape=reshape)
    return _reshaped(Order(recipe, init is None, Settings() if refine else None, budget), out, llama_cpp)


def _reshaped(order: Order, out: Source | None, llama_cpp: Source | None) -> Reshaped:
    order.check()
    exported = (
        None
        if out is None
        else workflow.write(order, Path(out), None, Path(llama_cpp) if llama_cpp else None)
    )
    found, plan = survey.survey(order.recipe), make_plan(order.recipe)
    made = exported.prepared if exported else None
    unrun = Verdict(
        f"{found.verdict.sentence} The model was not run.", worst([found.verdict.tone, "warning"])
    )
    verdict = exported.verdict if exported else unrun
    return Reshaped(
        verdict.sentence,
        verdict.tone,
        found.kept,
        found.new,
        found.dropped,
        found.growth,
        found.saved,
        found.saved_in_general,
        made.outcome.stages if made and made.outcome else (),
        found.changes[:_CHANGES_LISTED],
        plan.edit.warnings,
        found.notes,
        exported.out if exported else None,
        exported.verification if exported else None,
        exported.left_out if exported else workflow.left_out_by(plan),
        exported.runtimes if exported else (),
        made.training if made else None,
    )
