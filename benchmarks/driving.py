"""The real window, for benchmarks that drive it."""

import gc
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, Qt, QTimer, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from tokenloupe.compare.samples import FIRST_SOURCES
from tokenloupe.gui.app import wait_until_filled
from tokenloupe.gui.jobs import dispatcher
from tokenloupe.gui.window import MainWindow


@contextmanager
def real_window() -> Iterator[MainWindow]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOKENLOUPE_HOME"] = home
        qInstallMessageHandler(lambda *_: None)
        application = QApplication.instance() or QApplication([])
        window = MainWindow()
        for notice in window.show_page("compare").notices.values():
            notice.check_soon = lambda options: None  # it would import torch beside the measurement
        window.session.open_all(FIRST_SOURCES)
        window.show()
        wait_until_filled()
        gc.freeze()
        try:
            yield window
        finally:
            window.close()
            dispatcher().shut_down()
            application.processEvents()


def time_until(action: Callable[[], object], done: Callable[[], bool]) -> float:
    """From an action until a condition holds and all that it changed is painted."""
    started = time.perf_counter()
    action()
    while not done():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    QApplication.processEvents()
    return time.perf_counter() - started


def pause(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()


def longest_gap(work: Callable[[], object]) -> float:
    """The longest time between two ticks of a 16 ms timer, until the jobs that `work` starts are done."""
    ticks = [time.perf_counter()]
    timer = QTimer(interval=16, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    work()
    wait_until_filled()
    pause(0.05)
    timer.stop()
    return max(later - earlier for earlier, later in zip(ticks, ticks[1:], strict=False))  # noqa: RUF007
