"""Expand a vocabulary: from a sample corpus to the report."""

from typing import TYPE_CHECKING, Any

from tokenloupe.corpus.samples import CLINICAL
from tokenloupe.examples import Example, model_to_expand
from tokenloupe.expansion.workflow import Step as WizardStep
from tokenloupe.gui.guide.tour import Step, Tour, opening

if TYPE_CHECKING:
    from tokenloupe.gui.window import MainWindow

_MINED_TERMS = 12  # few enough to ask about and distil within two minutes or so
_TEXT = "Levothyroxine and atorvastatin were prescribed for hypothyroidism and hyperlipidaemia."


def _go_to(window: "MainWindow", step: WizardStep) -> Any:
    wizard = window.show_page("expand").wizard
    wizard.go_to(list(WizardStep).index(step))
    return wizard.step


def _mine(window: "MainWindow", example: Example) -> None:
    page = window.show_page("expand")
    page.restore_state({"steps": {WizardStep.TERMS: {"data": {"sample": CLINICAL.file}}}})
    page.state.budget = _MINED_TERMS
    page.open_wizard([])
    page.wizard.step.mine_button.click()


def _export(window: "MainWindow", example: Example) -> None:
    assert example.folder is not None
    step = _go_to(window, WizardStep.EXPORT)
    step.folder.setText(str(example.folder / "expanded"))
    step.export_button.click()


def _is_done(window: "MainWindow", example: Example) -> bool:
    page = window.page("expand")
    return not page.state.blocker(page.wizard.step.key)


TOUR = Tour(
    model_to_expand,
    (
        Step(
            "A tokenizer is a librarian who knows the shelf numbers. This one has no shelf for most medical "
            "words, and fetches each as several scraps: count the chips that “Levothyroxine” takes below. "
            "Every scrap costs time, money and context.",
            opening(_TEXT),
            lambda window, example: window.session.setup.model is not None,
        ),
        Step(
            "Mining reads a sample of clinical notes and ranks words by the tokens that they would save. "
            "The curve shows what each further shelf buys; drag its line to set the budget.",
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
            "A new shelf must not be empty. The model reads each term in its old scraps, and the new row goes "
            "among the words that it reads alike. Then it is asked about the term, before and after.",
            lambda window, example: _go_to(window, WizardStep.PREVIEW),
            _is_done,
        ),
        Step(
            "Terms whose answers drift are taught briefly by the original. Then the model goes to a new folder, "
            "and is verified from the written files: no old ID has moved, and no old row has changed.",
            _export,
            _is_done,
        ),
        Step(
            "Last, the proof, on notes that nothing so far has seen: tokens saved, meaning kept, and harm "
            "to ordinary text. When it has finished, “Report…” saves it as HTML or PDF.",
            lambda window, example: _go_to(window, WizardStep.PROVE).panel.evaluate_button.click(),
        ),
    ),
)
