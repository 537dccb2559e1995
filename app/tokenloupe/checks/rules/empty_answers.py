from tokenloupe.behaviour.answers import prompt_of
from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Cost, Problem, Symptom
from tokenloupe.checks.running import places_of, shown, trial_of, writes
from tokenloupe.checks.sentences import named


def find(case: Case) -> Problem | None:
    trial = trial_of(case)
    pairs = zip(trial.asked, trial.answers, strict=True)
    empty = [(sample, answer) for sample, answer in pairs if answer.ending == "empty"]
    if 2 * len(empty) < len(trial.answers):
        return None
    sample, answer = empty[0]
    ids = [*prompt_of(sample, trial.pair, trial.pair.model), *answer.ids]
    stops = list(dict.fromkeys(answer.ids[-1] for _, answer in empty))
    return Problem(
        "warning",
        f"On {len(empty)} of {len(trial.answers)} prompts, the model writes {named(case.tokenizer, stops)} "
        "before any word.",
        stops,
        (shown(case, "The prompt's end, and all that it wrote", sample, ids, len(ids) - 1),),
        places_of(case, [sample for sample, _ in empty]),
    )


CHECK = Check(
    code="empty-answers",
    title="The model stops at once",
    means="When the model is run, it writes a stop token before any word, on half of the prompts or more.",
    matters="Its answers are empty.",
    fix="Mend the cause that is listed above it. If there is none, check that prompts end as they did in "
    "training, and that padding carried no loss.",
    spares="Short answers.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.SERVED),
    follows=(
        "wrong-tokenizer",
        "ids-moved",
        "eos-on-prompt",
        "stale-special-id",
        "labels-wrong",
        "template-drops-data",
        "untrained-rows",
        "template-changed",
        "response-boundary",
    ),
    cost=Cost.RUN,
    applies=writes,
)
