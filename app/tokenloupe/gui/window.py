"""The main window: pages on the left, sources on top, the selected token on the right."""

from importlib import import_module

from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QMainWindow, QPushButton, QStackedWidget, QWidget

from tokenloupe.gui.jobs import Job, dispatcher
from tokenloupe.gui.pages import PAGE_NAMES
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.panel.token_panel import TokenPanel
from tokenloupe.gui.session import Session
from tokenloupe.gui.source_card import SourceBar
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.text import Label, button, column, row


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        theme().choose(theme().name)
        self.setWindowTitle("tokenloupe")
        self.session = Session(self)
        self.pages: dict[str, Page] = {}
        self.stack = QStackedWidget()
        self.sources = SourceBar(self.session)
        self.panel = TokenPanel(self.session)
        self.panel.hide()
        self.session.selection_changed.connect(lambda: self.session.selection and self.panel.show())
        self.page_buttons: dict[str, QPushButton] = {}
        sidebar = QFrame()
        sidebar.setProperty("role", "sidebar")
        links, group = column(Label("tokenloupe", "brand")), QButtonGroup(self)
        links.setContentsMargins(8, 18, 8, 8)
        for name in PAGE_NAMES:
            self.page_buttons[name] = link = button(
                name.title(), lambda name=name: self.show_page(name), "page"
            )
            link.setCheckable(True)
            group.addButton(link)
            links.addWidget(link)
        links.addStretch()
        sidebar.setLayout(links)
        sidebar.setFixedWidth(128)
        content = column(self.sources, (row((self.stack, 1), self.panel), 1))
        content.setContentsMargins(12, 10, 12, 10)
        self.setCentralWidget(QWidget())
        self.centralWidget().setLayout(row(sidebar, (content, 1), spacing=0))
        self.session.page_requested.connect(self.show_page)
        self.session.expansion_requested.connect(self._open_wizard)
        dispatcher().unhandled.connect(print)
        self.resize(1440, 900)

    def page(self, name: str) -> Page:
        if name not in self.pages:
            module = import_module(f"tokenloupe.gui.pages.{name}")
            self.pages[name] = getattr(module, f"{name.title()}Page")(self.session)
            self.stack.addWidget(self.pages[name])
        return self.pages[name]

    def show_page(self, name: str) -> Page:
        self.stack.setCurrentWidget(self.page(name))
        self.page_buttons[name].setChecked(True)
        return self.pages[name]

    def _open_wizard(self, terms: list[str]) -> None:
        self.show_page("expand").open_wizard(terms)  # type: ignore[attr-defined]

    def closeEvent(self, event: QCloseEvent) -> None:
        for job in self.findChildren(Job):
            job.cancel()
        super().closeEvent(event)
