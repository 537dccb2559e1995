"""Expand a vocabulary: from a sample corpus to the report."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tokenloupe.corpus.samples import CLINICAL
from tokenloupe.examples import Example, model_to_expand
from tokenloupe.gui.guide.tour import Step, Tour, opening

if TYPE_CHECKING:
    from tokenloupe.gui.window import MainWindow

_TEXT = "Levothyroxine and atorvastatin were prescribed for hypothyroidism and hyperlipidaemia."


def _go_to(window: "MainWindow", title: str) -> Any:
    wizard = window.show_page("expand").wizard
    wizard.go_to([step.title for step in wizard.steps].index(title))
    return wizard.step


def _mine(window: "MainWindow", example: Example) -> None:
    page = window.show_page("expand")
    page.restore_state({"steps": {"Terms": {"data": {"sample": CLINICAL.file}}}})
    page.open_wizard([])
    page.wizard.step.mine_button.click()


def _export(window: "MainWindow", example: Example) -> None:
    assert example.folder is not None
    step = _go_to(window, "Export")
    step.folder.setText(str(example.folder / "expanded"))
    step.export_button.click()


def _is_done(window: "MainWindow", example: Example) -> bool:
    return not window.page("expand").wizard.step.blocker()


def _showing(title: str) -> Callable[["MainWindow", Example], object]:
    return lambda window, example: _go_to(window, title)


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
            _showing("Review"),
            _is_done,
        ),
        Step(
            "A new shelf must not be empty: its row needs a starting value. No method wins everywhere, so "
            "they are tried side by side, on lines that the final evaluation will not use.",
            lambda window, example: _go_to(window, "Initialise").run_trial(),
            _is_done,
        ),
        Step(
            "A good start puts the new token among words that mean something like it. Pick a term, and "
            "change the method to see it move.",
            _showing("Preview"),
        ),
        Step(
            "The export goes to a new folder, and is then verified from the written files: no old ID has "
            "moved, and no old row has changed.",
            _export,
            _is_done,
        ),
        Step(
            "Last, the proof, on notes that nothing so far has seen: tokens saved, quality kept, and harm "
            "to ordinary text. When it has finished, “Report…” saves it as HTML or PDF.",
            lambda window, example: _go_to(window, "Prove").panel.evaluate_button.click(),
        ),
    ),
)
