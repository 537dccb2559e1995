import numpy as np

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import example, line, quoting
from tokenloupe.checks.sentences import named, share, verb
from tokenloupe.conversation.samples import Sample, unpadded_length

_TOLERATED = 0.02  # of the samples


def find(case: Case) -> Problem | None:
    tokenizer, template = case.tokenizer, case.usable_template
    never_closes = template and not template.terminators and set(template.closing_ids).isdisjoint(case.stops)
    if template and template.shows_answer and never_closes and not case.any_samples:
        ending = line("as rendered", tokenizer, template.exchange.ids, around=len(template.exchange.ids))
        return Problem(
            "warning",
            "The chat template ends an answer without a stop token, so conversations rendered with "
            "it teach none.",
            evidence=(example("The end of a turn", tokenizer, template.exchange.text, ending),),
            fix="End the assistant's turn in the template with {{ eos_token }}.",
        )
    samples = case.samples
    judged = [place for place, sample in enumerate(samples) if sample.loss.any()]
    lacking = [place for place in judged if not _ends_well(case, samples[place])]
    if len(lacking) <= _TOLERATED * len(judged) or _is_packed(case, samples):
        return None
    first = samples[lacking[0]]
    length = unpadded_length(first, tokenizer, case.stops)
    ending = line(
        f"sample {case.number(lacking[0])}", tokenizer, first.ids[:length].tolist(), [length - 1], length
    )
    # Trainers may append EOS to plain text; conversations and IDs are used as they are.
    is_final = first.kind in ("chat", "ids")
    ends_turn = case.turn_end not in case.stops and case.turn_end in first.ids[-3:]
    return Problem(
        error_if(is_final and len(lacking) > len(judged) / 2),
        f"{share(lacking, len(judged))} {verb(lacking, 'ends')} without a stop token"
        + (f" ({named(tokenizer, case.stops)})" if case.stops else "")
        + ("." if is_final else ", unless your trainer appends one."),
        case.stops,
        (quoting(example("The end of a sample", tokenizer, first.text[-2000:], ending)),),
        lacking,
        fix="The samples end as they should: add their last token to the stop set." if ends_turn else "",
    )


def _ends_well(case: Case, sample: Sample) -> bool:
    ids, stops = sample.ids, case.stops
    last_label = int(np.flatnonzero(sample.loss)[-1])
    if sample.kind == "chat":  # a further turn, or more of the template, may follow the last answer
        return any(item in stops for item in ids[last_label : last_label + 3].tolist())
    length = unpadded_length(sample, case.tokenizer, stops)
    if not length or int(ids[length - 1]) not in stops:
        return int(ids[last_label]) in stops
    # Masking by the pad ID is the subject of pad-is-eos.
    is_taught = sample.loss[length - 1] or ids[last_label] in stops or sample.kind != "ids"
    return bool(is_taught or ids[length - 1] == case.tokenizer.role_id("pad"))


def _is_packed(case: Case, samples: list[Sample]) -> bool:
    """Documents joined with stop tokens and cut into blocks of one length end anywhere."""
    if samples[0].kind != "ids" or len({len(sample.ids) for sample in samples[:-1]}) > 1:
        return False
    inner = (
        np.isin(sample.ids[: unpadded_length(sample, case.tokenizer, case.stops) - 1], case.stops)
        for sample in samples
    )
    return any(
        (stops[1:] & sample.loss[1 : len(stops)]).any() for stops, sample in zip(inner, samples, strict=True)
    )


CHECK = Check(
    code="eos-missing",
    title="Training samples do not end in a stop token",
    means="Samples, as rendered and tokenized, end in something other than a token of the stop set, or "
    "that token carries no loss.",
    matters="A model that never sees an ending learns to go on for ever.",
    fix="Append tokenizer.eos_token to every sample, and train again.",
    spares="Encoders, whitespace or padding after the stop token, and packed blocks.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS,),
    follows=("stop-token-mismatch", "marker-splits"),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    retrain=True,
)
