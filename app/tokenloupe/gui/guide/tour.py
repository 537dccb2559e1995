"""A guided example: what to prepare, and its steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tokenloupe.examples import Example
from tokenloupe.gui.page_stack import PageStack


@dataclass(frozen=True)
class TourStep:
    text: str
    show: Callable[[PageStack, Example], object]  # does what a user would, with the real controls
    needs: Callable[[PageStack, Example], bool] = lambda pages, example: True  # before the next step
    unmet: str = "This step has not finished yet."


@dataclass(frozen=True)
class Tour:
    prepare: Callable[[], Example]  # runs in a worker
    steps: Sequence[TourStep]


def opening(text: str) -> Callable[[PageStack, Example], None]:
    """A first step: the example's sources, with this text on Compare."""

    def show(pages: PageStack, example: Example) -> None:
        pages.session.open_all(example.sources)
        pages.session.open_on_compare(text)

    return show
