"""Expand a vocabulary: from a sample corpus to the report."""

from itertools import count
from typing import TypeVar

from tokenloupe.compare.samples import EXPANDING_TEXT
from tokenloupe.corpus.samples import CLINICAL, FOLLOW_UP
from tokenloupe.examples import Example, model_to_expand
from tokenloupe.gui.guide.tour import Tour, TourStep, deck_of, opening
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.gui.pages.expand.steps import (
    STEPS,
    CheckStep,
    ExportStep,
    PreviewStep,
    ProveStep,
    StepView,
    TermsStep,
)

_View = TypeVar("_View", bound=StepView)
# Few enough to ask about and distil within minutes. The slides feature the first.
_TYPED_TERMS = "pyelonephritis", "heart failure", "metformin"
_MINED_TERMS = 1


def _go_to(pages: PageStack, view: type[_View]) -> _View:
    """Open a step of the wizard."""
    pages.show_page("expand")
    wizard = pages.page("expand").wizard
    wizard.go_to(STEPS["terms"].index(view))
    return next(step for step in wizard.steps if isinstance(step, view))


def _mine(pages: PageStack, example: Example) -> None:
    pages.show_page("expand")
    page = pages.page("expand")
    page.restore_state({"steps": {TermsStep.key: {"data": {"sample": CLINICAL.file}}}})
    page.state.budget = _MINED_TERMS
    page.open_wizard(list(_TYPED_TERMS))
    _go_to(pages, TermsStep).mine_button.click()


def _export(pages: PageStack, example: Example) -> None:
    assert example.folder is not None
    step = _go_to(pages, ExportStep)
    if not step.state.exported and not step.exporting.running:
        names = ("clinical-model" + f"-{number}" * (number > 1) for number in count(1))
        step.folder.setText(str(next(f for name in names if not (f := example.folder / name).exists())))
        step.export_button.click()


def _prove(pages: PageStack, example: Example) -> None:
    panel = _go_to(pages, ProveStep).panel
    if panel.result or panel.job.running:
        return
    panel.hold_out.setChecked(False)
    panel.picker.restore_state({"sample": FOLLOW_UP.file})
    panel.start()


def _is_done(pages: PageStack, example: Example) -> bool:
    page = pages.page("expand")
    return not page.state.blocker(page.wizard.step.key)


TOUR = Tour(
    model_to_expand,
    (
        TourStep(
            "A tokenizer is a librarian who knows the shelf numbers. This one has no shelf for most medical "
            "words, and fetches each as several scraps: count the chips that “pyelonephritis” takes below. "
            "Every scrap costs time, money and context.",
            opening(EXPANDING_TEXT),
            lambda pages, example: pages.session.setup.model is not None,
            slides=deck_of("compare"),
            keys=("split",),
            doing="Tokenizing a clinical note",
        ),
        TourStep(
            "Type the terms that you know you need. Mining reads your notes and ranks others by the tokens "
            "that they would save; drag the curve's line to take more of them.",
            _mine,
            _is_done,
        ),
        TourStep(
            "Each term is checked before it is added: that it is not a token already, that it breaks no "
            "other word, and how much ordinary text it would change.",
            lambda pages, example: _go_to(pages, CheckStep),
            _is_done,
            slides=deck_of("expand"),
            keys=("terms", "saving"),
            doing="Choosing and checking the terms",
            stays=True,
        ),
        TourStep(
            "A new shelf must not be empty. The new row goes among the words that the model reads as it read "
            "the scraps. The model is then asked about each term, and taught where its answers drift.",
            lambda pages, example: _go_to(pages, PreviewStep),
            _is_done,
            slides=deck_of("expand"),
            keys=("term", "meaning"),
            doing="Making the new rows, and asking the model about each term",
            stays=True,
        ),
        TourStep(
            "The export goes to a new folder, and is then verified from the written files: no old ID has "
            "moved, and no old row has changed.",
            _export,
            _is_done,
            slides=deck_of("expand"),
            keys=("files",),
            doing="Writing the expanded model, and checking its files",
            stays=True,
        ),
        TourStep(
            "Last, the proof, on notes that nothing so far has seen: tokens saved, meaning kept, and harm "
            "to ordinary text. When it has finished, “Report…” saves it as HTML or PDF.",
            _prove,
            slides=deck_of("expand"),
            keys=("proof",),
            doing="Running both models on notes that neither has seen",
            stays=True,
            extra_keys=("risks",),
        ),
    ),
)
