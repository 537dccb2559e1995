"""How long work reports progress and learns that it was cancelled, without passing callbacks around."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Literal

from tokenloupe.core.errors import Cancelled

_BRIEF_SECONDS = 0.3  # a count that ends sooner takes none of the bar
_MOST_OF_THE_REST = 0.9  # what a count takes of its stage, as another may follow it


@dataclass(frozen=True)
class Progress:
    message: str
    done: float = 0
    total: float = 0  # 0 when the end is unknown
    unit: Literal["", "bytes"] = ""
    is_notice: bool = False  # a whole sentence about the work ahead, which must not be skipped
    overall: float = 0  # of the whole job, from 0 to 1; it never falls. `done` counts only this step


class _Bar:
    """Turns the counts of a job's steps, which each start from 0, into one position."""

    def __init__(self) -> None:
        self.position = 0.0
        self.limit = 1.0  # the end of the current stage
        self._count: Progress | None = None
        self._count_position = 0.0
        self._count_time = 0.0

    def begin_stage(self, start: float, limit: float) -> None:
        self.position = max(self.position, start)
        self.limit = max(self.position, limit)
        self._count = None

    def advance(self, step: Progress) -> float:
        if not step.total:
            return self.position
        if self._count is None or step.total != self._count.total or step.done < self._count.done:
            self._count_position = self.position
            self._count_time = time.monotonic()
        self._count = step
        if time.monotonic() - self._count_time >= _BRIEF_SECONDS:
            room = _MOST_OF_THE_REST * (self.limit - self._count_position)
            self.position = self._count_position + room * min(1, step.done / step.total)
        return self.position


@dataclass(frozen=True)
class _Listener:
    on_progress: Callable[[Progress], None] | None = None
    on_partial: Callable[[object], None] | None = None
    is_cancelled: Callable[[], bool] | None = None
    bar: _Bar = field(default_factory=_Bar)

    def tell(self, step: Progress) -> None:
        if self.on_progress:
            self.on_progress(replace(step, overall=self.bar.advance(step)))


_NOBODY = _Listener()
_listener: ContextVar[_Listener] = ContextVar("progress listener", default=_NOBODY)


@contextmanager
def listen(
    on_progress: Callable[[Progress], None] | None = None,
    on_partial: Callable[[object], None] | None = None,
    is_cancelled: Callable[[], bool] | None = None,
) -> Iterator[None]:
    """Follow the work done inside this block. It raises `Cancelled` soon after `is_cancelled` says so."""
    token = _listener.set(_Listener(on_progress, on_partial, is_cancelled))
    try:
        yield
    finally:
        _listener.reset(token)


def check_cancelled() -> None:
    is_cancelled = _listener.get().is_cancelled
    if is_cancelled and is_cancelled():
        raise Cancelled


def report(message: str, done: float = 0, total: float = 0, unit: Literal["", "bytes"] = "") -> None:
    """Call between batches: this is also where cancelled work stops."""
    check_cancelled()
    _listener.get().tell(Progress(message, done, total, unit))


class Stages:
    """Divides the rest of a job's bar, or of the caller's stage, among the stages of a function.

    `Stages(10).begin(3)` gives what follows the first three tenths, until the next `begin`. Without
    stages the bar still only moves forward, but the first long count takes most of it.
    """

    def __init__(self, total: float = 1) -> None:
        self._bar = _listener.get().bar
        self._start = self._bar.position
        self._end = self._bar.limit
        self._unit = (self._end - self._start) / (total or 1)

    def begin(self, share: float) -> None:
        limit = min(self._end, self._start + share * self._unit)
        self._bar.begin_stage(self._start, limit)
        self._start = limit


def announce(sentence: str) -> None:
    """Say what the work ahead will cost, before it starts."""
    check_cancelled()
    _listener.get().tell(Progress(sentence, is_notice=True))


@contextmanager
def quietly() -> Iterator[None]:
    """For a step whose caller reports the whole: its own reports only check for a cancel."""
    with listen(is_cancelled=_listener.get().is_cancelled):
        yield


@contextmanager
def within(part: Progress, size: float) -> Iterator[None]:
    """Reports inside the block fill the next `size` of `part`, under its message. Nothing is published."""
    outer = _listener.get()

    def forward(step: Progress) -> None:
        if step.total:
            outer.tell(replace(part, done=part.done + size * step.done / step.total))

    with listen(forward, is_cancelled=outer.is_cancelled):
        yield


def publish(partial: object) -> None:
    """Hand over an early result, such as the first screen of a long text."""
    check_cancelled()
    if on_partial := _listener.get().on_partial:
        on_partial(partial)
