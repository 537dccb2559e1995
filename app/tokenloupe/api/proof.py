"""Proving an expansion: evaluating it, reporting on it, and undoing or repeating it."""

import os
from collections.abc import Iterable
from pathlib import Path

from tokenloupe.core import notes
from tokenloupe.core.downloads import same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.expansion.evaluation import evaluate as evaluating
from tokenloupe.expansion.evaluation import verdict
from tokenloupe.expansion.evaluation.results import Evaluation
from tokenloupe.expansion.history import replay as replaying
from tokenloupe.expansion.history import revert as reverting
from tokenloupe.expansion.history.batches import History, read_history
from tokenloupe.expansion.history.replay import Replayed
from tokenloupe.expansion.history.revert import Reverted
from tokenloupe.expansion.order import DEFAULT_BUDGET, check_budget
from tokenloupe.formats.data import DataSource
from tokenloupe.formats.loading import Source

__all__ = [
    "Evaluation",
    "History",
    "Replayed",
    "Reverted",
    "evaluate",
    "expansion_history",
    "replay",
    "revert",
]


@same_commits()
def evaluate(
    base: Source,
    expanded: Source,
    data: Source,
    *,
    field: str | None = None,
    hold_out: bool = False,
    limit: int | None = None,
    prompts: Iterable[str] = (),
    general: Source | None = None,
    price: float | None = None,
    volume: float = 1e9,
    seed: int = 0,
    budget: float = DEFAULT_BUDGET,
) -> Evaluation:
    """Measure an expanded model, or an adapter on one, against its original, on every document of `data`.

    With `hold_out`, only the tenth that mining and training never use; with `limit`, a random sample.
    `general` is text that should not change. `price` is for a million tokens, and `volume` tokens a month.
    Both models are asked about each term, for up to `budget` minutes.
    """
    if isinstance(prompts, str):
        raise TypeError("prompts must be a list of strings, not a string")
    verdict.check_price(price, volume)
    check_budget(budget)
    if not 0 <= seed < 2**63 or (limit is not None and limit < 1):
        raise InputError(
            "The seed and limit", f"They are {seed} and {limit}.", "Use a seed from 0, and a limit from 1."
        )
    other = None if general is None else DataSource.of(general)
    text = DataSource.of(data, field)
    request = evaluating.EvaluationRequest(
        os.fspath(base),
        os.fspath(expanded),
        text,
        hold_out,
        limit,
        tuple(prompts),
        other,
        seed,
        budget=budget,
    )
    return verdict.priced(evaluating.evaluate(request), price, volume)


def expansion_history(model: Source) -> History:
    """Each batch of a model's manifest: what it added, what it re-tokenizes, and whether its hashes match."""
    return read_history(os.fspath(model))


@same_commits()
def revert(model: Source, out: Source, *, original: Source | None = None) -> Reverted:
    """Write the model as it was before its last batch to the new folder `out`.

    Only pruning and transplants need the original. It is looked for where it was, or at `original`.
    """
    return reverting.revert(os.fspath(model), Path(out), os.fspath(original) if original else None)


@notes.kept_in_result
@same_commits()
def replay(
    manifest: Source, model: Source, out: Source, *, data: Source | None = None, field: str | None = None
) -> Replayed:
    """Repeat the expansions of `manifest` (the file, or an expanded model) on `model`, with the same IDs.

    Rows are started and distilled anew, from `model`'s own weights, and on `data` if it is given.
    """
    corpus = None if data is None else DataSource.of(data, field)
    return replaying.replay(os.fspath(manifest), os.fspath(model), Path(out), corpus)
