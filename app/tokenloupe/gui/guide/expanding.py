"""Expand a vocabulary: from a sample corpus to the report."""

from typing import TYPE_CHECKING, Any

from tokenloupe.corpus.samples import CLINICAL, FOLLOW_UP
from tokenloupe.examples import Example, model_to_expand
from tokenloupe.expansion.workflow import Step as WizardStep
from tokenloupe.gui.guide.tour import Step, Tour, opening

if TYPE_CHECKING:
    from tokenloupe.gui.window import MainWindow

# Few enough to ask about and distil within a minute or two.
_TYPED_TERMS, _MINED_TERMS = ("humerus", "COVID-19", "heart failure"), 1
_TEXT = "She had COVID-19 and pyelonephritis, and takes metformin."


def _go_to(window: "MainWindow", step: WizardStep) -> Any:
    wizard = window.show_page("expand").wizard
    wizard.go_to(list(WizardStep).index(step))
    return wizard.step


def _mine(window: "MainWindow", example: Example) -> None:
    page = window.show_page("expand")
    page.restore_state({"steps": {WizardStep.TERMS: {"data": {"sample": CLINICAL.file}}}})
    page.state.budget = _MINED_TERMS
    page.open_wizard(list(_TYPED_TERMS))
    page.wizard.step.mine_button.click()


def _export(window: "MainWindow", example: Example) -> None:
    assert example.folder is not None
    step = _go_to(window, WizardStep.EXPORT)
    step.folder.setText(str(example.folder / "expanded"))
    step.export_button.click()


def _prove(window: "MainWindow", example: Example) -> None:
    panel = _go_to(window, WizardStep.PROVE).panel
    panel.hold_out.setChecked(False)
    panel.picker.restore_state({"sample": FOLLOW_UP.file})
    panel.start()


def _is_done(window: "MainWindow", example: Example) -> bool:
    page = window.page("expand")
    return not page.state.blocker(page.wizard.step.key)


TOUR = Tour(
    model_to_expand,
    (
        Step(
            "A tokenizer is a librarian who knows the shelf numbers. This one has no shelf for most medical "
            "words, and fetches each as several scraps: count the chips that “pyelonephritis” takes below. "
            "Every scrap costs time, money and context.",
            opening(_TEXT),
            lambda window, example: window.session.setup.model is not None,
        ),
        Step(
            "Type the terms that you know you need. Mining reads your notes and ranks others by the tokens "
            "that they would save; drag the curve's line to take more of them.",
            _mine,
            _is_done,
        ),
        Step(
            "Each term is checked before it is added: that it is not a token already, that it breaks no "
            "other word, and how much ordinary text it would change.",
            lambda window, example: _go_to(window, WizardStep.CHECK),
            _is_done,
        ),
        Step(
            "A new shelf must not be empty. The new row goes among the words that the model reads as it read "
            "the scraps. The model is then asked about each term, and taught where its answers drift.",
            lambda window, example: _go_to(window, WizardStep.PREVIEW),
            _is_done,
        ),
        Step(
            "The export goes to a new folder, and is then verified from the written files: no old ID has "
            "moved, and no old row has changed.",
            _export,
            _is_done,
        ),
        Step(
            "Last, the proof, on notes that nothing so far has seen: tokens saved, meaning kept, and harm "
            "to ordinary text. When it has finished, “Report…” saves it as HTML or PDF.",
            _prove,
        ),
    ),
)
