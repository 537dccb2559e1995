"""Step 4: where each new token lands among the old ones."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QStackedWidget, QTabWidget

from tokenloupe.core.display import isolate, show_text
from tokenloupe.core.wording import count
from tokenloupe.expansion.preview import Comparison, Flag, Neighbour, compare_methods, flag_terms
from tokenloupe.expansion.probe import Probe, probe_term
from tokenloupe.expansion.review import TermReview
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.chips import Chip, Chips
from tokenloupe.gui.pages.expand.neighbour_grid import ORIGINAL, NeighbourGrid
from tokenloupe.gui.pages.expand.start_editor import StartEditor
from tokenloupe.gui.pages.expand.state import WizardState
from tokenloupe.gui.pages.expand.steps.base import Step
from tokenloupe.gui.pages.expand.tick_table import refill
from tokenloupe.gui.pages.expand.token_map import NormPlot, TokenMap
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import scaled
from tokenloupe.gui.turns import PAUSE, REPAINT, Steps, Turns
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone, tip

_FLAG_NAMES = {"outlier": "outlier", "near-duplicate": "twin", "untrained-neighbours": "adrift"}
_WEAK = (
    "Weak starts: an outlier's norm is far from the old rows', a twin can hardly be told from another "
    "token, and “adrift” lands among rows that were never trained."
)
_NETWORK = (
    "Neighbours in the network's hidden state after two layers. “Shared” counts those that today's "
    "pieces have too. “Drift” is how far the next prediction is from the original's (KL, in nats)."
)


class PreviewStep(Step):
    title = "Preview"
    summary = "See each new token among its pieces and neighbours, and catch weak starts."

    def __init__(self, state: WizardState, session: Session) -> None:
        super().__init__(state, session)
        self.term_flags: dict[str, tuple[Flag, ...]] = {}
        self.comparison: Comparison | None = None
        self._probe: Probe | None = None
        self._scanned: object = None
        self._term, self._drawing = "", Turns(self)
        self.scanning, self.comparing, self.probing = Job(self, Lane.LONG), Job(self), Job(self, Lane.LONG)
        self.scanning.partial.connect(self._add_flags)
        self.scanning.finished.connect(self._add_flags)
        self.scanning.running_changed.connect(self._summarise)
        self.comparing.finished.connect(self._show_comparison)
        self.probing.finished.connect(self._show_probe)

    def assemble(self) -> Steps:
        self.map = TokenMap()
        yield PAUSE
        self.norms = NormPlot()
        yield PAUSE
        detail = column(self._token_card(), (row((self._map_card(), 1), (self._neighbours_card(), 1)), 1))
        self.lay_out((row(self._list_card(), (detail, 1)), 1))
        yield PAUSE

    def _list_card(self) -> Card:
        def start(item: TermReview) -> str:
            flags = self.term_flags.get(item.term.text)
            return "…" if flags is None else f"! {_FLAG_NAMES[flags[0].code]}" if flags else "✓"

        columns = (
            Column("New token", lambda item: item.label, tooltip="Choose one to see it", mono=True),
            Column(
                "Start",
                start,
                width=82,
                tooltip=_WEAK,
                colour=lambda item: "warning" if start(item)[0] == "!" else "muted",
            ),
        )
        card, self.table = Card(), DataTable("New tokens", columns)
        card.setFixedWidth(scaled(250))
        card.body.addWidget(self.table)
        self.table.item_chosen.connect(self._choose)
        return card

    def _token_card(self) -> Card:
        card, self.name, self.editor = Card(), ElidedLabel(role="token"), StartEditor(self.state)
        self.pieces, self.flags = Chips(self.session, "Its own pieces"), Label(wrap=True)
        set_tone(self.flags, "warning")
        own = Label(
            "Own pieces", "muted", tooltip="With their cosines. They are always near, so they are set apart."
        )
        status = JobStatus(self.comparing, "Finding neighbours")
        card.body.addLayout(
            column(
                row(self.name, (self.editor, 1), spacing=16),
                row(own, (self.pieces, 1), status),
                self.flags,
                spacing=4,
            )
        )
        self.editor.changed.connect(self._method_changed)
        return card

    def _map_card(self) -> Card:
        card = Card("Map", "★ new   ■ own pieces   ● neighbours")
        self.norm = ElidedLabel(role="muted")
        self.map.setToolTip(tip("Similar rows lie near each other, roughly. Scroll to zoom; click a point."))
        self.norms.setFixedHeight(scaled(52))
        card.body.addLayout(column((self.map, 1), self.norm, self.norms, spacing=0), 1)
        self.map.row_chosen.connect(self.session.select_row)
        return card

    def _neighbours_card(self) -> Card:
        card, self.tabs, self._network = Card(), QTabWidget(), QStackedWidget()
        self.grid, self.network_grid = NeighbourGrid("Nearest rows"), NeighbourGrid("Nearest hidden states")
        self.invitation = EmptyState(
            "Hidden states say more than rows do, but the model has to run.", ("Ask the network", self._ask)
        )
        self._network.addWidget(self.invitation)
        self._network.addWidget(self.network_grid)
        self.tabs.addTab(self.grid, "Nearest rows")
        self.tabs.addTab(self._network, "In the network")
        self.tabs.setTabToolTip(1, tip(_NETWORK))
        self.untrained = QCheckBox("Show untrained rows")
        self.untrained.setToolTip(
            tip("Rows that were never trained lie near the middle of all rows, as averages do.")
        )
        self.untrained.toggled.connect(self._show_method)
        self.tabs.currentChanged.connect(lambda tab: self.untrained.setVisible(tab == 0))
        card.body.addLayout(
            column((self.tabs, 1), self.untrained, JobStatus(self.probing, "Asking the network"), spacing=4),
            1,
        )
        for grid in (self.grid, self.network_grid):
            grid.row_chosen.connect(self.session.select_row)
        return card

    def enter(self) -> None:
        terms = (
            [term for term in self.state.review.terms if term.status == "added"] if self.state.review else []
        )
        if current := refill(self.table, terms, lambda item: item.term.text):
            self._choose(current)
        if self._scanned != (self.state.recipe(), id(self.state.rows)):
            self.term_flags = {}
            self._scan()

    def leave(self) -> None:
        if self.scanning.running:
            self._scanned = None
        for job in (self.scanning, self.comparing, self.probing):
            job.cancel()

    def reset(self) -> None:
        self.leave()
        self._scanned = None

    def _scan(self) -> None:
        self._scanned = self.state.recipe(), id(self.state.rows)
        self.scanning.start(flag_terms, self.state.recipe(), self.state.rows)

    def _add_flags(self, found: dict[str, tuple[Flag, ...]]) -> None:
        self.term_flags |= found
        self.table.viewport().update()
        self._summarise()
        self._show_flags()

    def _summarise(self) -> None:
        total, done = len(self.table.items), len(self.term_flags)
        weak = sum(map(bool, self.term_flags.values()))
        if self.scanning.running:
            self.verdict.say(
                f"Checking the starts: {done:,} of {total:,}…", "", ("Cancel", self.scanning.cancel)
            )
        elif done < total:
            self.verdict.say(f"{done:,} of {count(total, 'start')} checked.", "", ("Check all", self._scan))
        elif weak:
            share = f"{weak:,} of {count(total, 'new token')} {'starts' if weak == 1 else 'start'} weakly."
            sentence = f"{share} Another method, or training, can help."
            self.verdict.say(sentence, "warning", ("Show those first", self._sort_weak_first))
        else:
            self.verdict.say("No new token is an outlier, a near-duplicate or among untrained rows.", "good")

    def _sort_weak_first(self) -> None:
        self.table.sortByColumn(1, Qt.SortOrder.AscendingOrder)
        self.table.selectRow(0)
        self._choose(self.table.items[0])

    def _choose(self, item: TermReview) -> None:
        self._term, self.comparison = item.term.text, None
        self.editor.edit([self._term])
        self._compare()

    def _compare(self) -> None:
        self.probing.cancel()
        self._show_probe(None)
        self.comparing.start(compare_methods, self.state.recipe(), self._term, self.state.rows)

    def _method_changed(self) -> None:
        start = self.state.starts.get(self._term, self.state.start)
        known = (
            self.comparison and start.method in self.comparison.methods and not self.comparison.has_own_tokens
        )
        if self.comparison and known and not start.tokens and self.state.rows is None:
            self._show_comparison(replace(self.comparison, chosen=start.method))
        else:
            self._compare()
        self.term_flags.pop(self._term, None)
        self._scan()

    def _show_comparison(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self._show_method()
        self._show_probe(self._probe)

    def _show_method(self) -> None:
        if not (comparison := self.comparison):
            return
        preview = comparison.methods[comparison.chosen]
        self.name.show_text(isolate(preview.label))
        self.pieces.show_chips(
            Chip(piece.label, piece.id, "a", f"{piece.cosine:.2f}") for piece in preview.pieces
        )
        self._drawing.start(self._draw_plots(comparison))
        self.norm.show_text(
            f"Norm {preview.norm:.2f}: longer than {preview.norm_percentile:.0%} of the old rows"
        )
        every = {method: each.neighbours for method, each in comparison.methods.items()}
        self.grid.show_neighbours(
            every if self.untrained.isChecked() else comparison.trained, comparison.chosen
        )
        self._show_flags()

    def _draw_plots(self, comparison: Comparison) -> Steps:
        yield REPAINT
        self.map.show_comparison(comparison, comparison.chosen)
        yield REPAINT
        self.norms.show_comparison(comparison, comparison.chosen)

    def _show_flags(self) -> None:
        """The scan of all terms also knows of twins among the new tokens."""
        own = self.comparison.methods[self.comparison.chosen].flags if self.comparison else ()
        flags = self.term_flags.get(self._term, own)
        self.flags.setText(show_text(" ".join(f"! {flag.message}" for flag in flags)))
        self.flags.setVisible(bool(self.flags.text()))

    def _ask(self) -> None:
        self.probing.start(probe_term, self.state.recipe(), self._term, self.state.rows)

    def _show_probe(self, probe: Probe | None) -> None:
        self._probe = probe
        self._network.setCurrentIndex(probe is not None)
        if probe and self.comparison:
            cells: dict[str, list[Neighbour | str]] = {}
            for method, reaction in probe.methods.items():
                drift = [] if reaction.drift is None else [f"drift {reaction.drift:.2f}"]
                cells[method] = [*drift, f"{reaction.shared} shared", *reaction.neighbours]
            cells[ORIGINAL] = [*[""] * (len(drift) + 1), *probe.original]
            self.network_grid.show_neighbours(cells, self.comparison.chosen)
