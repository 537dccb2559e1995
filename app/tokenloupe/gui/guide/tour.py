"""A guided example: what to prepare, and its steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tokenloupe.examples import Example
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.report.slides.slide import Slide

Show = Callable[[PageStack, Example], object]
Slides = Callable[[PageStack, Example, bool], list[Slide]]  # the last is `quote_data`


def deck_of(page: str) -> Slides:
    return lambda pages, example, quote_data: pages.page(page).slides(quote_data)


@dataclass(frozen=True)
class TourStep:
    text: str
    show: Show  # does what a user would, with the real controls; it may be called again later
    needs: Callable[[PageStack, Example], bool] = lambda pages, example: True  # before the next step
    unmet: str = "This step has not finished yet."
    slides: Slides = lambda pages, example, quote_data: []
    keys: tuple[str, ...] = ()  # those of `slides` that tell this step
    extra_keys: tuple[str, ...] = ()  # shown too, if there are such slides
    doing: str = ""  # what its slides say until they are ready
    stays: bool = False  # whether its results outlast the later steps
    unattended: Show | None = None  # in place of `show` behind the slides, where nobody can click


@dataclass(frozen=True)
class Tour:
    prepare: Callable[[], Example]  # runs in a worker
    steps: Sequence[TourStep]


def open_sources(pages: PageStack, example: Example) -> None:
    """Unless they are open already: opening them again would drop the pages' results."""
    opened = {name: slot.source for name, slot in pages.session.slots.items() if slot.source}
    if opened != example.sources:
        pages.session.open_all(example.sources)


def opening(text: str) -> Show:
    """A step that shows the example's sources, with this text on Compare."""

    def show(pages: PageStack, example: Example) -> None:
        open_sources(pages, example)
        pages.page("compare").restore_state({})
        pages.session.open_on_compare(text)

    return show
