"""Debug a broken fine-tune: the symptom, its cause, the repair, and the symptom gone."""

from tokenloupe.examples import Example, broken_fine_tune
from tokenloupe.gui.guide.tour import Tour, TourStep
from tokenloupe.gui.page_stack import PageStack

_TEXT = "Doctors at the hospital said on Monday that the patient had"


def _show_symptom(pages: PageStack, example: Example) -> None:
    pages.session.open_all(example.sources)
    pages.page("behaviour").restore_state({})
    _score(pages, example)


def _score(pages: PageStack, example: Example) -> None:
    pages.session.open_on_behaviour(text=_TEXT, against=example.sources["b"])


def _let_both_write(pages: PageStack, example: Example) -> None:
    pages.page("behaviour").answers.length.setValue(12)
    pages.page("behaviour").show_tab("answers")
    pages.show_page("behaviour")


def _has_run(pages: PageStack, example: Example) -> bool:
    return not pages.page("behaviour").view.job.running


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
            "This fine-tune loads without an error, yet something is wrong. Below, it reads a sentence above "
            "its base. The stronger the colour, the more surprised it is: click a token to see what each "
            "expected.",
            _show_symptom,
            _has_run,
        ),
        TourStep(
            "Now both continue the sentence. This is what a user of the fine-tune would get.",
            _let_both_write,
            _has_run,
        ),
        TourStep(
            "A tokenizer is a librarian who knows the shelf number of every book; the model's rows are "
            "the shelves. This model was saved with one token slipped in at the front of its tokenizer (A), "
            "so every number is off by one. In red is what A fetches instead. B is the base's librarian.",
            lambda pages, example: pages.session.open_on_compare(_TEXT),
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
            "The symptom is gone. The example was never trained, so the repaired copy predicts exactly as "
            "its base; in a real fine-tune, “Change” shows what it learnt. To check yours, drop its folder "
            "on this page.",
            _score,
        ),
    ),
)
