"""The vocabulary browser over A and B, beside the plot of their IDs."""

from typing import Any

import numpy as np

from tokenloupe.core.wording import count
from tokenloupe.gui.jobs import Lane
from tokenloupe.gui.pages.embeddings.id_plot import IdPlot
from tokenloupe.gui.pages.embeddings.options import Options
from tokenloupe.gui.pages.embeddings.search_box import SearchBox
from tokenloupe.gui.pages.embeddings.tab import Tab
from tokenloupe.gui.pages.embeddings.vocabulary_table import UNREACHABLE_TIP, BrowserTable
from tokenloupe.gui.session import Selection, Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import ElidedLabel, row
from tokenloupe.sources import TokenizerSource
from tokenloupe.vocabulary.overlap import ABSENT
from tokenloupe.vocabulary.table import FILTERS, build_table, find_unreachable
from tokenloupe.vocabulary.traits import SCRIPTS

_FILTER_NAMES = {
    "all": "All",
    "shared": "Shared",
    "same-id": "Same ID",
    "moved": "Moved",
    "only-a": "Only A",
    "only-b": "Only B",
    "added": "Added",
    "special": "Special",
    "unreachable": "Unreachable",
}
_NEED_BOTH = ("shared", "same-id", "moved", "only-a", "only-b")


class VocabularyTab(Tab):
    shown_sources = ("a", "b")
    title = "Vocabulary"
    purpose = "Every token of A and B, matched by the bytes that it stands for, with its ID on each side."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.result = self.follow(build_table, self._sources)
        self.reach = self.follow(find_unreachable, self._sources, Lane.SOLO, on_request=True)
        self.show_progress_of(self.result, "Matching the vocabularies")
        self.search = SearchBox()
        self.table = BrowserTable()
        self.ids = IdPlot()
        filter_tip = f"Shared: in both. Moved: shared, at another ID. Unreachable: {UNREACHABLE_TIP}"
        self.filter = Options("Show", _FILTER_NAMES, filter_tip)
        scripts = {"all": "Any script"} | {name: name for name in SCRIPTS}
        self.script = Options("Script", scripts, "Only tokens whose letters are in this writing system.")
        self.tally = ElidedLabel(role="muted")
        self.reach_status = self.reach.status("Looking for unreachable tokens")
        browser = Card()
        browser.body.addLayout(row((self.search, 1), self.filter, self.script, spacing=4))
        browser.body.addWidget(self.table, 1)
        browser.body.addLayout(row((self.tally, 1), (self.reach_status, 3)))
        self.content.setLayout(row((browser, 3), (self.ids, 2)))
        self.result.changed.connect(self._show_table)
        self.reach.changed.connect(self._show_unreachable)
        self.search.changed.connect(self._show_entries)
        self.filter.changed.connect(self._filter_changed)
        self.script.changed.connect(self._show_entries)
        self.table.item_chosen.connect(self._select)
        self.ids.plot.point_chosen.connect(self._select_in_table)

    @property
    def _sides(self) -> str:
        return "".join(self.session.setup.tokenizers)

    def _sources(self) -> tuple[TokenizerSource | None, TokenizerSource | None] | None:
        setup = self.session.setup
        return (setup.a, setup.b) if setup.a or setup.b else None

    def show_verdict(self) -> None:
        if not self.is_ready(self.result, self.session.a, self.session.b) or self.result.value is None:
            return
        overlap = self.result.value.overlap
        if len(self._sides) == 2:
            self.verdict.say(overlap.summary, "warning" if overlap.moved else "")
        else:
            (side,) = self.session.setup.names.values()
            other = "B" if self._sides == "a" else "A"
            tokens = count(overlap.size_a or overlap.size_b, "token")
            self.verdict.say(f"{side} has {tokens}. Open a tokenizer as {other} to see what they share.")

    def _show_table(self) -> None:
        table, both = self.result.value, len(self._sides) == 2
        self.table.unreachable = None
        self.table.describe(table, self._sides)
        self.ids.setVisible(both)
        self.ids.show_table(table if both else None)
        if table is None:
            self.search.search_in(None)
        else:
            self.search.search_in(table.texts, table.a_ids, table.b_ids)
            for key in _NEED_BOTH:
                self.filter.offer(key, both)
            counts = np.bincount(table.scripts, minlength=len(SCRIPTS))
            for name, tokens in zip(SCRIPTS, counts, strict=True):
                self.script.offer(name, bool(tokens))
            if self.session.background_extras or self.filter.key == "unreachable":
                self.reach.request()
            self._show_unreachable()
        self.show_verdict()

    def _show_unreachable(self) -> None:
        table, masks = self.result.value, self.reach.value
        self.table.unreachable = table.sides(*masks) if table is not None and masks else None
        self.table.viewport().update()
        if self.filter.key == "unreachable":
            self._show_entries()

    def _filter_changed(self) -> None:
        if self.filter.key == "unreachable" and self.reach.value is None and not self.reach.job.running:
            self.reach.restart()
        self._show_entries()

    def _show_entries(self) -> None:
        if (table := self.result.value) is None:
            return
        unreachable, waiting = self.table.unreachable, ""
        if self.filter.key != "unreachable":
            wanted = FILTERS[self.filter.key](table)
        elif unreachable is not None:
            wanted = unreachable > 0
        else:
            wanted, waiting = np.zeros(len(table), dtype=bool), self.reach.stopped or "Probing every token…"
        if self.script.key != "all":
            wanted &= table.scripts == SCRIPTS.index(self.script.key)
        found = self.search.found
        entries = np.flatnonzero(wanted) if found is None else found[wanted[found]]
        self.table.show_entries(entries)
        narrowed = len(entries) < len(table)
        if len(self._sides) == 2:
            self.ids.emphasise(entries if narrowed else None)
        tally = (
            f"{len(entries):,} of {count(len(table), 'token')}" if narrowed else count(len(table), "token")
        )
        nothing = "No token matches. Widen the search or the filters."
        self.tally.show_text(self.search.problem or waiting or (tally if len(entries) else nothing))

    def _select(self, entry: int) -> None:
        if (table := self.result.value) is not None:
            a, b = (None if ids[entry] == ABSENT else int(ids[entry]) for ids in (table.a_ids, table.b_ids))
            self.session.select(Selection(a, b, "b" if a is None else "a"))
            if len(self._sides) == 2:
                self.ids.mark(int(entry))

    def _select_in_table(self, entry: int) -> None:
        for place in np.flatnonzero(np.asarray(self.table.items) == entry).tolist():
            self.table.selectRow(place)
        self._select(entry)

    def save_state(self) -> dict[str, Any]:
        return {"filter": self.filter.key, "script": self.script.key} | self.search.save_state()

    def restore_state(self, state: dict[str, Any]) -> None:
        self.filter.choose(state.get("filter"))
        self.script.choose(state.get("script"))
        self.search.restore_state(state)
