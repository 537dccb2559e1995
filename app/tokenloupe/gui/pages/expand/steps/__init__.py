"""For each way into the wizard, a view for each of the workflow's steps."""

from tokenloupe.expansion.recipe import Way
from tokenloupe.gui.pages.expand.steps.base import FirstStep, StepView
from tokenloupe.gui.pages.expand.steps.check import CheckStep
from tokenloupe.gui.pages.expand.steps.export import ExportStep
from tokenloupe.gui.pages.expand.steps.language import LanguageStep
from tokenloupe.gui.pages.expand.steps.outcome import OutcomeStep
from tokenloupe.gui.pages.expand.steps.preview import PreviewStep
from tokenloupe.gui.pages.expand.steps.prove import ProveStep
from tokenloupe.gui.pages.expand.steps.prune import PruneStep
from tokenloupe.gui.pages.expand.steps.survey import SurveyStep
from tokenloupe.gui.pages.expand.steps.terms import TermsStep
from tokenloupe.gui.pages.expand.steps.transplant import TransplantStep

FIRST_STEPS: tuple[type[FirstStep], ...] = (TermsStep, LanguageStep, PruneStep, TransplantStep)
STEPS: dict[Way, tuple[type[StepView], ...]] = {
    first.way: (first, SurveyStep, OutcomeStep, ExportStep, ProveStep) for first in FIRST_STEPS
}
STEPS["terms"] = (TermsStep, CheckStep, PreviewStep, ExportStep, ProveStep)
