from collections.abc import Sequence

import numpy as np

from tokenloupe.behaviour.results import Surprise
from tokenloupe.behaviour.verdict import FAR_LIKELIER, chance
from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import quoting, table, token
from tokenloupe.checks.running import places_of, shown, trial_of, writes
from tokenloupe.checks.sentences import named

_REAL_SHARE = 0.003  # for the median answer; a wordy model gives a hundred times that


def find(case: Case) -> Problem | None:
    trial = trial_of(case)
    if not (trial.own or case.usable_template):
        raise Needs("It needs a chat template or training data, to know where answers end.")
    own, ours = trial.results[: len(trial.own)], trial.results[len(trial.own) :]
    judged = own if _share(own, 0) is not None else ours
    share, in_general = _share(judged, 0), _share(ours, 0)
    if share is None:
        raise Needs("The model could not read any answer to its end.")
    theirs = _share(judged, 1) if trial.pair.other else None
    has_fallen = theirs is not None and theirs > FAR_LIKELIER * share
    if share >= _REAL_SHARE * (FAR_LIKELIER if has_fallen else 1):
        return None
    if judged is own and not has_fallen:
        # A wordy model may not end where the data's answers do, and a base model ends no document early.
        if in_general is not None and in_general >= _REAL_SHARE:
            return None
        if in_general is None and all(each.kind != "completion" and each.loss[0] for each in trial.own):
            if theirs is None:
                raise Needs("The data holds documents, not answers, so it needs the base model (--base).")
            return None
    stopped = sum(answer.ending in ("stopped", "empty") for answer in trial.answers)
    if 2 * stopped > len(trial.answers):
        return None
    samples = trial.own if judged is own else trial.ours
    sample, track = next(
        (sample, result.model)
        for sample, result in zip(samples, judged, strict=True)
        if _share([result], 0) is not None
    )
    end = int(track.answer_ends[~np.isnan(track.stop[track.answer_ends])][-1])
    gives = (
        f"gives {named(case.tokenizer, case.stops)} {chance(share)}" if case.stops else "has no stop token"
    )
    base = "" if theirs is None else f" (the base gives its own stop tokens {chance(theirs)})"
    expected = table(
        "What it expects there",
        ("Token", "Chance"),
        ((token(case.tokenizer, each.id), chance(each.chance)) for each in track.expected(end)),
    )
    return Problem(
        "warning",
        f"Where an answer ends, the model {gives}{base}. Left to itself, it ended {stopped or 'none'} of "
        f"{len(trial.answers)} answers.",
        dict.fromkeys([*case.stops, *([] if case.turn_end is None else [case.turn_end])]),
        (
            shown(case, "The end of an answer", sample, track.ids.tolist(), end),
            quoting(expected, when=sample.row.file),
        ),
        places_of(case, samples),
    )


def _share(results: Sequence[Surprise], side: int) -> float | None:
    """The median chance of stopping where answers end."""
    tracks = (result.tracks[side] for result in results)
    shares = [share for track in tracks for share in track.stop[track.answer_ends].tolist() if share >= 0]
    return float(np.median(shares)) if shares else None


CHECK = Check(
    code="does-not-stop",
    title="The model does not stop after its answer",
    means="When the model is run, no stop token gets a real share of the probability where an answer ends, "
    "and it does not end its own answers.",
    matters="It writes on until the length limit: more turns, or the same words again.",
    fix="Mend the cause that is listed above it. If there is none, check that the end of each answer carries "
    "loss, and train again.",
    spares="A wordy model, and a base model that has no template.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS,),
    follows=(
        "wrong-tokenizer",
        "config-size",
        "ids-moved",
        "stop-token-mismatch",
        "adapter-missing-rows",
        "untrained-rows",
        "eos-missing",
        "marker-splits",
        "answer-truncated",
        "labels-wrong",
        "same-as-base",
        "pad-is-eos",
        "stale-special-id",
        "template-changed",
    ),
    cost=Cost.RUN,
    applies=writes,
)
