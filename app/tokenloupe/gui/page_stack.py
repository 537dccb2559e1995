"""The pages, each built on its first visit, and their part of a workspace."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, overload

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QStackedWidget, QWidget

from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.workspace import SavedSource, Workspace

if TYPE_CHECKING:
    from tokenloupe.behaviour.inputs import Input
    from tokenloupe.formats.data import DataSource
    from tokenloupe.gui.pages.behaviour import BehaviourPage
    from tokenloupe.gui.pages.compare import ComparePage
    from tokenloupe.gui.pages.corpus import CorpusPage
    from tokenloupe.gui.pages.doctor import DoctorPage
    from tokenloupe.gui.pages.embeddings import EmbeddingsPage
    from tokenloupe.gui.pages.expand import ExpandPage


class PageStack(QStackedWidget):
    page_changed = Signal(str)
    shown_sources_changed = Signal()
    damage_found = Signal(str)  # a sentence on saved choices that could not be restored

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.page_name = ""
        self._pages: dict[str, Page] = {}
        self._frames: dict[str, Frame] = {}
        self._unopened_states: dict[str, dict[str, Any]] = {}
        self.addWidget(QWidget())  # or a page would be shown just for being the first one built
        session.page_requested.connect(self.show_page)
        session.expansion_requested.connect(self._open_wizard)
        session.transplant_requested.connect(self._open_transplant)
        session.behaviour_requested.connect(self._open_behaviour)
        session.diagnosis_requested.connect(self._open_doctor)

    @overload
    def page(self, name: Literal["compare"]) -> "ComparePage": ...
    @overload
    def page(self, name: Literal["doctor"]) -> "DoctorPage": ...
    @overload
    def page(self, name: Literal["behaviour"]) -> "BehaviourPage": ...
    @overload
    def page(self, name: Literal["embeddings"]) -> "EmbeddingsPage": ...
    @overload
    def page(self, name: Literal["corpus"]) -> "CorpusPage": ...
    @overload
    def page(self, name: Literal["expand"]) -> "ExpandPage": ...
    @overload
    def page(self, name: str) -> Page: ...
    def page(self, name: str) -> Page:
        """The page, which is imported and built if this is the first time that it is needed."""
        if name not in self._pages:
            with QGuiApplication.setOverrideCursor(Qt.CursorShape.WaitCursor):  # type: ignore[attr-defined]
                module = import_module(f"tokenloupe.gui.pages.{name}")
                self._pages[name] = getattr(module, f"{name.title()}Page")(self.session)
            self._pages[name].shown_sources_changed.connect(self.shown_sources_changed)
            self._frames[name] = Frame(self._pages[name])
            if name in self._unopened_states:
                self._restore_page(name, self._unopened_states.pop(name))
            self.addWidget(self._frames[name])
        return self._pages[name]

    def show_page(self, name: str) -> Page:
        page = self.page(name)
        if name != self.page_name:
            self.page_name = name
            self.setFocus()  # or it would pass to whichever button comes next
            self.page_changed.emit(name)
            self.setCurrentWidget(self._frames[name])
        return page

    def capture(self) -> Workspace:
        sources: dict[str, SavedSource] = {
            name: SavedSource(slot.source, slot.loader, slot.summary.revision if slot.summary else None)
            for name, slot in self.session.slots.items()
        }
        states = self._unopened_states | {name: page.save_state() for name, page in self._pages.items()}
        return Workspace(sources, self.session.text, self.page_name, states)

    def restore(self, workspace: Workspace) -> None:
        self.session.set_text(workspace.text)
        self.session.open_all(
            {name: saved.source for name, saved in workspace.sources.items()},
            {name: saved.loader for name, saved in workspace.sources.items()},
        )
        self._unopened_states = {
            name: state for name, state in workspace.pages.items() if name not in self._pages
        }
        for opened in self._pages:
            self._restore_page(opened, workspace.pages.get(opened, {}))
        self.show_page(workspace.page)

    def _restore_page(self, name: str, state: dict[str, Any]) -> None:
        try:
            self._pages[name].restore_state(state)
        except (AttributeError, LookupError, TypeError, ValueError):
            self.damage_found.emit(
                f"The workspace's choices for {name.title()} are damaged; some were not restored."
            )

    def _open_behaviour(self, given: "Input | None", against: str | None, tab: str) -> None:
        self.page("behaviour").open(given, against, tab)
        self.show_page("behaviour")

    def _open_doctor(self, base: str | None, data: "DataSource | None", run: bool) -> None:
        inputs = self.page("doctor").inputs
        if base and not inputs.base.source:
            inputs.base.set_source(base)
        if data:
            inputs.data.set_source(data)
        if run:
            self.page("doctor").run_box.setChecked(True)
        self.show_page("doctor")

    def _open_transplant(self, tokenizer: str) -> None:
        self.page("expand").open_transplant(tokenizer)
        self.show_page("expand")

    def _open_wizard(self, terms: list[str]) -> None:
        self.page("expand").open_wizard(terms)
        self.show_page("expand")
