"""Running the window, or taking its picture."""

import signal
import sys
from pathlib import Path

from PySide6.QtCore import QEventLoop, QSize, QTimer, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from tokenloupe import __version__
from tokenloupe.compare.samples import BUILT_IN_SOURCES, FIRST_SOURCES
from tokenloupe.gui.jobs import Job, dispatcher
from tokenloupe.gui.settings import settings
from tokenloupe.gui.theme import THEME_NAMES, theme
from tokenloupe.gui.widgets.files import save_image
from tokenloupe.gui.window import MainWindow
from tokenloupe.gui.workspace import Workspace
from tokenloupe.workers.messages import Problem
from tokenloupe.workers.process import Worker
from tokenloupe.workers.warm_up import use_all_cores

_LAUNCH_MS = 1500  # by then the first screen no longer competes with the worker for a core
_DECORATION = QSize(8, 40)  # the title bar and borders, which are not known before the window shows


def open_window(
    workspace: Workspace, worker: Worker, interactive: bool, theme_name: str | None
) -> MainWindow:
    application = QApplication.instance() or QApplication(["tokenloupe"])
    application.setApplicationName("tokenloupe")
    application.setApplicationVersion(__version__)
    QApplication.setDesktopFileName("org.tokenloupe.Tokenloupe")
    wanted = theme_name or (settings().theme if interactive else "light")
    theme().choose(next((name for name in THEME_NAMES if name == wanted), "system"))
    dispatcher().adopt(worker)
    window = MainWindow()
    window.session.background_extras = interactive
    window.stack.restore(workspace)
    if {name: saved.source for name, saved in workspace.sources.items()} == FIRST_SOURCES:
        _fall_back_when_offline(window)
    return window


def _fall_back_when_offline(window: MainWindow) -> None:
    session = window.session

    def fall_back(problem: Problem) -> None:
        if all(slot.source in FIRST_SOURCES.values() for slot in session.slots.values()):
            session.open_all(BUILT_IN_SOURCES)
            window.notify(
                f"This is the small built-in example, because a download failed. {problem}", "warning"
            )

    for slot in (session.a, session.b, session.model):
        slot.job.failed.connect(fall_back)


def run(window: MainWindow, opened_with: Workspace) -> int:
    from tokenloupe.core.log import log_to_file
    from tokenloupe.gui.autosave import Autosave

    log_to_file()
    sys.excepthook = lambda _, error, __: window.show_problem(Problem.of(error))
    autosave = Autosave(window, window.stack.capture, opened_with)
    autosave.displaced.connect(window.tell_of_earlier_work)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QApplication.quit())  # seen when the autosave timer next fires
    window.resize(window.size().boundedTo(window.screen().availableSize() - _DECORATION))
    window.show()
    QTimer.singleShot(_LAUNCH_MS, window, lambda: Job(window).start(use_all_cores))
    try:
        return QApplication.exec()
    finally:
        autosave.finish()
        dispatcher().shut_down()


def take_screenshot(window: MainWindow, path: Path) -> None:
    qInstallMessageHandler(lambda *_: None)  # the offscreen platform lists what it does not support
    try:
        window.show()
        wait_until_filled()
        save_image(window, path)
    finally:
        window.close()
        qInstallMessageHandler(None)
        dispatcher().shut_down()


def wait_until_filled() -> None:
    """A result often starts another job, so the workers must be idle twice in a row."""
    loop, timer, idle_checks = QEventLoop(), QTimer(interval=5), 0

    def check() -> None:
        nonlocal idle_checks
        idle_checks = idle_checks + 1 if dispatcher().idle else 0
        if idle_checks == 2:
            loop.quit()

    timer.timeout.connect(check)
    timer.start()
    loop.exec()
    timer.stop()
