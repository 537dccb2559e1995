"""Work that only the interface thread can do, cut into turns between which it paints and takes input."""

import time
from collections.abc import Callable, Iterator
from typing import ClassVar
from weakref import WeakSet

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

_TURN_SECONDS = 0.005  # no further step begins after this
_LONG_WORK_SECONDS = 0.008
_UPDATE = QEvent.Type.UpdateRequest

Steps = Iterator[bool]  # they yield one of these wherever the work can be left for a while
PAUSE = False  # the turn ends here if its time is up
REPAINT = True  # it ends here anyway: the step has left much to draw

_unfinished: "WeakSet[Turns]" = WeakSet()


class Turns(QObject):
    """Runs steps. Starting again drops the old one."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._steps: Steps | None = None
        self._timer = QTimer(self, interval=1, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._take_turn)

    @property
    def running(self) -> bool:
        return self._steps is not None

    def start(self, steps: Steps) -> None:
        self._steps = steps
        _unfinished.add(self)
        self._timer.start()

    def run_now(self, steps: Steps) -> None:
        """As `start`, but to the end and without a pause."""
        self.cancel()
        for _ in steps:
            pass

    def call_soon(self, call: Callable[[], object]) -> None:
        def steps() -> Steps:
            call()
            yield PAUSE

        self.start(steps())

    def cancel(self) -> None:
        self._steps = None
        _unfinished.discard(self)

    def _take_turn(self) -> None:
        steps, deadline, goes_on = self._steps, time.perf_counter() + _TURN_SECONDS, False
        try:
            for must_end in steps or ():
                if self._steps is not steps or must_end or time.perf_counter() > deadline:
                    goes_on = True
                    break
        finally:
            if self._steps is steps:
                (self._timer.start if goes_on else self.cancel)()


def any_unfinished() -> bool:
    return any(map(isValid, _unfinished))


class PacedPainting(QObject):
    """Qt repaints straight after the work that called for it. After long work, input gets its turn first."""

    # While true, a view may leave some of its drawing to a later frame. A saved picture must be whole.
    is_for_the_screen: ClassVar[bool] = False

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window, self._turns, self._rested_at = window, Turns(self), time.thread_time()
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != _UPDATE:
            return False
        if time.thread_time() - self._rested_at > _LONG_WORK_SECONDS:
            if not self._turns.running:
                self._turns.call_soon(self._ask_again)
        else:
            PacedPainting.is_for_the_screen = True
            try:
                watched.event(event)
            finally:
                PacedPainting.is_for_the_screen = False
            self._rested_at = time.thread_time()
        return True

    def _ask_again(self) -> None:
        self._rested_at = time.thread_time()
        QCoreApplication.postEvent(self._window, QEvent(_UPDATE))
