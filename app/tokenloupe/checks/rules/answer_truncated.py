import numpy as np

from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import table
from tokenloupe.checks.sentences import share, verb
from tokenloupe.conversation.samples import Sample, unpadded_length
from tokenloupe.conversation.settings import TRAINERS


def find(case: Case) -> Problem | None:
    samples, settings, limit = case.samples, case.settings, case.settings.cut_at
    judged = [_labels(case, sample) for sample in samples]
    kept = [int(np.sum(_is_kept(sample, labels))) for sample, labels in zip(samples, judged, strict=True)]
    unlabelled = [
        at for at, sample in enumerate(samples) if not len(judged[at]) and sample.row.labels is not None
    ]
    cut = [at for at, labels in enumerate(judged) if kept[at] < len(labels)]
    is_assumed = settings.is_assumed("max_length")
    if is_assumed and unlabelled:
        cut = []
    if not cut and not unlabelled:
        if is_assumed and samples[0].row.dialect != "batch":
            raise Needs("It needs the maximum length used in training (--max-length).")
        return None
    empty = unlabelled + [place for place in cut if not kept[place]]
    places = sorted(cut + unlabelled)
    message = f"{share(unlabelled, len(samples))} {verb(unlabelled, 'has', 'have')} only labels of -100."
    fix = "Check how labels are masked, and the length at which the samples were cut."
    if cut:
        needed = max(len(samples[at].ids) if settings.keeps_end else int(judged[at][-1]) + 1 for at in cut)
        end = "start" if settings.keeps_end else "end"
        message = (
            f"{share(cut, len(samples))} {verb(cut, 'loses')} the {end} of the answer at {limit:,} tokens"
        )
        message += f", and {len(empty):,} {verb(empty, 'keeps')} none of it." if empty else "."
        fix = f"Raise the maximum length to {needed:,}, or drop the longer samples instead of cutting them."
        if settings.drops_long:
            message = (
                f"{share(cut, len(samples))} {verb(cut, 'is', 'are')} left out for being over "
                f"{limit:,} tokens."
            )
            fix = f"Raise the maximum length to {needed:,} to learn from them."
        if is_assumed:
            message += f" That length is only assumed: it is the default of {TRAINERS[settings.trainer]}."
    rows = ((case.number(at), len(samples[at].ids), len(judged[at]), kept[at]) for at in places)
    has_answers = any(samples[place].kind != "text" for place in places)
    is_widespread = len(places) == len(samples) or (len(samples) > 2 and len(places) >= len(samples) / 2)
    is_harmful = is_widespread or (len(empty) > len(samples) / 10 and not settings.drops_long)
    return Problem(
        "info" if is_assumed and cut else error_if(has_answers and is_harmful),
        message,
        evidence=(table("Samples that are cut", ["Sample", "Tokens", "Of the answer", "Kept"], rows),),
        samples=places,
        fix=fix,
    )


def _labels(case: Case, sample: Sample) -> np.ndarray:
    """The places of the labels that matter: the answers', without padding or blanks after the stop token."""
    matters = sample.loss & sample.answers if (sample.loss & sample.answers).any() else sample.loss
    places = np.flatnonzero(matters[: unpadded_length(sample, case.tokenizer, case.stops)])
    return places - places[0] if case.kind == "encoder-decoder" and len(places) else places


def _is_kept(sample: Sample, places: np.ndarray) -> np.ndarray:
    kept = range(len(sample.ids))[sample.kept]
    return (places >= kept.start) & (places < kept.stop)


CHECK = Check(
    code="answer-truncated",
    title="Answers are cut off in training",
    means="An answer, or the stop token after it, lies past the maximum length, or a sample has no "
    "label left.",
    matters="Cut answers teach the model not to finish, and samples without labels give a loss of "
    "zero or NaN.",
    fix="Raise the maximum length, or drop the samples that do not fit.",
    spares="Whitespace or padding after the stop token. A few cut samples are a warning, and a length "
    "that is only assumed gives a note.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS,),
    follows=("labels-wrong",),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    retrain=True,
)
