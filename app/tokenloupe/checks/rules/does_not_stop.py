from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from tokenloupe.behaviour.base import find_base
from tokenloupe.behaviour.models import Model, Pair, check_predicts, open_base, open_model, short_name
from tokenloupe.behaviour.results import Surprise
from tokenloupe.behaviour.symptoms import Trial
from tokenloupe.behaviour.verdict import FAR_LIKELIER, chance
from tokenloupe.checks.case import Case, Needs, optional
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import Split, example, line, quoting, table, token
from tokenloupe.checks.selection import spread
from tokenloupe.checks.sentences import named
from tokenloupe.conversation.samples import Sample

_MOST_SAMPLES = 8
_LONGEST_SAMPLE = 512  # tokens, unless all are longer
_REAL_SHARE = 0.003  # for the median answer; a wordy model gives a hundred times that
_trials: WeakKeyDictionary[Case, Trial] = WeakKeyDictionary()


def trial_of(case: Case) -> Trial:
    """The one run that the checks of behaviour share, with the tokenizer and stop set under examination."""
    if case not in _trials:
        sources = case.sources
        check_predicts(case.checkpoint)
        source = sources.model_source
        model = Model(source, short_name(case.request.model), case.checkpoint, case.tokenizer, case.stops)
        if base := sources.base_source:
            other = optional(lambda: open_model(base or "", case.tokenizer))
        else:
            base = find_base(source, only_trained=True)
            other = open_base(model, base) if base else None
        samples = [each for each in case.any_samples if each.side != "rejected" and len(each.ids) > 1]
        short = [each for each in samples if len(each.ids) <= _LONGEST_SAMPLE]
        own = spread(short, _MOST_SAMPLES) or sorted(samples, key=lambda each: len(each.ids))[:2]
        _trials[case] = Trial(Pair(model, other, base), own, case.usable_template is not None)
    return _trials[case]


def writes(case: Case) -> bool:
    return case.generates and case.kind == "decoder"


def places_of(case: Case, samples: Sequence[Sample]) -> list[int]:
    """Among the case's samples, for those that come from the data."""
    rows = {id(sample.row) for sample in samples}
    return [place for place, sample in enumerate(case.any_samples) if id(sample.row) in rows]


def shown(case: Case, title: str, sample: Sample, ids: Sequence[int], place: int) -> Split:
    """The tokens around one place. Its text, which Behaviour can open, is the sample as it was rendered."""
    tokens = line("as read", case.tokenizer, ids, [place], place)
    return quoting(example(title, case.tokenizer, sample.text, tokens), when=sample.row.file)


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
