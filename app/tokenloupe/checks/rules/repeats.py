from tokenloupe.behaviour.answers import loop_length
from tokenloupe.checks.case import NEEDS_BASE, Case, Needs
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.evidence import example, line, quoting
from tokenloupe.checks.running import places_of, trial_of, writes


def find(case: Case) -> Problem | None:
    trial = trial_of(case)
    pairs = zip(trial.asked, trial.answers, strict=True)
    loops = [(sample, answer) for sample, answer in pairs if answer.ending == "loop"]
    if 2 * len(loops) < len(trial.answers):
        return None
    if trial.pair.other is None:
        raise Needs(f"The model loops, as small base models do anyway. {NEEDS_BASE}")
    theirs = sum(answer.ending == "loop" for answer in trial.base_answers)
    if 2 * (len(loops) - theirs) < len(trial.answers):
        return None
    sample, answer = loops[0]
    start = len(answer.ids) - 2 * (period := loop_length(answer.ids) or 1)
    written = line("as written", case.tokenizer, answer.ids, range(start, start + period), start)
    return Problem(
        "warning",
        f"On {len(loops)} of {len(trial.answers)} prompts, the model ends up repeating itself. "
        f"The base does on {theirs or 'none'}.",
        evidence=(quoting(example("A loop", case.tokenizer, sample.text, written), when=sample.row.file),),
        samples=places_of(case, [sample for sample, _ in loops]),
    )


CHECK = Check(
    code="repeats",
    title="The model repeats itself",
    means="Taking its likeliest token each time, the model falls into a loop on most prompts where its base "
    "does not.",
    matters="Answers go round and round until the length limit. A repetition penalty only hides it.",
    fix="Mend the cause that is listed above it. If there is none, try an earlier step or a lower learning "
    "rate.",
    spares="The loops that a small base model falls into anyway.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS, Symptom.GARBAGE),
    follows=(
        "wrong-tokenizer",
        "ids-moved",
        "non-finite-rows",
        "labels-wrong",
        "tying-broken",
        "untrained-rows",
        "does-not-stop",
    ),
    cost=Cost.RUN,
    applies=writes,
)
