from collections import Counter
from dataclasses import replace

from tokenloupe.checks.case import Case, Needs, optional
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import Evidence, example, line
from tokenloupe.checks.rules.stale_special_id import declared_table
from tokenloupe.checks.sentences import named
from tokenloupe.conversation.samples import unpadded_length
from tokenloupe.core.special_ids import is_control
from tokenloupe.rows.untrained import UntrainedRows


def find(case: Case) -> Problem | None:
    tokenizer, template = case.tokenizer, case.template
    file, stops = case.stop_source
    endings = (template.terminators or template.turn_openers) if template else []
    end = next(iter(endings), None)
    if end is None:
        end = _ending_of_samples(case)
    is_seen = end is not None
    if end is None and not template:
        end = tokenizer.role_id("eos")
    if end is None or not {end, *endings}.isdisjoint(stops):
        if end is None and not template and not stops:
            raise Needs("It needs a chat template, an EOS token or training data.")
        return None
    stopping = (
        f"stops only on {named(tokenizer, stops)} (from {file})" if stops else "has no stop token at all"
    )
    evidence: list[Evidence] = [declared_table(case)]
    if template and template.terminators:
        ids = template.exchange.ids
        place = len(ids) - len(template.closing_ids) + template.closing_ids.index(end)
        turn = line("as rendered", tokenizer, ids, [place], place)
        evidence.insert(0, example("The end of a turn", tokenizer, template.exchange.text, turn))

    def repair(draft: Draft) -> None:
        kept = [item for item in draft.case.stops if tokenizer.piece(item) and is_control(tokenizer, item)]
        if "generation_config.json" not in draft.case.configs:
            for key in ("bos_token_id", "pad_token_id", "decoder_start_token_id"):
                if case.config.get(key) is not None:
                    draft.set_config("generation_config.json", [key], case.config[key])
        draft.set_config("generation_config.json", ["eos_token_id"], [end, *kept] if kept else end)

    return Problem(
        error_if(is_seen and not case.gguf and not _is_unused_template(case, end)),
        f"Answers end with {tokenizer.label(end)} (ID {end:,}), but generation {stopping}.",
        [end],
        tuple(evidence),
        fix=f"Pass eos_token_id={[end, *stops]} to generate, or merge the adapter and repair the result. "
        "PEFT takes the stop set from the base, and ignores a generation_config.json beside the adapter."
        if case.adapter
        else f"Add {end} to eos_token_id in generation_config.json.",
        repair=None if case.adapter else repair,
    )


def _ending_of_samples(case: Case) -> int | None:
    """The control token that most samples end with."""
    tokenizer, samples = case.tokenizer, case.any_samples
    if case.settings.is_assumed("trainer"):  # then nothing says that EOS is really appended
        samples = [replace(each, ids=each.ids[:-1]) if each.appends_eos else each for each in samples]
    lengths = (unpadded_length(sample, tokenizer, case.stops) for sample in samples)
    endings = Counter(
        int(sample.ids[length - 1]) for sample, length in zip(samples, lengths, strict=True) if length
    )
    common = (item for item, times in endings.most_common(1) if times > len(samples) / 2)
    return next((item for item in common if is_control(tokenizer, item)), None)


def _is_unused_template(case: Case, end: int) -> bool:
    """Some publishers ship a base model with a template that it was never trained on."""
    if case.sources.base_source or case.any_samples or end == case.tokenizer.role_id("eos"):
        return False
    matrix = optional(lambda: case.checkpoint.embedding)
    return bool(
        matrix and end < len(matrix) and UntrainedRows(case.checkpoint, case.tokenizer).never_learnt([end])
    )


CHECK = Check(
    code="stop-token-mismatch",
    title="Generation does not stop where a turn ends",
    means="The token that ends an answer is not in the stop set: eos_token_id in "
    "generation_config.json, or in config.json if there is no such file. The tokenizer's eos_token "
    "plays no part in stopping.",
    matters="The model ends its answer, generation goes on, and it makes up further turns until the "
    "length limit.",
    fix="Add the token that ends a turn to eos_token_id in generation_config.json.",
    spares="Stop lists that hold the token among others.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS, Symptom.SERVED),
    follows=("no-vocabulary", "wrong-tokenizer", "template-changed"),
    applies=lambda case: case.generates,
    repairs="Adds the token to the stop set.",
)
