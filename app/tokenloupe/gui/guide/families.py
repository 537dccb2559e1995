"""Compare tokenizer families: from one sentence to the cost of a corpus."""

from tokenloupe.compare.samples import sample_text
from tokenloupe.corpus.samples import GENERAL
from tokenloupe.examples import Example, tokenizer_families
from tokenloupe.gui.guide.tour import Show, Tour, TourStep, deck_of, opening
from tokenloupe.gui.page_stack import PageStack


def _embeddings(tab: str) -> Show:
    def show(pages: PageStack, example: Example) -> None:
        pages.page("embeddings").show_tab(tab)
        pages.show_page("embeddings")

    return show


def _corpus(tab: str) -> Show:
    def show(pages: PageStack, example: Example) -> None:
        pages.page("corpus").restore_state({"data": {"sample": GENERAL.file}, "tab": tab})
        pages.show_page("corpus")

    return show


TOUR = Tour(
    tokenizer_families,
    (
        TourStep(
            "Each tokenizer is a librarian with a catalogue of its own, drawn up from the text that it saw. "
            "What the catalogue lacks is spelt out in scraps, down to single bytes. Here is one sentence in "
            "eight languages: scroll down, and see where each of the two needs scraps.",
            opening(sample_text("Several scripts")),
            slides=deck_of("compare"),
            keys=("split",),
            doing="Tokenizing one sentence in eight languages",
        ),
        TourStep(
            "These cards come from probing each tokenizer: how it cuts text, and what it does with digits, "
            "spaces and characters that it has never seen.",
            _embeddings("families"),
            slides=deck_of("embeddings"),
            keys=("families",),
            doing="Probing each tokenizer",
        ),
        TourStep(
            "Many entries are in both catalogues, but on other shelves. That is why one librarian can never "
            "stand in for another, however alike their splits look.",
            _embeddings("vocabulary"),
            slides=deck_of("embeddings"),
            keys=("vocabulary",),
            doing="Matching the two vocabularies",
        ),
        TourStep(
            "One sentence proves little, so count on a corpus. Fewer tokens mean a lower bill and more text "
            "in the context window, as long as no text is lost on the way.",
            _corpus("overview"),
            slides=deck_of("corpus"),
            keys=("winner",),
            doing="Counting the tokens of a corpus",
        ),
        TourStep(
            "The same sentences cost more in some languages than in English. Open your own files on the "
            "Overview tab, and add further tokenizers.",
            _corpus("languages"),
            slides=deck_of("corpus"),
            keys=("premium", "languages"),
            doing="Counting the tokens of each language",
        ),
    ),
)
