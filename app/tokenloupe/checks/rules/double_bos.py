import numpy as np

from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom
from tokenloupe.checks.evidence import Split, example, line, quoting
from tokenloupe.checks.sentences import share, verb
from tokenloupe.conversation.samples import Sample
from tokenloupe.core.special_ids import prefix_of


def find(case: Case) -> Problem | None:
    tokenizer, template, samples = case.tokenizer, case.usable_template, case.any_samples
    added = prefix_of(tokenizer)
    bos = tokenizer.role_id("bos") if added is None else added
    if bos is None:
        return None
    label = tokenizer.label(bos)

    def shown(name: str, text: str, ids: list[int]) -> Split:
        return example("The first tokens", tokenizer, text, line(name, tokenizer, ids, [0, 1]))

    runs = [_leading(sample, bos) for sample in samples]
    doubled = [place for place, run in enumerate(runs) if run > 1]
    # Where BOS can be padding, a run of any length is padding on the left.
    if bos in (tokenizer.role_id("pad"), *case.stops) and samples and samples[0].kind == "ids":
        doubled = doubled if runs.count(2) > len(runs) / 2 else []
    if doubled:
        first = samples[doubled[0]]
        how = "" if first.kind == "ids" else ": the text holds one, and the tokenizer adds another"
        message = f"{share(doubled, len(samples))} {verb(doubled, 'starts')} with {label} twice{how}."
        return Problem(
            "error",
            message,
            [bos],
            (quoting(shown(f"sample {case.number(doubled[0])}", first.text, first.ids.tolist())),),
            doubled,
        )
    if template and added is not None and template.exchange.ids[:1] == [bos]:
        # Conversations go through apply_chat_template, which adds none.
        is_disproved = samples or (
            case.settings.trainer != "transformers" and not case.settings.is_assumed("trainer")
        )
        return Problem(
            "info" if is_disproved else "warning",
            f"The chat template and the post-processor both add {label}, so rendered text that is "
            "tokenized with the default settings starts with two.",
            [bos],
            (shown("rendered, then tokenized", template.exchange.text, [bos, *template.exchange.ids]),),
        )
    return None


def _leading(sample: Sample, bos: int) -> int:
    return int(np.cumprod(sample.ids[:8] == bos).sum())


CHECK = Check(
    code="double-bos",
    title="Texts start with two BOS tokens",
    means="The chat template writes BOS and the post-processor adds another. It is an error when the "
    "data shows it, and a note when the data or the run's settings show that training had one.",
    matters="The model is trained or served on a start that it sees nowhere else, and its answers get worse.",
    fix="Tokenize rendered text with add_special_tokens=False, or let apply_chat_template do the tokenizing.",
    spares="Packed documents, each with one BOS of its own, and padding on the left.",
    find=find,
    symptoms=(Symptom.SERVED,),
    retrain=True,
)
