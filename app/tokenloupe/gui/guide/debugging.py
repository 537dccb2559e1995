"""Debug a broken fine-tune: the symptom, its cause, the repair, and the symptom gone."""

from dataclasses import replace

from tokenloupe.behaviour.verdict import SAME_KL
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.repair import repair
from tokenloupe.compare.samples import DEBUGGING_TEXT
from tokenloupe.examples import Example, broken_fine_tune
from tokenloupe.gui.guide.tour import Tour, TourStep, deck_of, open_sources, opening
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.report.slides.behaviour import cost_figure
from tokenloupe.report.slides.slide import Slide

_ANSWER_TOKENS = 12


def _show_symptom(pages: PageStack, example: Example) -> None:
    open_sources(pages, example)
    pages.page("behaviour").restore_state({"answer_tokens": _ANSWER_TOKENS})
    _score(pages, example)


def _score(pages: PageStack, example: Example) -> None:
    pages.session.open_on_behaviour(text=DEBUGGING_TEXT, against=example.sources["b"])


def _let_both_write(pages: PageStack, example: Example) -> None:
    open_sources(pages, example)
    pages.page("behaviour").show_tab("answers")
    pages.show_page("behaviour")


def _has_run(pages: PageStack, example: Example) -> bool:
    return not pages.page("behaviour").view.job.running


def _examine(pages: PageStack, example: Example) -> None:
    open_sources(pages, example)
    pages.page("doctor").restore_state({"base": example.sources["b"], "tab": "findings"})
    pages.show_page("doctor")


def _open_repair(pages: PageStack, example: Example) -> None:
    pages.show_page("doctor")
    pages.page("doctor").open_repair()


def _is_repaired(pages: PageStack, example: Example) -> bool:
    return pages.session.setup.model not in (None, example.sources["model"])


def _repair_and_score(pages: PageStack, example: Example) -> None:
    """What the user does in the dialog."""
    assert example.folder is not None
    copy = example.folder / "repaired-fine-tune"

    def open_copy() -> None:
        if pages.session.model.source == example.sources["model"]:  # else the user has moved on
            pages.session.open_all({**example.sources, "a": str(copy), "model": str(copy)})
            _score(pages, example)

    _score(pages, example)
    if copy.exists():
        open_copy()
    elif not _is_repaired(pages, example):
        job = Job(pages, Lane.LONG)
        job.finished.connect(open_copy)
        request = DoctorRequest(example.sources["model"], example.sources["b"])
        job.start(repair, request, copy, pages.session.background_extras)


def _slides_after_repair(pages: PageStack, example: Example, quote_data: bool) -> list[Slide]:
    """To be the same as its base is a fault in a real fine-tune, and the goal here."""
    if not _is_repaired(pages, example):
        return []
    page = pages.page("behaviour")
    slides, scored = page.slides(quote_data), page.tokens.result
    if scored is None or scored.mean_kl is None or scored.mean_kl >= SAME_KL:
        return slides
    sentence = "After the repair, the model reads the sentence exactly as its base does."
    costs = zip(scored.bits_per_byte, scored.tracks, strict=True)  # in the first slide's unit
    figures = tuple(cost_figure(cost or 0, "bits per byte", track.name) for cost, track in costs)
    return [replace(slides[0], sentence=sentence, tone="good", detail="", figures=figures)]


TOUR = Tour(
    broken_fine_tune,
    (
        TourStep(
            "This fine-tune loads without an error, yet something is wrong. Below, it reads a sentence above "
            "its base. The stronger the colour, the more surprised it is: click a token to see what each "
            "expected.",
            _show_symptom,
            _has_run,
            slides=deck_of("behaviour"),
            keys=("tokens",),
            doing="The fine-tune and its base are reading a sentence",
        ),
        TourStep(
            "Now both continue the sentence. This is what a user of the fine-tune would get.",
            _let_both_write,
            _has_run,
            slides=deck_of("behaviour"),
            keys=("answers",),
            doing="Both are continuing the sentence",
        ),
        TourStep(
            "A tokenizer is a librarian who knows the shelf number of every book; the model's rows are "
            "the shelves. This model was saved with one token slipped in at the front of its tokenizer (A), "
            "so every number is off by one. In red is what A fetches instead. B is the base's librarian.",
            opening(DEBUGGING_TEXT),
            slides=deck_of("compare"),
            keys=("rows",),
            doing="Looking up the rows that the fine-tune reads",
        ),
        TourStep(
            "You rarely know the cause in advance. Doctor finds it from the files and the rows, without "
            "running the model, and lists the consequences under their root cause.",
            _examine,
            lambda pages, example: pages.page("doctor").diagnosis is not None,
            slides=deck_of("doctor"),
            keys=("verdict", "fix 1"),
            doing="Doctor is examining the fine-tune",
        ),
        TourStep(
            "The weights are sound, so the fix is the base's tokenizer. A repair never touches your folder: "
            "write the repaired copy, then open it.",
            _open_repair,
            _is_repaired,
            "Choose “Repair…”, write the repaired copy and open it first.",
            unattended=lambda pages, example: None,
        ),
        TourStep(
            "The symptom is gone. The example was never trained, so the repaired copy predicts exactly as "
            "its base; in a real fine-tune, “Change” shows what it learnt. To check yours, drop its folder "
            "on this page.",
            _score,
            slides=_slides_after_repair,
            keys=("tokens",),
            doing="Repairing a copy, and letting it read the sentence",
            unattended=_repair_and_score,
        ),
    ),
)
