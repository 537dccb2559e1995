from dataclasses import replace

import numpy as np

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import Split, example, line, quoting
from tokenloupe.checks.sentences import named, share, verb
from tokenloupe.conversation.samples import Sample, unpadded_length

_TOLERATED = 0.02  # of the samples


def find(case: Case) -> Problem | None:
    tokenizer, template = case.tokenizer, case.usable_template
    never_closes = template and not template.terminators and set(template.closing_ids).isdisjoint(case.stops)
    if (
        template
        and template.shows_answer
        and never_closes
        and not template.turn_openers
        and not case.any_samples
    ):
        ending = line("as rendered", tokenizer, template.exchange.ids, around=len(template.exchange.ids))
        return Problem(
            "warning",
            "The chat template ends an answer without a stop token, so conversations rendered with "
            "it teach none.",
            evidence=(example("The end of a turn", tokenizer, template.exchange.text, ending),),
            fix="End the assistant's turn in the template with {{ eos_token }}.",
        )
    samples = case.samples
    judged = [at for at, each in enumerate(samples) if (each.loss & (each.answers | (not each.chat))).any()]
    lacking = [place for place in judged if not _ends_well(case, samples[place])]
    if len(lacking) <= _TOLERATED * len(judged) or _is_packed(case, samples):
        return _left_to_the_trainer(case, samples)
    first = samples[lacking[0]]
    length = unpadded_length(first, tokenizer, case.stops)
    # Trainers may append EOS to plain text. Templates close a tool call in ways of their own.
    is_final = first.kind == "ids" or (first.chat and not first.chat.messages[-1].get("tool_calls"))
    is_masked = first.chat and first.ids[np.flatnonzero(first.answers)[-1]] in case.stops
    is_blocks = (
        first.kind == "ids" and len(samples) > 2 and len({len(each.ids) for each in samples[:-1]}) == 1
    )
    fix = ""
    if first.kind == "ids" and len(first.ids) == case.settings.cut_at:
        is_final, fix = (
            False,
            "They were cut at the maximum length: raise it, unless they are long documents.",
        )
    elif is_masked and not case.settings.trains_turn_ends:
        fix = "Set train_on_eos, and train_on_eot, to turn."
    elif is_masked:
        fix = "Move the template's {% endgeneration %} behind the token that ends the turn."
    elif template and not set(template.turn_ends).difference(case.stops).isdisjoint(first.ids[-3:].tolist()):
        fix = "The samples end as they should: add their last token to the stop set."
    elif is_blocks and length == len(first.ids) and not np.isin(first.ids, case.stops).any():
        fix = "Put EOS between the documents before you pack them into blocks, and train again."
    stops = f" ({named(tokenizer, case.stops)})" if case.stops else ""
    fault = f"in a stop token{stops} that carries no loss" if is_masked else f"without a stop token{stops}"
    return Problem(
        error_if(is_final and len(lacking) > len(judged) / 2),
        f"{share(lacking, len(judged))} {verb(lacking, 'ends')} {fault}.",
        case.stops,
        (_ending(case, first, length),),
        lacking,
        fix=fix,
    )


def _left_to_the_trainer(case: Case, samples: list[Sample]) -> Problem | None:
    """TRL appends EOS to text, but nothing says that TRL is the trainer."""
    tokenizer = case.tokenizer
    own = {at: replace(each, ids=each.ids[:-1]) for at, each in enumerate(samples) if each.appends_eos}
    lengths = {at: unpadded_length(each, tokenizer, case.stops) for at, each in own.items()}
    lacking = [
        at for at, each in own.items() if not lengths[at] or each.ids[lengths[at] - 1] not in case.stops
    ]
    if len(lacking) <= _TOLERATED * len(samples) or not case.settings.is_assumed("trainer"):
        return None
    first = own[lacking[0]]
    is_trl_shape = first.kind == "completion" and first.row.dialect != "Alpaca"
    return Problem(
        "info" if is_trl_shape else "warning",
        f"{share(lacking, len(samples))} {verb(lacking, 'ends')} without a stop token. TRL appends one; "
        "a script of your own may not.",
        case.stops,
        (_ending(case, first, lengths[lacking[0]]),),
        lacking,
        fix="Unless you train with TRL, put tokenizer.eos_token after every sample, also between "
        "packed documents.",
    )


def _ending(case: Case, sample: Sample, length: int) -> Split:
    shown = line(
        f"sample {sample.place + 1}", case.tokenizer, sample.ids[:length].tolist(), [length - 1], length
    )
    return quoting(example("The end of a sample", case.tokenizer, sample.text[-2000:], shown))


def _ends_well(case: Case, sample: Sample) -> bool:
    ids, stops, template = sample.ids, case.stops, case.usable_template
    if sample.chat:
        if template and template.turn_openers:  # it closes no turn: the next one's marker is the stop token
            return True
        last = int(np.flatnonzero(sample.answers)[-1])  # more of the template may follow, such as EOS
        return bool((np.isin(ids, stops) & sample.loss)[last : last + 3].any())
    last_label = int(np.flatnonzero(sample.loss)[-1])
    length = unpadded_length(sample, case.tokenizer, stops)
    if not length or int(ids[length - 1]) not in stops:
        return int(ids[last_label]) in stops or bool(
            template and template.turn_openers and sample.answers.any()
        )
    # Masking by the pad ID is the subject of pad-is-eos.
    is_taught = sample.loss[length - 1] or ids[last_label] in stops or sample.kind != "ids"
    return bool(is_taught or ids[length - 1] == case.tokenizer.role_id("pad"))


def _is_packed(case: Case, samples: list[Sample]) -> bool:
    """Documents joined with stop tokens and cut into blocks of one length end anywhere."""
    if samples[0].kind != "ids" or len({len(sample.ids) for sample in samples[:-1]}) > 1:
        return False
    if samples[0].answers.any() and len({tuple(sample.ids[:3].tolist()) for sample in samples}) == 1:
        return False  # conversations of one length, whose turns end in stop tokens too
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
    spares="Encoders, whitespace or padding after the stop token, packed blocks, text to which the trainer "
    "appends EOS, and templates such as GLM's, in which the next turn's marker ends an answer.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS,),
    follows=("labels-wrong", "stop-token-mismatch", "marker-splits"),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    retrain=True,
)
