"""A view for each of the workflow's steps, in their order."""

from tokenloupe.gui.pages.expand.steps.base import StepView
from tokenloupe.gui.pages.expand.steps.check import CheckStep
from tokenloupe.gui.pages.expand.steps.export import ExportStep
from tokenloupe.gui.pages.expand.steps.preview import PreviewStep
from tokenloupe.gui.pages.expand.steps.prove import ProveStep
from tokenloupe.gui.pages.expand.steps.terms import TermsStep

STEPS: tuple[type[StepView], ...] = (TermsStep, CheckStep, PreviewStep, ExportStep, ProveStep)
