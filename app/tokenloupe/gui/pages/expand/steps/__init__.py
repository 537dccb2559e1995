"""The wizard's steps, in order. To add one, subclass `Step` in a file of its own and list it here."""

from tokenloupe.gui.pages.expand.steps.approve import ApproveStep
from tokenloupe.gui.pages.expand.steps.base import Step
from tokenloupe.gui.pages.expand.steps.export import ExportStep
from tokenloupe.gui.pages.expand.steps.initialise import InitialiseStep
from tokenloupe.gui.pages.expand.steps.preview import PreviewStep
from tokenloupe.gui.pages.expand.steps.prove import ProveStep
from tokenloupe.gui.pages.expand.steps.review import ReviewStep
from tokenloupe.gui.pages.expand.steps.terms import TermsStep
from tokenloupe.gui.pages.expand.steps.train import TrainStep

STEPS: tuple[type[Step], ...] = (
    TermsStep,
    ReviewStep,
    InitialiseStep,
    PreviewStep,
    TrainStep,
    ApproveStep,
    ExportStep,
    ProveStep,
)
