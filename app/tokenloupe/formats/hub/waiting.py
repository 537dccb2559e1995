"""The one door to the network. Requests block in threads, so that the caller can always be cancelled."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeVar

from tokenloupe.core.downloads import before_network_request
from tokenloupe.core.errors import InputError
from tokenloupe.formats.hub import settings

_Result = TypeVar("_Result")
_THREADS = 8
_POLL_SECONDS = 0.1


def over_network(
    subject: str,
    tasks: Sequence[Callable[[threading.Event], _Result]],
    report: Callable[[], None],
    patience: float | None = None,
) -> list[_Result]:
    """Run tasks side by side, calling `report` before and while they run. Their event means "give up"."""
    if switch := settings.offline_switch():
        cause = f"It is not on this machine, and {switch} forbids downloads."
        raise InputError(subject, cause, f"Unset {switch}, or choose a folder or a downloaded model.")
    before_network_request()
    report()
    stop, waiting = threading.Event(), deque(enumerate(tasks))
    results: dict[int, _Result] = {}
    errors: list[BaseException] = []

    def work() -> None:
        while not stop.is_set():
            try:
                number, task = waiting.popleft()
            except IndexError:
                return
            try:
                results[number] = task(stop)
            except BaseException as error:
                errors.append(error)
            if errors or len(results) == len(tasks):
                stop.set()

    # Daemons, because a thread that waits for a silent server must not keep the program from ending.
    for _ in tasks[:_THREADS]:
        threading.Thread(target=work, daemon=True).start()
    started = time.monotonic()
    try:
        while tasks and not stop.wait(_POLL_SECONDS):
            report()
            if patience is not None and time.monotonic() - started > patience:
                raise InputError(subject, "The Hub does not answer.", "Check the network and try again.")
    finally:
        stop.set()
    if errors:
        raise errors[0]
    report()
    return [results[number] for number in range(len(tasks))]
