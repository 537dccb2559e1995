"""Debug a broken fine-tune: from garbage to the repaired copy."""

from typing import TYPE_CHECKING

from tokenloupe.examples import Example, broken_fine_tune
from tokenloupe.gui.guide.tour import Step, Tour, opening

if TYPE_CHECKING:
    from tokenloupe.gui.window import MainWindow

_TEXT = "The doctors at the hospital said that"


def _run_model(window: "MainWindow", example: Example) -> None:
    window.show_page("compare").next_card.run_button.click()


def _examine(window: "MainWindow", example: Example) -> None:
    window.page("doctor").restore_state({"base": example.sources["b"], "tab": "findings"})
    window.show_page("doctor")


def _is_repaired(window: "MainWindow", example: Example) -> bool:
    return window.session.setup.model not in (None, example.sources["model"])


TOUR = Tour(
    broken_fine_tune,
    (
        Step(
            "A tokenizer is a librarian who knows the shelf number of every book; the model's rows are "
            "the shelves. This model was just saved with one token slipped in at the front of its "
            "tokenizer (A), so every number is off by one. In red is what A fetches instead. B is the "
            "librarian that it was trained with.",
            opening(_TEXT),
        ),
        Step(
            "Nothing raises an error: another librarian simply fetches the wrong books. At the foot of the "
            "page, the same weights continue the same text, under A and under B.",
            _run_model,
            lambda window, example: not window.page("compare").next_card.job.running,
        ),
        Step(
            "You rarely know the cause in advance. Doctor finds it from the files and the rows, without "
            "running the model, and lists the consequences under their root cause.",
            _examine,
            lambda window, example: window.page("doctor").diagnosis is not None,
        ),
        Step(
            "The weights are sound, so the fix is the base's tokenizer. A repair never touches your folder: "
            "write the repaired copy, then open it.",
            lambda window, example: window.show_page("doctor").open_repair(),
            _is_repaired,
            "Choose “Repair…”, write the repaired copy and open it first.",
        ),
        Step(
            "A and B agree again, and the model writes sense. To check a model of your own, drop its folder "
            "on the Doctor page.",
            _run_model,
        ),
    ),
)
