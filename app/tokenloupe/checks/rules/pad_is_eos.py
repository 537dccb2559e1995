from tokenloupe.checks.case import Case
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.rules.stale_special_id import declared_table
from tokenloupe.conversation.settings import TRAINERS


def find(case: Case) -> Problem | None:
    tokenizer, end = case.tokenizer, case.turn_end
    pad = tokenizer.role_id("pad")
    if pad is None or pad != end:
        return None
    labelled = [
        (place, sample) for place, sample in enumerate(case.any_samples) if sample.row.labels is not None
    ]
    # A question ends in that token too, but only an answer's ending teaches the model to stop.
    endings = {at: (each.ids == end) & (each.answers | (not each.answers.any())) for at, each in labelled}
    holding = [place for place, ending in endings.items() if ending.any()]
    is_masked = holding and not any(sample.loss[endings[place]].any() for place, sample in labelled)
    if holding and not is_masked:
        return None  # the labels prove that it is trained
    settings, first = case.settings, next(iter(case.sources.rows), None)
    # Plain text is fed to all kinds of collator; conversations and completions are TRL's own shapes.
    is_known = not settings.is_assumed("trainer") or (first and (first.chat or first.completion))
    if is_known and not is_masked and settings.trainer != "transformers":
        return Problem(
            "info",
            f"{tokenizer.label(pad)} is both the pad token and the token that ends a turn. "
            f"{TRAINERS[settings.trainer]} masks padding by its place, so the ending is still trained.",
            [pad],
            fix="Nothing, unless you change to a collator that masks padding by its ID.",
        )
    effect = (
        "and the data's labels mask it every time, so the model is never taught to stop"
        if is_masked
        else "so a collator that masks padding also hides every end of turn from the loss"
    )
    return Problem(
        error_if(is_masked),
        f"{tokenizer.label(pad)} is both the pad token and the token that ends a turn, {effect}.",
        [pad],
        (declared_table(case),),
        holding if is_masked else (),
    )


CHECK = Check(
    code="pad-is-eos",
    title="The pad token also ends a turn",
    means="The tokenizer pads with the very token that ends an answer.",
    matters="Collators such as DataCollatorForLanguageModeling give every pad token the label -100, the real "
    "ending too, and the model unlearns how to stop.",
    fix="Pad with another special token, or mask padding by the attention mask instead of by ID.",
    spares="Tokenizers without a pad token, padding with an EOS that the template does not end turns "
    "with, and labels that keep the ending. Under a trainer that masks padding by its place it is a note.",
    find=find,
    symptoms=(Symptom.NEVER_STOPS,),
    applies=lambda case: case.generates,
    retrain=True,
)
