from tokenloupe.checks.case import Case, Reference, optional
from tokenloupe.checks.check import Check, Problem, Symptom, error_if
from tokenloupe.checks.draft import Draft
from tokenloupe.checks.evidence import contrast, table
from tokenloupe.conversation.template import Template
from tokenloupe.core.errors import InputError


def find(case: Case) -> Problem | None:
    try:
        template, failure = case.template, ""
    except InputError as error:
        template, failure = None, error.cause
    if failure and not case.references:
        return Problem(
            "warning", f"A plain question and answer cannot be rendered. {failure}", fix="Mend the template."
        )
    reference = case.reference()
    before = optional(lambda: Template(reference.tokenizer))
    if before is None:
        return Problem("warning", failure, fix="Mend the template.") if failure else None

    def restore(draft: Draft) -> None:
        draft.note(
            "the chat template",
            "changed" if template else "broken" if failure else "missing",
            f"that of {reference.name}",
        )
        if stored := reference.tokenizer.config.get("chat_template"):  # with its named templates
            draft.edit_tokenizer(config={"chat_template": stored})
        draft.use_template(reference.tokenizer.chat_template or "")

    repair = restore if case.request.chat_template is None else None  # the user's own edit stands

    if template is None:
        return Problem(
            "error",
            failure
            or f"The chat template of {reference.name} is gone, so servers refuse chats or use a "
            "generic one.",
            evidence=(
                table(
                    f"A conversation in {reference.name}",
                    ["Line"],
                    ([text] for text in before.exchange.text.splitlines()),
                ),
            ),
            fix="Copy chat_template.jinja from the base, or save the tokenizer again with its template.",
            repair=repair,
        )
    if (problem := _compare(case, reference, before, template)) and reference.is_own:
        return Problem("error", problem.message, evidence=problem.evidence, repair=repair)
    return problem


def _compare(case: Case, reference: Reference, before: Template, template: Template) -> Problem | None:
    for old, new in zip(before.rendered, template.rendered, strict=True):
        if old is None or (new and new.ids == old.ids):
            continue
        if new is None:
            return Problem("warning", f"The template refuses a conversation that {reference.name} renders.")
        is_reshaped = reference.difference.lost or case.sources.is_renumbered
        if old.text == new.text and is_reshaped and not reference.is_own:
            continue  # a pruned or transplanted vocabulary splits the same text otherwise
        sides = (reference.name, reference.tokenizer, old.ids), ("this model", case.tokenizer, new.ids)
        how = "the same text but other IDs" if old.text == new.text else "other text and IDs"
        return Problem(
            error_if(reference.is_own),
            f"One conversation renders to {how} than with {reference.name} ({len(new.ids)} tokens "
            f"against {len(old.ids)}).",
            evidence=(contrast("Where they first differ", new.text, *sides),),
        )
    return None


CHECK = Check(
    code="template-changed",
    title="The chat template is not the base's",
    means="The same conversation gives other IDs than with the base, or the template is lost or cannot "
    "be rendered.",
    matters="A model that is prompted in another format than it learnt answers worse, or does not stop.",
    fix="Serve with the template that was used in training. If the change was meant, train on the new one.",
    spares="Other Jinja with the same output, and a template added to a base that had none.",
    find=find,
    symptoms=(Symptom.SERVED, Symptom.NEVER_STOPS),
    follows=("no-vocabulary", "wrong-tokenizer", "pipeline-changed"),
    applies=lambda case: case.generates,
    repairs="Restores a lost or broken template. One that merely differs is left, as it may be meant.",
)
