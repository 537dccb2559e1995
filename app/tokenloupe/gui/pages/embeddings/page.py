"""The page is four tabs, each of which starts its work when it is first shown."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QTabWidget

from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.embeddings.families_tab import FamiliesTab
from tokenloupe.gui.pages.embeddings.map_tab import MapTab
from tokenloupe.gui.pages.embeddings.tab import Tab
from tokenloupe.gui.pages.embeddings.untrained_tab import UntrainedTab
from tokenloupe.gui.pages.embeddings.vocabulary_tab import VocabularyTab
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.text import column, tip
from tokenloupe.report.slides.slide import Slide, missing, working
from tokenloupe.report.slides.vocabulary import families_slide, overlap_slide


class EmbeddingsPage(Page):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.map = MapTab(session)
        self.vocabulary = VocabularyTab(session)
        self.families = FamiliesTab(session)
        self.untrained = UntrainedTab(session)
        self._tabs: dict[str, Tab] = {
            "map": self.map,
            "vocabulary": self.vocabulary,
            "families": self.families,
            "untrained": self.untrained,
        }
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("Views")
        self.tabs.tabBar().setDrawBase(False)
        self.setLayout(column(self.tabs))
        for tab in self._tabs.values():
            self.tabs.setTabToolTip(self.tabs.addTab(tab, tab.title), tip(tab.purpose))
            tab.shown_sources_changed.connect(self._tab_changed)
        self.families.special_tokens_requested.connect(self._list_special_tokens)
        self.tabs.currentChanged.connect(self._tab_changed)
        self._tab_changed()
        if not session.model.source and (session.a.source or session.b.source):
            self.show_tab("vocabulary")

    def show_tab(self, name: str) -> Tab:
        self.tabs.setCurrentWidget(self._tabs[name])
        return self._tabs[name]

    def _tab_changed(self) -> None:
        self.show_sources(list(self._tabs.values())[self.tabs.currentIndex()].shown_sources)

    def _list_special_tokens(self) -> None:
        self.vocabulary.restore_state({"filter": "special", "script": "all"})
        self.show_tab("vocabulary")

    def slides(self, quote_data: bool) -> list[Slide]:
        setup = self.session.setup
        cards, table = self.families.result, self.vocabulary.result
        cards.request()
        table.request()
        if (
            cards.job.running
            or table.job.running
            or "loading" in (self.session.a.status, self.session.b.status)
        ):
            return [working("families", "Reading the vocabularies…")]
        if cards.value is None:
            return [missing("families", cards.stopped or "No tokenizer is open. Press Esc, and choose two.")]
        shared = [overlap_slide(table.value.overlap, setup)] if table.value and setup.a and setup.b else []
        return [families_slide(cards.value, setup), *shared]

    def save_state(self) -> dict[str, Any]:
        current = list(self._tabs)[self.tabs.currentIndex()]
        return {"tab": current} | {name: tab.save_state() for name, tab in self._tabs.items()}

    def restore_state(self, state: dict[str, Any]) -> None:
        for name, tab in self._tabs.items():
            if isinstance(state.get(name), dict):
                tab.restore_state(state[name])
            if state.get("tab") == name:
                self.show_tab(name)

    def accept_drop(self, path: Path) -> bool:
        return list(self._tabs.values())[self.tabs.currentIndex()].accept_drop(path)
