"""The inside of a worker: run one job at a time, and leave when the window does."""

import os
import pickle
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import IO

from tokenloupe.core import notes, progress
from tokenloupe.core.downloads import DownloadNeeded, downloads_allowed, same_commits
from tokenloupe.core.errors import Cancelled
from tokenloupe.workers import messages
from tokenloupe.workers.messages import WARM_UP, Event, Problem

_PROGRESS_INTERVAL = 0.05
_SECONDS_TO_CLEAN_UP = 2.0
_LARGE_JOB_SECONDS = 0.1


class _Server:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests = requests
        self._replies = replies
        self._jobs: queue.SimpleQueue[tuple[int, bytes, bool] | None] = queue.SimpleQueue()
        self._cancelled = -1
        self._orphaned = False
        self._sending = threading.Lock()
        self._last_progress = ("", 0.0)

    def listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                kind, *request = messages.read(self._requests)
                if kind == "cancel":
                    self._cancelled = request[0]
                else:
                    self._jobs.put(tuple(request))
        self._orphaned = True
        self._jobs.put(None)
        time.sleep(_SECONDS_TO_CLEAN_UP)
        os._exit(0)

    def work(self) -> None:
        while job := self._jobs.get():
            started = time.monotonic()
            self._run(*job)
            if job[0] != WARM_UP and time.monotonic() - started > _LARGE_JOB_SECONDS:
                _return_freed_memory()

    def _run(self, ticket: int, call: bytes, may_download: bool) -> None:
        try:
            with (
                downloads_allowed(may_download),
                same_commits() as commits,
                notes.collect() as noted,
                progress.listen(
                    lambda step: self._send_progress(ticket, step),
                    lambda partial: self._send(ticket, "partial", partial),
                    lambda: self._orphaned or self._cancelled == ticket,
                ),
            ):
                function, args, kwargs = pickle.loads(call)
                result = function(*args, **kwargs)
                on_the_cards = {commit.sentence for commit in commits.values()}
                if noted := [note for note in noted if note not in on_the_cards]:
                    self._send(ticket, "notes", tuple(noted))
                self._send(ticket, "finished", result)
        except Cancelled:
            self._send(ticket, "cancelled", None)
        except DownloadNeeded:
            self._send(ticket, "download-needed", None)
        except BaseException as error:  # Rust panics are not Exceptions
            self._send(ticket, "failed", Problem.of(error))

    def _send_progress(self, ticket: int, step: progress.Progress) -> None:
        message, sent_at = self._last_progress
        if step.message != message or time.monotonic() - sent_at > _PROGRESS_INTERVAL:
            self._last_progress = step.message, time.monotonic()
            self._send(ticket, "progress", step)

    def _send(self, ticket: int, event: Event, value: object) -> None:
        payload = messages.encode((ticket, event, value))
        with self._sending, suppress(OSError):
            messages.write(self._replies, payload)


def _return_freed_memory() -> None:
    """A large vocabulary or text leaves hundreds of megabytes that glibc would keep."""
    if sys.platform == "linux":
        import ctypes

        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def serve() -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group; the window decides
    # The pipes move aside, so that a library that prints or prompts cannot corrupt them.
    server = _Server(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    threading.Thread(target=server.listen, daemon=True).start()
    server.work()
    os._exit(0)  # unloading torch would only keep the window waiting
