"""How long work reports progress and learns that it was cancelled, without passing callbacks around."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Literal

from tokenloupe.core.errors import Cancelled


@dataclass(frozen=True)
class Progress:
    message: str
    done: float = 0
    total: float = 0  # 0 when the end is unknown
    unit: Literal["", "bytes"] = ""
    is_notice: bool = False  # a whole sentence about the work ahead, which must not be skipped


@dataclass(frozen=True)
class _Listener:
    on_progress: Callable[[Progress], None] | None = None
    on_partial: Callable[[object], None] | None = None
    is_cancelled: Callable[[], bool] | None = None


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
    if on_progress := _listener.get().on_progress:
        on_progress(Progress(message, done, total, unit))


def announce(sentence: str) -> None:
    """Say what the work ahead will cost, before it starts."""
    check_cancelled()
    if on_progress := _listener.get().on_progress:
        on_progress(Progress(sentence, is_notice=True))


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
        if outer.on_progress and step.total:
            outer.on_progress(replace(part, done=part.done + size * step.done / step.total))

    with listen(forward, is_cancelled=outer.is_cancelled):
        yield


def publish(partial: object) -> None:
    """Hand over an early result, such as the first screen of a long text."""
    check_cancelled()
    if on_partial := _listener.get().on_partial:
        on_partial(partial)
