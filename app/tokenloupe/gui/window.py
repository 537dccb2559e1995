"""The main window: pages on the left, sources on top, the selected token on the right."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QWidget
from shiboken6 import isValid

from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.gui.jobs import Job, dispatcher
from tokenloupe.gui.menus import build_menus
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.panel.token_panel import TokenPanel
from tokenloupe.gui.session import Session
from tokenloupe.gui.sidebar import Sidebar
from tokenloupe.gui.source_card import SourceBar
from tokenloupe.gui.theme import theme
from tokenloupe.gui.turns import PAUSE, REPAINT, PacedPainting, Steps
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Action, VerdictBar
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.widgets.text import column, row
from tokenloupe.gui.workspace import SUFFIX, SavedSource, Workspace, load_workspace, save_workspace
from tokenloupe.workers.messages import Problem
from tokenloupe_resources import ROOT

if TYPE_CHECKING:
    from tokenloupe.gui.dialogs import ErrorDialog
    from tokenloupe.gui.guide.banner import GuideBanner

_WORKSPACES = f"tokenloupe workspace (*{SUFFIX})"
_EARLIER = "File ▸ Earlier work"
_NOTICE_MS = 12_000


def _measure_ahead(page: Page) -> Steps:
    """Layouts keep their sizes, so the first visit has less to work out."""
    for widget in (*reversed(page.findChildren(QWidget)), page):
        if isValid(widget):
            widget.minimumSizeHint()
        yield PAUSE


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        theme().choose(theme().name)
        self._restyle()
        theme().changed.connect(self._restyle)
        self.setWindowTitle("tokenloupe")
        self.setWindowIcon(QIcon(str(ROOT / "icons" / "tokenloupe.svg")))
        self.setAcceptDrops(True)
        self.session: Session = Session(self)
        self.pages: dict[str, Page] = {}
        self._building: dict[str, Steps] = {}
        self._frames: dict[str, Frame] = {}
        self.page_name = ""
        self.presenting = False
        self.workspace_path: Path | None = None
        self.restored = Workspace()
        self.guide: GuideBanner | None = None
        self.error_dialog: ErrorDialog | None = None
        self._states_of_unopened_pages: dict[str, dict[str, Any]] = {}
        self._build()
        PacedPainting(self)
        build_menus(self)
        self._loading, self._saving = Job(self), Job(self)
        self._loading.finished.connect(self._open_instead)
        self._loading.failed.connect(self._workspace_failed)
        self._saving.finished.connect(lambda: self.notify(f"Saved {self.workspace_path}"))
        self.sidebar.page_chosen.connect(self.show_page)
        self.sidebar.tour_chosen.connect(self.start_tour)
        self.panel.close_requested.connect(self.panel.hide)
        self.session.selection_changed.connect(self._show_panel)
        self.session.page_requested.connect(self.show_page)
        self.session.expansion_requested.connect(self._open_wizard)
        self.session.notified.connect(self.notify)
        dispatcher().unhandled.connect(self.show_problem)
        self.resize(1440, 900)

    def _restyle(self) -> None:
        self.setStyleSheet(theme().sheet)

    def _build(self) -> None:
        self.sidebar, self.sources, self.stack = Sidebar(), SourceBar(self.session), QStackedWidget()
        self.stack.addWidget(QWidget())  # or the first page would be on show while it is being built
        self.panel, self.notice = TokenPanel(self.session), VerdictBar()
        self.notice.label.setProperty("role", "")
        self.panel.hide()
        self.notice.hide()
        self._notice_timer = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._notice_timer.timeout.connect(self.notice.hide)
        self._content = column(self.sources, (row((self.stack, 1), self.panel), 1), self.notice)
        self._content.setContentsMargins(12, 10, 12, 10)
        self.canvas = QWidget()
        self.setCentralWidget(self.canvas)
        self.canvas.setLayout(row(self.sidebar, (self._content, 1), spacing=0))

    def page(self, name: str) -> Any:
        """What is left of building a page is done when it is first needed."""
        if name not in self.pages:
            for _ in self.prepare_page(name):
                pass
            self.pages[name] = cast(Page, self._frames[name].widget())
            self.pages[name].first_opened()
            if name in self._states_of_unopened_pages:
                self._restore_page(name, self._states_of_unopened_pages.pop(name))
        return self.pages[name]

    def prepare_page(self, name: str) -> Steps:
        """The steps of building it that have not been taken yet."""
        if name not in self._building:
            self._building[name] = self._build_page(name)
        return self._building[name]

    def _build_page(self, name: str) -> Steps:
        try:
            page = getattr(import_module(f"tokenloupe.gui.pages.{name}"), f"{name.title()}Page")(self.session)
            # Given its place first, since moving a widget restyles all that is in it.
            self._frames[name] = Frame(page)
            self.stack.addWidget(self._frames[name])
            for _ in page.assemble():
                yield REPAINT
            if self.isVisible():
                yield from _measure_ahead(page)
        except Exception:
            del self._building[name]
            raise

    def show_page(self, name: str) -> Any:
        page = self.page(name)
        if name != self.page_name:
            self.page_name = name
            self.stack.setFocus()  # or it would pass to whichever button comes next
            self.panel.setVisible(name == "compare")
            self.stack.setCurrentWidget(self._frames[name])
        self.sidebar.page_buttons[name].setChecked(True)
        return page

    def _open_wizard(self, terms: list[str]) -> None:
        self.page("expand").open_wizard(terms)
        self.show_page("expand")

    def _show_panel(self) -> None:
        if self.session.selection is not None:
            self.panel.show()

    def focus_look_up(self) -> None:
        self.panel.show()
        self.panel.search.setFocus()
        self.panel.search.selectAll()

    def start_tour(self, title: str) -> None:
        from tokenloupe.gui.guide.banner import GuideBanner

        if self.guide is None:
            self.guide = GuideBanner(self)
            self._content.insertWidget(0, self.guide)
        if self.guide.interrupted_work is None:
            self._keep(self.capture())  # the guide holds it only until it is closed
        self.guide.begin(title)

    def present(self, presenting: bool) -> None:
        self.presenting = presenting
        theme().enlarge(presenting)
        self.menuBar().setVisible(not presenting)
        self.sidebar.setVisible(not presenting)
        full_screen, state = Qt.WindowState.WindowFullScreen, self.windowState()
        self.setWindowState(state | full_screen if presenting else state & ~full_screen)
        if presenting:
            self.notify("Ctrl+1 to Ctrl+5 change the page; Esc leaves presentation mode.")
        else:
            self.notice.hide()

    def notify(self, message: str, tone: str = "info", action: Action | None = None) -> None:
        self.notice.say(show_text(message), tone, action or ("Dismiss", self.notice.hide))
        self.notice.show()
        (self._notice_timer.stop if tone == "bad" else self._notice_timer.start)()

    def show_problem(self, problem: Problem) -> None:
        if not problem.details:
            self.notify(str(problem), "bad")
            return
        from tokenloupe.gui.dialogs import ErrorDialog

        self.error_dialog = self.error_dialog or ErrorDialog(self)
        self.error_dialog.report(problem.details)

    def capture(self) -> Workspace:
        sources: dict[str, SavedSource] = {
            name: SavedSource(slot.source, slot.loader, slot.summary.revision if slot.summary else None)
            for name, slot in self.session.slots.items()
        }
        states = self._states_of_unopened_pages | {
            name: page.save_state() for name, page in self.pages.items()
        }
        return Workspace(sources, self.session.text, self.page_name, states)

    def restore(self, workspace: Workspace) -> None:
        self.restored = workspace
        self.session.set_text(workspace.text)
        for name, slot in self.session.slots.items():
            saved = workspace.sources.get(name, SavedSource())
            if saved.source or slot.source:
                self.session.open(name, saved.source, saved.loader)
        self._states_of_unopened_pages = {
            name: state for name, state in workspace.pages.items() if name not in self.pages
        }
        for title in self.pages:
            self._restore_page(title, workspace.pages.get(title, {}))
        self.show_page(workspace.page)

    def _restore_page(self, name: str, state: dict[str, Any]) -> None:
        try:
            self.pages[name].restore_state(state)
        except (AttributeError, LookupError, TypeError, ValueError):
            self.notify(
                f"The workspace's choices for {name.title()} are damaged; some were not restored.", "bad"
            )

    def open_workspace(self, path: Path) -> None:
        from tokenloupe.gui.recovery import earlier_directory

        self.workspace_path = None if path.parent == earlier_directory() else path
        self._loading.start(load_workspace, path)

    def _open_instead(self, workspace: Workspace) -> None:
        before = self.capture()
        if before.work() != workspace.work():
            back = "Go back to it", partial(self._go_back, before)
            if self._keep(before):
                self.notify(f"What was open before is kept under {_EARLIER}.", "info", back)
            else:
                self.notify("What was open before could not be kept on disk.", "bad", back)
        self.restore(workspace)

    def _go_back(self, work: Workspace) -> None:
        self.workspace_path = None
        self._open_instead(work)

    def _keep(self, work: Workspace) -> bool:
        """At once, not as a job: the autosave is about to be overwritten."""
        from tokenloupe.gui.recovery import keep_as_earlier

        try:
            keep_as_earlier(work)
        except InputError:
            return False
        return True

    def tell_of_earlier_work(self) -> None:
        self.notify(f"Your last work is not what is open here. It is kept under {_EARLIER}.")

    def inputs(self) -> list[str]:
        """What no save dialog may replace."""
        return self.capture().inputs()

    def _workspace_failed(self, problem: Problem) -> None:
        self.workspace_path = None  # or Save would overwrite what could not be read
        self.notify(str(problem), "bad")

    def ask_open_workspace(self) -> None:
        if path := files.ask_open_file(self, "Open a workspace", _WORKSPACES):
            self.open_workspace(path)

    def ask_save_workspace(self, path: Path | None = None) -> None:
        if path := path or files.ask_output(self, "Save the workspace", f"workspace{SUFFIX}", _WORKSPACES):
            self.workspace_path = path
            self._saving.start(save_workspace, self.capture(), path)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(files.dropped_path(event.mimeData()) is not None)

    def dropEvent(self, event: QDropEvent) -> None:
        if (path := files.dropped_path(event.mimeData())) is None:
            return
        event.accept()
        if path.suffix == SUFFIX:
            self.open_workspace(path)
        elif not self.pages[self.page_name].accept_drop(path):
            self.session.open_dropped(str(path))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.presenting:
            self.present(False)
        else:
            super().keyPressEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        for job in self.findChildren(Job):
            if job is not self._saving:
                job.cancel()
        super().closeEvent(event)
