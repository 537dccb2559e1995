"""Compare tokenizer families: from one sentence to the cost of a corpus."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tokenloupe.compare.samples import sample_text
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.examples import Example, tokenizer_families
from tokenloupe.gui.guide.tour import Step, Tour, opening

if TYPE_CHECKING:
    from tokenloupe.gui.window import MainWindow


def _embeddings(tab: str) -> Callable[["MainWindow", Example], object]:
    def show(window: "MainWindow", example: Example) -> None:
        window.page("embeddings").show_tab(tab)
        window.show_page("embeddings")

    return show


def _corpus(tab: str) -> Callable[["MainWindow", Example], object]:
    def show(window: "MainWindow", example: Example) -> None:
        page = window.page("corpus")
        page.restore_state(page.save_state() | {"data": {"sample": GENERAL.file}, "tab": tab})
        window.show_page("corpus")

    return show


TOUR = Tour(
    tokenizer_families,
    (
        Step(
            "Each tokenizer is a librarian with a catalogue of its own, drawn up from the text that it saw. "
            "What the catalogue lacks is spelt out in scraps, down to single bytes. Here is one sentence in "
            "eight languages: scroll down, and see where each of the two needs scraps.",
            opening(sample_text("Several scripts")),
        ),
        Step(
            "These cards come from probing each tokenizer: how it cuts text, and what it does with digits, "
            "spaces and characters that it has never seen.",
            _embeddings("families"),
        ),
        Step(
            "Many entries are in both catalogues, but on other shelves. That is why one librarian can never "
            "stand in for another, however alike their splits look.",
            _embeddings("vocabulary"),
        ),
        Step(
            "One sentence proves little, so count on a corpus. Fewer tokens mean a lower bill and more text "
            "in the context window, as long as no text is lost on the way.",
            _corpus("Overview"),
        ),
        Step(
            "The same sentences cost more in some languages than in English. Open your own files on the "
            "Overview tab, add further tokenizers, and export any chart for your slides.",
            _corpus("Languages"),
        ),
    ),
)
