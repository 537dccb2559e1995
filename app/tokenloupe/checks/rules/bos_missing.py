from tokenloupe.checks.case import Case, Reference, optional
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import contrast, example, line, quoting
from tokenloupe.checks.probes import PLAIN
from tokenloupe.checks.sentences import share, verb
from tokenloupe.checks.wrapping import post_processor
from tokenloupe.conversation.samples import Sample
from tokenloupe.conversation.template import Template
from tokenloupe.core.special_ids import prefix_of, wrapping


def find(case: Case) -> Problem | None:
    own = prefix_of(case.tokenizer)
    # Without a base, the tokenizer's own habit is all that IDs in the data can be held against.
    if not case.references and own is not None and (problem := _in_data(case, own, ("ids",))):
        return problem
    reference = case.reference()
    expected = prefix_of(reference.tokenizer)
    piece = reference.tokenizer.piece(expected) if expected is not None else None
    bos = case.tokenizer.backend.token_to_id(piece) if piece else None
    if bos is None:
        return None
    return (
        _in_tokenizer(case, reference, bos)
        or _in_data(case, bos, ("ids", "chat", "text", "completion"))
        or _in_template(case, reference, bos)
    )


def _in_tokenizer(case: Case, reference: Reference, bos: int) -> Problem | None:
    tokenizer, template = case.tokenizer, case.usable_template
    is_switched_off = (
        tokenizer.config.get("add_bos_token") is False
        and reference.tokenizer.config.get("add_bos_token") is not False
    )
    adds = prefix_of(tokenizer) is not None
    # Leaving BOS to the template is the usual cure for a double one.
    if (adds and not is_switched_off) or (template and template.exchange.ids[:1] == [bos]):
        return None

    def repair(draft: Draft) -> None:
        draft.note("the post-processor", "adds no BOS", f"adds {tokenizer.label(bos)}")
        restored = post_processor(tokenizer, [bos], wrapping(tokenizer)[1])
        if case.kind == "encoder":
            restored = reference.tokenizer.spec["post_processor"]
        draft.edit_tokenizer({"post_processor": restored}, {"add_bos_token": True})

    sides = [
        (name, by, by.encode_ids([PLAIN[1]], True)[0])
        for name, by in ((reference.name, reference.tokenizer), ("this tokenizer", tokenizer))
    ]
    how = "add_bos_token is false here, so some loaders add none" if adds else "this tokenizer does not"
    return Problem(
        error_if(not adds),
        f"{reference.name.capitalize()} starts every text with {tokenizer.label(bos)}; {how}.",
        [bos],
        (contrast("One text, both tokenizers", PLAIN[1], *sides),),
        repair=repair,
    )


def _in_data(case: Case, bos: int, kinds: tuple[str, ...]) -> Problem | None:
    tokenizer, samples = case.tokenizer, case.any_samples
    pad = tokenizer.role_id("pad")

    def lacks(sample: Sample) -> bool:
        start = sample.ids if pad in (None, bos) else sample.ids[sample.ids != pad]
        return sample.kind in kinds and bos not in start[:1]

    lacking = [place for place, sample in enumerate(samples) if lacks(sample)]
    is_packed = len({len(sample.ids) for sample in samples[:-1]}) == 1 and any(
        bos in sample.ids[1:] for sample in samples
    )
    if len(lacking) <= len(samples) / 10 or is_packed:
        return None
    first = samples[lacking[0]]
    start = line(f"sample {case.number(lacking[0])}", tokenizer, first.ids.tolist(), [0])
    return Problem(
        error_if(first.kind != "chat"),
        f"{share(lacking, len(samples))} {verb(lacking, 'starts')} without "
        f"{tokenizer.label(bos)}, which this family expects before every text.",
        [bos],
        (quoting(example("The first tokens", tokenizer, first.text, start)),),
        lacking,
        fix="Start the chat template with {{ bos_token }}."
        if first.kind == "chat"
        else "Tokenize the data with BOS, and train again.",
    )


def _in_template(case: Case, reference: Reference, bos: int) -> Problem | None:
    template, other = case.usable_template, reference.tokenizer
    before = optional(lambda: Template(other))
    if (
        not template
        or not before
        or bos in template.exchange.ids[:1]
        or before.exchange.ids[:1] != [prefix_of(other)]
    ):
        return None
    sides = (
        (reference.name, other, before.exchange.ids),
        ("this template", case.tokenizer, template.exchange.ids),
    )
    return Problem(
        "warning",
        f"The template of {reference.name} starts with {case.tokenizer.label(bos)}; this one does not, and "
        "apply_chat_template adds none.",
        [bos],
        (contrast("One conversation, both templates", template.exchange.text, *sides),),
        fix="Start the chat template with {{ bos_token }}.",
    )


CHECK = Check(
    code="bos-missing",
    title="Texts start without BOS",
    means="The base starts every text with BOS, and the fine-tune's tokenizer, template or data does not.",
    matters="Models lean on that first token; some, such as Gemma, write nonsense without it.",
    fix="Restore the base's post-processor (add_bos_token=True).",
    spares="Families that use no BOS, and tokenizers that leave it to their chat template.",
    find=find,
    symptoms=(Symptom.GARBAGE, Symptom.SERVED),
    follows=("no-vocabulary", "wrong-tokenizer"),
    repairs="Puts BOS back into the post-processor.",
)
