"""Which of the Expand page's results go on slides, and which are still on their way."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from tokenloupe.corpus.samples import sample_at
from tokenloupe.gui.pages.expand.proof.evaluation_panel import EvaluationPanel
from tokenloupe.gui.pages.expand.steps import (
    CheckStep,
    ExportStep,
    OutcomeStep,
    PreviewStep,
    ProveStep,
    StepView,
    SurveyStep,
    TermsStep,
)
from tokenloupe.report.slides.expansion import evaluation_slides, export_slide, prepared_slides, review_slides
from tokenloupe.report.slides.reshaping import outcome_slide, survey_slide
from tokenloupe.report.slides.slide import Slide, missing, names_of, working

if TYPE_CHECKING:
    from tokenloupe.expansion.workflow import Workflow
    from tokenloupe.gui.pages.expand.wizard import Wizard

_View = TypeVar("_View", bound=StepView)


def proof_slides(panel: EvaluationPanel, quote_data: bool) -> list[Slide]:
    if panel.job.running:
        return [working("proof", "Running both models on the held-out text…")]
    return evaluation_slides(panel.result, quote_data) if panel.result else []


def wizard_slides(wizard: "Wizard", state: "Workflow", quote_data: bool) -> list[Slide]:
    def step(view: type[_View]) -> _View:
        return next(each for each in wizard.views.values() if isinstance(each, view))

    may_quote = quote_data or state.data is None or sample_at(state.data.path) is not None
    preview, made = step(PreviewStep), state.prepared
    is_reading = wizard.reader.job.running
    if survey := state.survey:
        slides = [survey_slide(survey, may_quote)]
        if is_reading or step(OutcomeStep).preparing.running:
            slides.append(working("meaning", "Running both models on the same text…"))
        elif made and made.outcome:
            slides.append(outcome_slide(made.outcome))
    elif review := state.review:
        slides = review_slides(review, may_quote)
        if is_reading or preview.preparing.running or preview.looking.running:
            slides.append(working("term", "Asking the model about each term…"))
        elif made:
            slides += prepared_slides(made, preview.shown, may_quote)
    elif any(job.running for job in (step(CheckStep).job, step(TermsStep).mining, step(SurveyStep).job)):
        return [working("terms", "Working out what changes…")]
    else:
        return []
    if step(ExportStep).exporting.running:
        slides.append(working("files", "Writing the new model, and checking its files…"))
    elif exported := state.exported:
        slides.append(export_slide(exported))
        proof = proof_slides(step(ProveStep).panel, quote_data)
        slides += [slide for slide in proof if slide.key not in {each.key for each in slides}]
    (model,) = names_of([state.model])
    return [replace(slide, subject=slide.subject or f"Model: {model}") for slide in slides]


NOTHING_YET = missing(
    "terms",
    "There is no expansion to show yet. Press Esc, choose a model and a way in, and go on to “Check”; "
    "each later step adds a slide. A model that is already expanded has slides once it is evaluated.",
)
