"""Debug a broken fine-tune: from garbage to the repaired copy."""

from tokenloupe.examples import Example, broken_fine_tune
from tokenloupe.gui.guide.tour import Tour, TourStep, opening
from tokenloupe.gui.page_stack import PageStack

_TEXT = "The doctors at the hospital said that"


def _run_model(pages: PageStack, example: Example) -> None:
    pages.show_page("compare")
    pages.page("compare").next_card.run_button.click()


def _examine(pages: PageStack, example: Example) -> None:
    pages.page("doctor").restore_state({"base": example.sources["b"], "tab": "findings"})
    pages.show_page("doctor")


def _open_repair(pages: PageStack, example: Example) -> None:
    pages.show_page("doctor")
    pages.page("doctor").open_repair()


def _is_repaired(pages: PageStack, example: Example) -> bool:
    return pages.session.setup.model not in (None, example.sources["model"])


TOUR = Tour(
    broken_fine_tune,
    (
        TourStep(
            "A tokenizer is a librarian who knows the shelf number of every book; the model's rows are "
            "the shelves. This model was just saved with one token slipped in at the front of its "
            "tokenizer (A), so every number is off by one. In red is what A fetches instead. B is the "
            "librarian that it was trained with.",
            opening(_TEXT),
        ),
        TourStep(
            "Nothing raises an error: another librarian simply fetches the wrong books. At the foot of the "
            "page, the same weights continue the same text, under A and under B.",
            _run_model,
            lambda pages, example: not pages.page("compare").next_card.job.running,
        ),
        TourStep(
            "You rarely know the cause in advance. Doctor finds it from the files and the rows, without "
            "running the model, and lists the consequences under their root cause.",
            _examine,
            lambda pages, example: pages.page("doctor").diagnosis is not None,
        ),
        TourStep(
            "The weights are sound, so the fix is the base's tokenizer. A repair never touches your folder: "
            "write the repaired copy, then open it.",
            _open_repair,
            _is_repaired,
            "Choose “Repair…”, write the repaired copy and open it first.",
        ),
        TourStep(
            "A and B agree again, and the model writes sense. To check a model of your own, drop its folder "
            "on the Doctor page.",
            _run_model,
        ),
    ),
)
