"""A guided example as slides. It runs ahead on the real pages, so results arrive during the talk."""

import time
from collections.abc import Callable
from dataclasses import replace

from tokenloupe.examples import Example
from tokenloupe.gui.guide.tour import Tour
from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.report.slides.slide import Slide, missing, working

_STALLED_AFTER = 1.5  # seconds without a job; one result often starts the next job


def slide_key(step: int, key: str = "") -> str:
    return f"{step} {key}"


def step_of(key: str) -> int:
    return int(key.partition(" ")[0])


class Talk:
    def __init__(self, tour: Tour, example: Example, pages: PageStack) -> None:
        self._steps = tour.steps
        self._example = example
        self._pages = pages
        self._kept: dict[int, dict[bool, list[Slide]]] = {}  # of finished steps, with and without quotes
        self._busy_at = 0.0

    def keep(self, index: int) -> bool:
        """Hold on to a step's slides if all are ready, since the next step may replace their results."""
        step = self._steps[index]
        found = {quote_data: self._live(index, quote_data) for quote_data in (True, False)}
        is_ready = set(step.keys) <= {slide.key for slide in found[True] if slide.state == "ready"}
        if is_ready:
            self._kept[index] = found
        return is_ready

    def forget_from(self, index: int) -> None:
        self._kept = {at: slides for at, slides in self._kept.items() if at < index}

    def advance(self, index: int, enter: Callable[[int], None]) -> None:
        """From the step `index`, `enter` the first one whose slides are still to be made, if it is time."""
        if not dispatcher().idle:
            self._busy_at = time.monotonic()
        if index + 1 < len(self._steps) and (self._steps[index].keys or dispatcher().idle):
            self.keep(index)
        wanted = next(at for at in range(len(self._steps)) if at not in self._kept)
        if wanted != index:
            self._busy_at = time.monotonic()
            enter(wanted)

    def slides(self, index: int, quote_data: bool) -> list[Slide]:
        """Every step's, when the example has come as far as the step `index`."""
        is_busy = not dispatcher().idle or time.monotonic() - self._busy_at < _STALLED_AFTER
        slides = []
        for at, step in enumerate(self._steps):
            if at in self._kept and not step.stays:
                made = self._kept[at][quote_data]
            else:
                made = self._live(at, quote_data) if at <= index else []
            ready = {slide.key: slide for slide in made if slide.state == "ready"}
            excuse = next((slide for slide in made if slide.state == "missing"), None)
            for key in dict.fromkeys([*step.keys, *(key for key in step.extra_keys if key in ready)]):
                if key not in ready and is_busy:
                    slide = working(key, f"{step.doing}…")
                else:
                    slide = ready.get(key) or excuse or _stalled(index)
                slides.append(replace(slide, key=slide_key(at, key)))
        return slides

    def _live(self, index: int, quote_data: bool) -> list[Slide]:
        step = self._steps[index]
        return step.slides(self._pages, self._example, quote_data) if step.keys else []


def _stalled(index: int) -> Slide:
    return missing("", f"The example stopped at part {index + 1}. Press Esc: its page says why.", "warning")
