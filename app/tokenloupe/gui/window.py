"""The main window: pages on the left, sources on top, the selected token on the right."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QMainWindow, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.errors import InputError
from tokenloupe.gui.jobs import Job, dispatcher
from tokenloupe.gui.menus import Commands, build_menus
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.gui.panel.token_panel import TokenPanel
from tokenloupe.gui.session import Session
from tokenloupe.gui.sidebar import Sidebar
from tokenloupe.gui.source_card import SourceBar
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Action, VerdictBar
from tokenloupe.gui.widgets.text import column, row
from tokenloupe.gui.workspace import SUFFIX, Workspace, load_workspace, save_workspace
from tokenloupe.workers.messages import Problem
from tokenloupe_resources import ROOT

if TYPE_CHECKING:
    from tokenloupe.gui.dialogs import ErrorDialog
    from tokenloupe.gui.guide.banner import GuideBanner
    from tokenloupe.gui.slides.stage import Stage
    from tokenloupe.report.slides.slide import Slide

_WORKSPACES = f"tokenloupe workspace (*{SUFFIX})"
_EARLIER = "File ▸ Earlier work"
_NOTICE_MS = 12_000


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        theme().choose(theme().name)
        self._restyle()
        theme().changed.connect(self._restyle)
        self.setWindowTitle("tokenloupe")
        self.setWindowIcon(QIcon(str(ROOT / "icons" / "tokenloupe.svg")))
        self.setAcceptDrops(True)
        self.session = Session(self)
        self.stage: Stage | None = None
        self._tour: GuideBanner | None = None  # if the slides are a guided example's
        self.workspace_path: Path | None = None
        self.guide: GuideBanner | None = None
        self.error_dialog: ErrorDialog | None = None
        self._build()
        self.page = self.stack.page
        self.show_page = self.stack.show_page
        self._build_menus()
        self._loading = Job(self)
        self._saving = Job(self)
        self._loading.finished.connect(self._open_instead)
        self._loading.failed.connect(self._workspace_failed)
        self._saving.finished.connect(lambda: self.notify(f"Saved {self.workspace_path}"))
        self.sidebar.page_chosen.connect(self.show_page)
        self.sidebar.tour_chosen.connect(self.start_tour)
        self.sidebar.present_button.clicked.connect(lambda: self.present(True))
        self.panel.close_requested.connect(self.panel.hide)
        self.session.selection_changed.connect(self._show_panel)
        self._has_model = False
        self.session.model.changed.connect(self._model_changed)
        self.stack.page_changed.connect(self._page_changed)
        self.stack.shown_sources_changed.connect(self._show_sources)
        self.session.drop_opened.connect(self._show_card)
        self.stack.damage_found.connect(lambda sentence: self.notify(sentence, "bad"))
        self.session.notified.connect(self.notify)
        dispatcher().unhandled.connect(self.show_problem)
        self.resize(1440, 900)

    def _restyle(self) -> None:
        self.setStyleSheet(theme().sheet)

    def _build(self) -> None:
        self.sidebar = Sidebar()
        self.sources = SourceBar(self.session)
        self.stack = PageStack(self.session)
        self.panel = TokenPanel(self.session)
        self.notice = VerdictBar()
        self.notice.label.setProperty("role", "")
        self.panel.hide()
        self.notice.hide()
        self._notice_timer = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._notice_timer.timeout.connect(self.notice.hide)
        self._content = column(self.sources, (row((self.stack, 1), self.panel), 1), self.notice)
        self._content.setContentsMargins(12, 10, 12, 10)
        canvas = QWidget()
        self.setCentralWidget(canvas)
        canvas.setLayout(row(self.sidebar, (self._content, 1), spacing=0))

    def _build_menus(self) -> None:
        commands = Commands(
            ask_open_workspace=self.ask_open_workspace,
            open_workspace=self.open_workspace,
            save_workspace=lambda: self.ask_save_workspace(self.workspace_path),
            save_workspace_as=self.ask_save_workspace,
            look_up=self.focus_look_up,
            toggle_presentation=lambda: self.present(not self.presenting),
            start_tour=self.start_tour,
        )
        build_menus(self, self.stack, self.sources, commands)

    def _page_changed(self, name: str) -> None:
        self._reset_panel()
        self.sidebar.page_buttons[name].setChecked(True)
        self._show_sources()
        if self.stage and self.presenting and not self._tour:
            QTimer.singleShot(0, self.stage, self.stage.restart)  # once the page is shown

    def _show_sources(self) -> None:
        if self.stack.page_name:
            page = self.page(self.stack.page_name)
            self.sources.show_cards(page.shown_sources, page.own_card)

    def _show_card(self, name: str) -> None:
        """A drop must not vanish into a card that the page does not show."""
        if name not in self.page(self.stack.page_name).shown_sources:
            self.show_page("compare")

    def _show_panel(self) -> None:
        """Without a model it would only repeat the IDs on Compare's chips, so it waits to be asked."""
        selection = self.session.selection
        if selection is not None and (
            self.session.setup.model or selection.query or self.stack.page_name != "compare"
        ):
            self.panel.show()

    def _reset_panel(self) -> None:
        self.panel.setVisible(self.stack.page_name == "compare" and bool(self.session.model.source))

    def _model_changed(self) -> None:
        if self._has_model != bool(self.session.model.source):
            self._has_model = not self._has_model
            self._reset_panel()

    def focus_look_up(self) -> None:
        self.panel.show()
        self.panel.search.setFocus()
        self.panel.search.selectAll()

    def start_tour(self, title: str) -> None:
        from tokenloupe.gui.guide.banner import GuideBanner

        if self.guide is None:
            self.guide = GuideBanner(self.stack)
            self.guide.slides_requested.connect(lambda: self.present(True))
            self._content.insertWidget(0, self.guide)
        if self.guide.interrupted_work is None:
            self._keep(self.stack.capture())  # the guide holds it only until it is closed
        self.guide.begin(title)

    @property
    def presenting(self) -> bool:
        return self.stage is not None and not self.stage.isHidden()

    def present(self, presenting: bool) -> None:
        from tokenloupe.gui.slides.stage import Stage

        if presenting == self.presenting:
            return
        self.stage = self.stage or Stage(self, self.session, self._slides, lambda: self.present(False))
        if presenting:
            self._tour = self.guide if self.guide and self.guide.is_on_example else None
            self.stage.open(self._tour.first_slide if self._tour else "")
        else:
            self.stage.shut()
            if self._tour:
                self._tour.return_from(self.stage.slide)
        full_screen, state = Qt.WindowState.WindowFullScreen, self.windowState()
        self.setWindowState(state | full_screen if presenting else state & ~full_screen)

    def _slides(self, quote_data: bool) -> list["Slide"]:
        return (self._tour or self.page(self.stack.page_name)).slides(quote_data)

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

    def open_workspace(self, path: Path) -> None:
        from tokenloupe.gui.recovery import earlier_directory

        self.workspace_path = None if path.parent == earlier_directory() else path
        self._loading.start(load_workspace, path)

    def _open_instead(self, workspace: Workspace) -> None:
        before = self.stack.capture()
        if before.work() != workspace.work():
            back = "Go back to it", partial(self._go_back, before)
            if self._keep(before):
                self.notify(f"What was open before is kept under {_EARLIER}.", "info", back)
            else:
                self.notify("What was open before could not be kept on disk.", "bad", back)
        self.stack.restore(workspace)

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
        return self.stack.capture().inputs()

    def _workspace_failed(self, problem: Problem) -> None:
        self.workspace_path = None  # or Save would overwrite what could not be read
        self.notify(str(problem), "bad")

    def ask_open_workspace(self) -> None:
        if path := files.ask_open_file(self, "Open a workspace", _WORKSPACES):
            self.open_workspace(path)

    def ask_save_workspace(self, path: Path | None = None) -> None:
        if path := path or files.ask_output(self, "Save the workspace", f"workspace{SUFFIX}", _WORKSPACES):
            self.workspace_path = path
            self._saving.start(save_workspace, self.stack.capture(), path)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(files.dropped_path(event.mimeData()) is not None)

    def dropEvent(self, event: QDropEvent) -> None:
        if (path := files.dropped_path(event.mimeData())) is None:
            return
        event.accept()
        if path.suffix == SUFFIX:
            self.open_workspace(path)
        elif not self.page(self.stack.page_name).accept_drop(path):
            self.session.open_dropped(str(path))

    def closeEvent(self, event: QCloseEvent) -> None:
        for job in self.findChildren(Job):
            if job is not self._saving:
                job.cancel()
        super().closeEvent(event)
