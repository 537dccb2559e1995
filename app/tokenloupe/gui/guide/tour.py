"""A guided example: what to prepare, and its steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokenloupe.examples import Example

if TYPE_CHECKING:
    from tokenloupe.gui.window import MainWindow


@dataclass(frozen=True)
class Step:
    text: str
    show: Callable[["MainWindow", Example], object]  # does what a user would, with the real controls
    needs: Callable[["MainWindow", Example], bool] = lambda window, example: True  # before the next step
    unmet: str = "This step has not finished yet."


@dataclass(frozen=True)
class Tour:
    prepare: Callable[[], Example]  # runs in a worker
    steps: Sequence[Step]


def opening(text: str) -> Callable[["MainWindow", Example], None]:
    """A first step: the example's sources, with this text on Compare."""

    def show(window: "MainWindow", example: Example) -> None:
        window.session.open_all(example.sources)
        window.session.open_on_compare(text)

    return show
