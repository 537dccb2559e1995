import numpy as np

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom, error_if
from tokenloupe.checks.evidence import Split, example, line, quoting
from tokenloupe.checks.sentences import role_name, share, verb
from tokenloupe.conversation.samples import Sample, unpadded_length
from tokenloupe.core import wording

_NEARLY_ALL = 0.9
_TOLERATED = 0.02  # of the samples; such as packed blocks that hold only a prompt


def find(case: Case) -> Problem | None:
    samples = case.samples
    if case.kind == "encoder-decoder":
        return _nowhere(case, samples)
    return (
        _other_tokens(case, samples)
        or _no_answer(case, samples)
        or _nothing_to_learn(samples)
        or _nowhere(case, samples)
        or _on_prompts(case, samples)
    )


def _other_tokens(case: Case, samples: list[Sample]) -> Problem | None:
    mask = case.tokenizer.role_id("mask")
    uneven = [
        at
        for at, each in enumerate(samples)
        if each.row.labels and len(each.row.labels) != len(each.row.ids or ())
    ]
    if uneven:
        message = f"In {share(uneven, len(samples)).lower()}, the labels are not as many as the input IDs."
        return Problem(
            "error", message, samples=uneven, fix="Give every input ID a label, with -100 for no loss."
        )
    wrong = [
        at
        for at, each in enumerate(samples)
        if (each.loss & (each.labels != each.ids)).any() and not (each.loss & (each.ids == mask)).any()
    ]
    if not wrong:
        return None
    first, tokenizer = samples[wrong[0]], case.tokenizer
    places = np.flatnonzero(first.loss)
    shift = next(
        (
            by
            for by in (1, -1)
            if np.mean(first.labels[places] == np.roll(first.ids, -by)[places])
            > _NEARLY_ALL * (1 - 1 / len(places))
        ),
        0,
    )
    at = int(np.flatnonzero(first.loss & (first.labels != first.ids))[0])
    shown = places[places >= at][:20]
    lines = (
        line(name, tokenizer, row[shown].tolist(), [0])
        for name, row in (("inputs", first.ids), ("labels", first.labels))
    )
    what = (
        "the inputs shifted by one, and transformers shifts them once more"
        if shift
        else "other tokens than the inputs"
    )
    return Problem(
        "error",
        f"In {share(wrong, len(samples)).lower()}, the labels are {what}.",
        evidence=(quoting(example(f"Sample {case.number(wrong[0])}", tokenizer, first.text, *lines)),),
        samples=wrong,
        fix="Copy the input IDs to the labels as they are, with -100 for no loss: the model does the "
        "shifting.",
    )


def _no_answer(case: Case, samples: list[Sample]) -> Problem | None:
    lacking = [
        at
        for at, each in enumerate(samples)
        if each.chat and not each.answers.any() and not _has_answer(each)
    ]
    if not lacking:
        return None
    first = samples[lacking[0]]
    assert first.chat
    turns = first.chat.messages[first.row.prompt_messages or 0 :]
    roles = wording.listed(list(dict.fromkeys(role_name(turn["role"]) for turn in turns)))
    where = "to learn" if first.row.prompt_messages is None else "in the completion"
    by_trl = " TRL does not convert ShareGPT's roles." if first.row.as_written else ""
    return Problem(
        error_if(len(lacking) > len(samples) / 2),
        f"{share(lacking, len(samples))} {verb(lacking, 'has', 'have')} no assistant's turn {where}"
        + (f": the roles are {roles}.{by_trl}" if turns else "."),
        samples=lacking,
        fix="Give the answers the role “assistant”, and the questions “user”.",
    )


def _nothing_to_learn(samples: list[Sample]) -> Problem | None:
    """Empty answers, and pairs whose two answers are the same."""
    judged = [at for at, each in enumerate(samples) if each.side != "rejected"]
    empty = [at for at in judged if _is_blank(samples[at])]
    alike = [at for at in judged if samples[at].side and np.array_equal(samples[at].ids, samples[at + 1].ids)]
    found = max(empty, alike, key=len)
    if len(found) <= _TOLERATED * len(judged):
        return None
    fault = "the answer is empty" if found is empty else "the chosen and the rejected answer are the same"
    return Problem(
        error_if(len(found) > len(judged) / 2),
        f"In {share(found, len(judged)).lower()}, {fault}.",
        samples=found,
        fix="Check the fields from which the answers were taken, or leave these rows out.",
    )


def _is_blank(sample: Sample) -> bool:
    if not sample.chat:
        return sample.row.completion is not None and not sample.row.completion.strip()
    answered = sample.chat.answer_places
    has_text = any(piece.message in answered for piece in sample.pieces or ())
    return bool(answered and sample.pieces and not has_text and not sample.row.unread)


def _has_answer(sample: Sample) -> bool:
    return bool(
        sample.chat and max(sample.chat.answer_places, default=-1) >= (sample.row.prompt_messages or 0)
    )


def _nowhere(case: Case, samples: list[Sample]) -> Problem | None:
    """A few stored samples without a label were usually cut, which is the subject of answer-truncated."""
    empty = [at for at, each in enumerate(samples) if not each.loss.any() and each.pieces is not None]
    if not empty or (samples[empty[0]].kind == "ids" and len(empty) <= len(samples) / 2):
        return None
    return Problem(
        error_if(len(empty) > len(samples) / 2),
        f"In {share(empty, len(samples)).lower()}, no token carries loss.",
        samples=empty,
        fix="Check how the labels are masked: the answers' tokens must keep their IDs.",
    )


def _on_prompts(case: Case, samples: list[Sample]) -> Problem | None:
    wrong = [at for at, each in enumerate(samples) if _misses_answers(case, each)]
    if len(wrong) <= _TOLERATED * len(samples):
        return None
    is_widespread = len(wrong) > len(samples) / 2
    if not is_widespread and not samples[wrong[0]].answers.any():
        return None
    fix = "Turn the mask round: give the prompt's tokens the label -100, and the answer's their IDs."
    if case.settings.trained_roles is not None:
        fix = "Put assistant into roles_to_train."
    elif samples[wrong[0]].chat:
        fix = "Put the template's {% generation %} marks around the assistant's turns."
    return Problem(
        error_if(is_widespread),
        f"In {share(wrong, len(samples)).lower()}, the loss lies only on the prompt, and the answer has "
        "none.",
        evidence=(quoting(_picture(case, samples[wrong[0]])),),
        samples=wrong,
        fix=fix,
    )


def _misses_answers(case: Case, sample: Sample) -> bool:
    length = unpadded_length(sample, case.tokenizer, case.stops)
    loss, answers = sample.loss[:length], (sample.answers & sample.content)[:length]
    if not (loss & sample.content[:length]).any():
        return False
    if answers.any():  # a mask that is off by one may reach the answer's first token
        return int((loss & answers).sum()) <= int(answers.sum() > 3) and bool(
            (loss & ~sample.answers[:length]).sum() > 1
        )
    # Without a template to tell the turns by: loss from the start, and then text that has none.
    last = int(np.flatnonzero(loss)[-1])
    return (
        sample.kind == "ids"
        and bool(loss[1 : last + 1].all())
        and int(sample.content[last + 1 : length].sum()) > 1
    )


def _picture(case: Case, sample: Sample) -> Split:
    lines = (
        line(name, case.tokenizer, ids.tolist(), around=len(ids) - 12)
        for name, ids in (
            ("with loss", sample.ids[sample.loss]),
            ("without", sample.ids[~sample.loss]),
        )
    )
    return example(
        f"Sample {sample.place + 1}: the last tokens of each kind", case.tokenizer, sample.text, *lines
    )


CHECK = Check(
    code="labels-wrong",
    title="The labels do not teach the answers",
    means="The labels are the inputs shifted, or other tokens; the loss lies only on the prompts, or "
    "nowhere; or the answers are missing, empty, or the same in both sides of a pair.",
    matters="The loss can fall nicely while the model learns to skip tokens, to write questions, or nothing.",
    fix="Make the labels a copy of the input IDs, with -100 on what should not be learnt.",
    spares="An encoder-decoder's targets, and the labels of masked tokens.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.NEVER_STOPS),
    cost=Cost.DATA,
    applies=lambda case: case.generates,
    retrain=True,
)
