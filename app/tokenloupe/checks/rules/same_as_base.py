import numpy as np

from tokenloupe.behaviour.verdict import SAME_KL
from tokenloupe.checks.case import NEEDS_BASE, Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.running import trial_of, writes
from tokenloupe.core import wording
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.formats.checkpoints.adapter import AdapterCheckpoint


def find(case: Case) -> Problem | None:
    trial = trial_of(case)
    model, base = trial.pair.model, trial.pair.other
    if base is None:
        raise Needs(f"{NEEDS_BASE} {case.sources.why_not('base')}")
    adapter = case.adapter
    trains_rows = adapter and (adapter.embedding.trains or adapter.head.trains)
    if _files(model.checkpoint) == _files(base.checkpoint) or case.sources.is_expanded or trains_rows:
        return None
    if not adapter and not isinstance(base.checkpoint, AdapterCheckpoint):
        if not trial.have_same_weights():
            return None
        grown = model.rows - base.rows
        but = f", but for {wording.count(grown, 'new row')}" if grown > 0 else ""
        # A publisher's copy of another's model names that as its base too.
        is_proven = case.sources.base_source and grown <= 0
        return Problem(error_if(is_proven), f"Every weight is that of {base.name}{but}.")
    kl = np.concatenate([[], *(result.kl for result in trial.results if result.kl is not None)])
    if np.isnan(kl).all():
        raise Needs("It and its base read other IDs, so their predictions cannot be compared.")
    if np.nanmax(kl) >= SAME_KL:
        return None
    tokens = wording.count(int(np.isfinite(kl).sum()), "token")
    return Problem("warning", f"It predicts exactly as {base.name} does, on all {tokens} that were tried.")


def _files(checkpoint: Checkpoint) -> set[object]:
    return {path.resolve() for path in checkpoint.files}


CHECK = Check(
    code="same-as-base",
    title="The model is still its base",
    means="Its weights are the base's, perhaps in another dtype; or it is an adapter that changes no "
    "prediction.",
    matters="Nothing that was learnt is in these files. Usually the base was saved in place of the merged "
    "model.",
    fix="Save what merge_and_unload() returns, or serve the adapter with its base.",
    spares="A model that is given as its own base, an expansion, and an adapter that trains rows.",
    find=find,
    symptoms=(Symptom.SERVED,),
    follows=("adapter-inert",),
    cost=Cost.RUN,
    applies=writes,
)
