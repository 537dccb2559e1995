"""The one door to the network. Requests block in threads, so that the caller can always be cancelled."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from tokenloupe.core import wording
from tokenloupe.core.downloads import before_network_request
from tokenloupe.core.errors import InputError

Task = Callable[[threading.Event], object]  # the event means "give up"
_THREADS = 8
_POLL_SECONDS = 0.1


class Unreachable(InputError):
    """No answer came at all."""


def offline_switch() -> str | None:
    """The name of the variable that forbids the network, if one does."""
    names = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
    return next((each for each in names if os.getenv(each, "").upper() in ("1", "ON", "YES", "TRUE")), None)


def require_network(subject: str) -> None:
    """Call it before importing the client, which takes a third of a second."""
    if switch := offline_switch():
        cause = f"It is not on this machine, and {switch} forbids downloads."
        raise InputError(subject, cause, f"Unset {switch}, or choose a folder or a downloaded model.")
    before_network_request()


def require_space(subject: str, needed: int, folder: Path, variable: str) -> None:
    place = next(filter(Path.exists, (folder, *folder.absolute().parents)))
    if needed > (free := shutil.disk_usage(place).free):
        cause = f"The download needs {wording.size(needed)}, and {place} has {wording.size(free)} free."
        raise InputError(subject, cause, f"Free some space, or set {variable} to a larger disk.")


def run_tasks(subject: str, tasks: Sequence[Task], report: Callable[[], None], patience: float = inf) -> Any:
    """Run them side by side for at most `patience` seconds, calling `report`. Gives the last result."""
    stop = threading.Event()
    turns = threading.Semaphore(_THREADS)
    outcomes: SimpleQueue[object] = SimpleQueue()

    def work(task: Task) -> None:
        with turns:
            try:
                outcomes.put(stop.is_set() or task(stop))
            except BaseException as error:
                outcomes.put(error)

    report()
    for task in tasks:  # daemons, so that a silent server cannot keep the program from ending
        threading.Thread(target=work, args=(task,), daemon=True).start()
    deadline, left = time.monotonic() + patience, len(tasks)
    try:
        while left:
            with suppress(Empty):
                if isinstance(outcome := outcomes.get(timeout=_POLL_SECONDS), BaseException):
                    raise outcome
                left -= 1
            report()
            if left and time.monotonic() > deadline:
                raise Unreachable(subject, "The Hub does not answer.", "Check the network and try again.")
        return outcome
    finally:
        stop.set()
