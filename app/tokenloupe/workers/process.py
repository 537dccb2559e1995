"""The window's handle on one worker. No call here waits for it."""

import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from tokenloupe.workers import WORKER_FLAG, messages
from tokenloupe.workers.messages import Event

Listener = Callable[["Worker", int, Event, Any], None]

_NICENESS = 5  # the window comes first; twice this in the background
LIBRARY_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    # Idle BLAS threads otherwise spin, and take a core from the window.
    "OPENBLAS_THREAD_TIMEOUT": "12",
}


class Worker:
    def __init__(self, background: bool = False, settings: Mapping[str, str] = {}) -> None:
        """One in the `background` also gives way to typing."""
        # -P keeps the working directory, which may be a model's folder with its own code, off the path.
        module = [] if getattr(sys, "frozen", False) else ["-P", "-m", "tokenloupe"]
        self.process = subprocess.Popen(
            [sys.executable, *module, WORKER_FLAG],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=LIBRARY_SETTINGS | dict(os.environ) | dict(settings),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0)
            | background * getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0),
        )
        if hasattr(os, "setpriority"):
            with suppress(OSError):
                niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS * (1 + background)
                os.setpriority(os.PRIO_PROCESS, self.process.pid, niceness)
        self.listener: Listener | None = None  # called on another thread
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    def run(self, ticket: int, call: bytes, may_download: bool) -> None:
        """`call` is a pickled `(function, args, kwargs)`."""
        self._outbox.put(messages.encode(("run", ticket, call, may_download)))

    def cancel(self, ticket: int) -> None:
        self._outbox.put(messages.encode(("cancel", ticket)))

    def dismiss(self) -> None:
        """Let it clean up and leave."""
        self._outbox.put(None)

    def kill(self) -> None:
        self.process.kill()

    def _write(self) -> None:
        assert self.process.stdin is not None
        with suppress(OSError), self.process.stdin as pipe:
            while payload := self._outbox.get():
                messages.write(pipe, payload)

    def _read(self) -> None:
        assert self.process.stdout is not None
        try:
            with suppress(EOFError, OSError), self.process.stdout as pipe:
                while True:
                    self._tell(*messages.read(pipe))
        finally:
            self.dismiss()
            self._tell(-1, "died", self.process.wait())

    def _tell(self, ticket: int, event: Event, value: Any) -> None:
        if listener := self.listener:
            listener(self, ticket, event, value)
