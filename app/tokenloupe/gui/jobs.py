"""The one door to background work. A view owns a `Job`, and only ever hears of its newest run."""

import logging
import subprocess
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from itertools import count
from typing import Any, ParamSpec

from PySide6.QtCore import SIGNAL, QObject, Qt, QTimer, Signal
from shiboken6 import isValid

from tokenloupe.workers import messages
from tokenloupe.workers.messages import Event, Problem
from tokenloupe.workers.process import Worker

_GRACE_MS = 3000  # how long a cancelled job may take to stop before its worker is killed
_Arguments = ParamSpec("_Arguments")
_log = logging.getLogger(__name__)


class Lane(Enum):
    QUICK = auto()  # typing and clicking; a job that needs a download is moved to SOLO
    LONG = auto()  # scans, exports and all that needs torch, one at a time
    SOLO = auto()  # a process of its own that ends with the job


@dataclass(eq=False)
class _Run:
    job: "Job | None"  # None once nobody waits for it
    call: bytes
    ticket: int = field(default_factory=count(1).__next__)


class Job(QObject):
    """`start(function, *args)` runs a module-level function in a worker. Starting again drops the old run."""

    finished = Signal(object)
    partial = Signal(object)  # from `progress.publish`
    progressed = Signal(object)  # a `Progress`
    failed = Signal(object)  # a `Problem`; with no receiver, the window shows it
    cancelled = Signal()
    running_changed = Signal(bool)

    def __init__(self, parent: QObject, lane: Lane = Lane.QUICK) -> None:
        super().__init__(parent)
        self.lane = lane
        self.notes: tuple[str, ...] = ()  # what the finished run assumed or left out
        self._run: _Run | None = None

    @property
    def running(self) -> bool:
        return self._run is not None

    def start(
        self, function: Callable[_Arguments, object], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> None:
        call = messages.encode((function, args, kwargs))
        self._drop()
        self.notes = ()
        self._run = _Run(self, call)
        dispatcher().submit(self._run, self.lane)
        self.running_changed.emit(True)

    def cancel(self) -> None:
        if self.running:
            self._drop()
            self.running_changed.emit(False)
            self.cancelled.emit()

    def _drop(self) -> None:
        if run := self._run:
            self._run = run.job = None
            dispatcher().withdraw(run)

    def deliver(self, event: Event, value: Any) -> None:
        if event == "notes":
            self.notes = value
            return
        if event in ("progress", "partial"):
            (self.progressed if event == "progress" else self.partial).emit(value)
            return
        self._run = None
        self.running_changed.emit(False)
        if event == "finished":
            self.finished.emit(value)
        elif event == "cancelled":
            self.cancelled.emit()
        else:
            self.failed.emit(value)
            if value.details or not self.receivers(SIGNAL("failed(PyObject)")):
                dispatcher().unhandled.emit(value)


@dataclass(eq=False)
class _Queue:
    lane: Lane
    worker: Worker | None = None
    current: _Run | None = None
    waiting: deque[_Run] = field(default_factory=deque)


class Dispatcher(QObject):
    unhandled = Signal(object)  # a `Problem` that no view showed, or a fault of ours
    _arrived = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._queues = [_Queue(Lane.QUICK), _Queue(Lane.LONG)]
        self._arrived.connect(self._receive, Qt.ConnectionType.QueuedConnection)

    @property
    def idle(self) -> bool:
        """Whether no view is waiting for a result."""
        runs = (run for queue in self._queues for run in (queue.current, *queue.waiting) if run)
        return not any(run.job for run in runs)

    @property
    def workers(self) -> list[Worker]:
        return [queue.worker for queue in self._queues if queue.worker]

    def adopt(self, worker: Worker) -> None:
        """Take a worker that was started before Qt was imported as the quick lane's."""
        self._attach(self._queues[0], worker)

    def submit(self, run: _Run, lane: Lane) -> None:
        if lane is Lane.SOLO:
            self._queues.append(_Queue(lane))
        queue = next(queue for queue in reversed(self._queues) if queue.lane is lane)
        queue.waiting.append(run)
        self._advance(queue)

    def withdraw(self, run: _Run) -> None:
        for queue in self._queues:
            if run in queue.waiting:
                queue.waiting.remove(run)
            elif queue.current is run and queue.worker:
                queue.worker.cancel(run.ticket)
                QTimer.singleShot(_GRACE_MS, self, lambda ticket=run.ticket: self._kill_if_stuck(ticket))

    def shut_down(self) -> None:
        workers = self.workers
        self._queues = [_Queue(Lane.QUICK), _Queue(Lane.LONG)]
        for worker in workers:
            worker.listener = None
            worker.dismiss()
        for worker in workers:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(_GRACE_MS / 1000)
            worker.kill()
            worker.process.wait()

    def _kill_if_stuck(self, ticket: int) -> None:
        for queue in list(self._queues):
            if queue.current and queue.current.ticket == ticket and queue.worker:
                queue.worker.kill()
                queue.worker = queue.current = None
                self._advance(queue)

    def _attach(self, queue: _Queue, worker: Worker) -> Worker:
        queue.worker = worker
        worker.listener = lambda *message: self._arrived.emit(message)
        return worker

    def _advance(self, queue: _Queue) -> None:
        if queue.current:
            return
        if queue.waiting:
            alive = queue.worker if queue.worker and queue.worker.process.returncode is None else None
            worker = alive or self._attach(queue, Worker(background=queue.lane is not Lane.QUICK))
            queue.current = queue.waiting.popleft()
            worker.run(queue.current.ticket, queue.current.call, may_download=queue.lane is not Lane.QUICK)
        elif queue.lane is Lane.SOLO and queue in self._queues:
            self._queues.remove(queue)
            if queue.worker:
                queue.worker.dismiss()

    def _receive(self, message: tuple[Worker, int, Event, Any]) -> None:
        worker, ticket, event, value = message
        queue = next((queue for queue in self._queues if queue.worker is worker), None)
        if queue and event == "died":
            queue.worker = None
            event = "failed"
            value = _death(value)
        elif not queue or not queue.current or queue.current.ticket != ticket:
            return
        run = queue.current
        if event not in ("progress", "partial", "notes"):
            queue.current = None
            self._advance(queue)
        if run is None or run.job is None:
            return
        if not isValid(run.job):  # its view has been closed
            run.job = None
            self.withdraw(run)
        elif event == "download-needed":
            self.submit(run, Lane.SOLO)
        else:
            run.job.deliver(event, value)


def _death(exit_code: int) -> Problem:
    _log.warning("A worker ended with code %s", exit_code)
    cause = (
        f"The worker process stopped (code {exit_code}): memory ran out, or a file changed while it was read."
    )
    return Problem("", cause, "Nothing is lost; try again.")


@cache
def dispatcher() -> Dispatcher:
    return Dispatcher()
