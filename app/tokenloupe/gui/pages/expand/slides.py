"""Which of the Expand page's results go on slides, and which are still on their way."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from tokenloupe.corpus.samples import sample_at
from tokenloupe.gui.pages.expand.proof.evaluation_panel import EvaluationPanel
from tokenloupe.gui.pages.expand.steps import (
    CheckStep,
    ExportStep,
    PreviewStep,
    ProveStep,
    StepView,
    TermsStep,
)
from tokenloupe.report.slides.expansion import evaluation_slides, export_slide, prepared_slides, review_slides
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
        return next(each for each in wizard.steps if isinstance(each, view))

    if (review := state.review) is None:
        if step(CheckStep).job.running or step(TermsStep).mining.running:
            return [working("terms", "Working out what each term saves…")]
        return []
    may_quote = quote_data or state.data is None or sample_at(state.data.path) is not None
    slides = review_slides(review, may_quote)
    preview = step(PreviewStep)
    if wizard.reader.job.running or preview.preparing.running or preview.looking.running:
        slides.append(working("term", "Asking the model about each term…"))
    elif made := state.prepared:
        slides += prepared_slides(made, preview.shown, may_quote)
    if step(ExportStep).exporting.running:
        slides.append(working("files", "Writing the expanded model, and checking its files…"))
    elif exported := state.exported:
        slides.append(export_slide(exported))
        proof = proof_slides(step(ProveStep).panel, quote_data)
        slides += [slide for slide in proof if slide.key not in {each.key for each in slides}]
    (model,) = names_of([state.model])
    return [replace(slide, subject=slide.subject or f"Model: {model}") for slide in slides]


NOTHING_YET = missing(
    "terms",
    "There is no expansion to show yet. Press Esc, choose a model and “Add tokens…”, and go on to “Check”; "
    "each later step adds a slide. A model that is already expanded has slides once it is evaluated.",
)
