import numpy as np

from tokenloupe.checks.case import Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import table
from tokenloupe.checks.sentences import share, verb
from tokenloupe.conversation.samples import Sample, unpadded_length


def find(case: Case) -> Problem | None:
    samples, limit = case.samples, case.request.max_length
    judged = {place: _labels(case, sample) for place, sample in enumerate(samples)}
    unlabelled = [place for place, labels in judged.items() if not len(labels) and _is_masked(samples[place])]
    cut = [place for place, labels in judged.items() if limit and len(labels) and labels[-1] >= limit]
    if not cut and not unlabelled:
        if limit is None:
            raise Needs("It needs the maximum length used in training (--max-length).")
        return None
    empty = unlabelled + [place for place in cut if judged[place][0] >= (limit or 0)]
    places = sorted(cut + unlabelled)
    message = f"{share(unlabelled, len(samples))} {verb(unlabelled, 'has', 'have')} only labels of -100."
    fix = "Check how labels are masked, and the length at which the samples were cut."
    if unlabelled and samples[unlabelled[0]].kind == "chat":
        message = f"{share(unlabelled, len(samples))} {verb(unlabelled, 'has', 'have')} no answer to learn."
        fix = "Give the answers the role “assistant”."
    if cut:
        needed = max(int(judged[place][-1]) + 1 for place in cut)
        message = f"{share(cut, len(samples))} {verb(cut, 'loses')} the end of the answer at {limit:,} tokens"
        message += f", and {len(empty):,} {verb(empty, 'keeps')} no label at all." if empty else "."
        fix = f"Raise the maximum length to {needed:,}, or drop the longer samples instead of cutting them."
    rows = (
        (
            case.number(place),
            len(samples[place].ids),
            len(judged[place]),
            int(np.sum(judged[place] < (limit or np.inf))),
        )
        for place in places
    )
    has_answers = any(samples[place].kind != "text" for place in places)
    is_widespread = len(places) == len(samples) or (len(samples) > 2 and len(places) >= len(samples) / 2)
    return Problem(
        error_if(has_answers and (is_widespread or len(empty) > len(samples) / 10)),
        message,
        evidence=(table("Samples that are cut", ["Sample", "Tokens", "Labels", "Labels kept"], rows),),
        samples=places,
        fix=fix,
    )


def _is_masked(sample: Sample) -> bool:
    """Whether the data itself leaves no label, rather than a template that we could not follow."""
    roles = {message["role"] for message in (sample.chat.messages if sample.chat else ())}
    return sample.row.labels is not None or bool(roles and "assistant" not in roles)


def _labels(case: Case, sample: Sample) -> np.ndarray:
    """The places of the labels that matter: padding and whitespace after the stop token do not."""
    places = np.flatnonzero(sample.loss[: unpadded_length(sample, case.tokenizer, case.stops)])
    return places - places[0] if case.kind == "encoder-decoder" and len(places) else places


CHECK = Check(
    code="answer-truncated",
    title="Answers are cut off in training",
    means="An answer, or the stop token after it, lies past the maximum length, or a sample has no "
    "label left.",
    matters="Cut answers teach the model not to finish, and samples without labels give a loss of "
    "zero or NaN.",
    fix="Raise the maximum length, or drop the samples that do not fit.",
    spares="Whitespace or padding after the stop token. A few cut samples are a warning.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS,),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    retrain=True,
)
