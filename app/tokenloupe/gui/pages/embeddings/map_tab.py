"""The map of the whole matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PySide6.QtCore import Qt

from tokenloupe.core.checkpoint import MatrixName
from tokenloupe.core.display import isolate
from tokenloupe.core.wording import percent
from tokenloupe.gui.jobs import Lane
from tokenloupe.gui.pages.embeddings import colouring
from tokenloupe.gui.pages.embeddings.map_marks import hit_links, hit_marks, selected_rows
from tokenloupe.gui.pages.embeddings.map_rows import RowList
from tokenloupe.gui.pages.embeddings.options import Options
from tokenloupe.gui.pages.embeddings.plotting.cloud import Marker
from tokenloupe.gui.pages.embeddings.plotting.legend import Legend
from tokenloupe.gui.pages.embeddings.plotting.token_plot import HOW_TO_MOVE, TokenPlot
from tokenloupe.gui.pages.embeddings.search_box import SearchBox
from tokenloupe.gui.pages.embeddings.tab import Tab
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone
from tokenloupe.sources import TokenizerSource
from tokenloupe.vocabulary.hits import MAX_CHARS, find_hits
from tokenloupe.vocabulary.naming import RowTraits
from tokenloupe.vocabulary.projection import map_rows
from tokenloupe.vocabulary.tsne import MAP_NEIGHBOURS, TRUE_NEIGHBOURS, tsne_layout

_OPTIONS = {
    "layout": (
        "Layout",
        {"pca": "PCA", "tsne": "t-SNE"},
        "PCA shows the two directions in which rows differ most, at once. t-SNE keeps neighbours together; "
        "it takes minutes on a large vocabulary, and is then saved for next time.",
    ),
    "colour": (
        "Colour by",
        {"kind": "By kind", "script": "By script", "norm": "By norm"},
        "Colour points by the kind of token, by its writing system, or by the row's norm (its length).",
    ),
    "lines": (
        "Your text",
        {"pairs": "Text: A to B", "order": "Text: in order", "hidden": "Text: hidden"},
        "The rows that the text on Compare hits: circles under A, squares under B. Lines join the two rows "
        "for the same characters, or follow each tokenizer in reading order.",
    ),
    "matrix": (
        "Matrix",
        {"input": "Input", "output": "Output"},
        "The rows that the model reads tokens with, or the rows of the head that it writes them with.",
    ),
}


class MapTab(Tab):
    shown_sources = ("model",)
    title = "Map"
    purpose = "Every row of the model's embedding matrix as a point; rows that are alike lie close together."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.options = {name: Options(*details) for name, details in _OPTIONS.items()}
        self.projection = self.follow(map_rows, self._matrix)
        self.traits = self.follow_row_traits(self._rows_mapped)  # a broken head has another number
        self.hits = self.follow(find_hits, self._text)
        self.tsne = self.follow(tsne_layout, self._matrix_for_tsne, Lane.SOLO)
        self.show_progress_of(self.projection, "Projecting rows")
        self._lassoed: np.ndarray | None = None
        self._build()
        self.projection.changed.connect(self._show_rows)
        self.traits.changed.connect(self._show_rows)
        self.tsne.changed.connect(self._place_points)
        self.hits.changed.connect(self._show_marks)
        self.tsne.job.cancelled.connect(self._back_to_pca)
        self.tsne.dropped.connect(self._back_to_pca)
        self.projection.job.finished.connect(self.invalidate)
        self.projection.job.failed.connect(self._back_to_input)
        self.projection.job.cancelled.connect(self._back_to_input)
        self.search.changed.connect(self._searched)
        self.legend.changed.connect(self._show_emphasis)
        self.plot.point_chosen.connect(session.select_row)
        self.plot.lassoed.connect(self._take_lasso)
        self.rows.table.item_chosen.connect(self._go_to)
        self.rows.cleared.connect(self._clear)
        self.options["colour"].changed.connect(self._show_colours)
        self.options["lines"].changed.connect(self._show_marks)
        self.options["layout"].changed.connect(self.invalidate)
        self.options["matrix"].changed.connect(self.invalidate)
        session.text_changed.connect(self.invalidate)
        session.selection_changed.connect(self._show_marks)

    def _build(self) -> None:
        self.search = SearchBox()
        self.legend = Legend()
        self.rows = RowList()
        self.plot = TokenPlot("Embedding map", has_lasso=True)
        self.plot.hideAxis("left")
        self.plot.hideAxis("bottom")
        self.plot.describe = self._describe
        lasso_tip = "Draw around points to list them. Shift and drag does the same at any time."
        self.lasso_button = button("Lasso", self._toggle_lasso, "quiet", lasso_tip)
        self.lasso_button.setCheckable(True)
        self.reset_button = button("Show all", self.plot.show_all, "quiet", HOW_TO_MOVE)
        self.tsne_status = self.tsne.status("Starting t-SNE")
        self.note = Label(role="muted", wrap=True)
        self.keys = {"a": Label("● A", "badge"), "b": Label("■ B", "badge")}
        for side, key in self.keys.items():
            key.setToolTip(self.options["lines"].toolTip())
            key.setContentsMargins(4, 0, 4, 0)
            set_tone(key, side)
        card = Card()
        controls = row((self.search, 1), *self.options.values(), spacing=6)
        card.body.addLayout(controls)
        card.body.addWidget(self.tsne_status)
        card.body.addLayout(row((self.plot, 1), self.rows), 1)
        card.body.addLayout(row((self.legend, 1), *self.keys.values(), spacing=0))
        card.body.addLayout(row((self.note, 1), self.lasso_button, self.reset_button, spacing=0))
        self.content.setLayout(column(card))

    def _matrix(self) -> tuple[str, MatrixName] | None:
        model = self.session.setup.model
        return (model, self.options["matrix"].key if self._has_own_head() else "input") if model else None

    def _matrix_for_tsne(self) -> tuple[str, MatrixName] | None:
        return self._matrix() if self.options["layout"].key == "tsne" else None

    def _rows_mapped(self) -> int:
        return len(self.projection.value.norms) if self.projection.value else 0

    def _has_own_head(self) -> bool:
        summary = self.session.model_summary
        return summary is not None and summary.has_head and not summary.tied

    def _text(self) -> tuple[Mapping[str, TokenizerSource], str] | None:
        setup, text = self.session.setup, self.session.text
        # One character more than is used shows that the text goes on.
        return (
            (dict(setup.tokenizers.items()), text[: MAX_CHARS + 1])
            if setup.model and setup.tokenizers
            else None
        )

    def _back_to_pca(self) -> None:
        # Also when the model changes: nobody asked for minutes of work on the next one.
        self.options["layout"].choose("pca")

    def _back_to_input(self) -> None:
        """The stand-in has no controls, so it must not be left showing a head that cannot be read."""
        if self.projection.stopped and self.options["matrix"].key == "output" and self._has_own_head():
            self.session.notify(self.projection.stopped)
            self.options["matrix"].choose("input")

    def _fitting_traits(self) -> RowTraits | None:
        traits = self.traits.value
        return traits if traits and len(traits.kinds) == self._rows_mapped() else None

    def show_verdict(self) -> None:
        self.options["matrix"].setVisible(self._has_own_head())
        others = {self.session.a.source, self.session.b.source} - {"", self.session.model.source}
        self.show_model_card(with_tokenizers=bool(others) and self.options["lines"].key != "hidden")
        if not self.is_ready(self.projection, self.session.model):
            return
        rows, hits = len(self.plot.cloud.xy), self.hits.value
        if hits and self.options["lines"].key != "hidden" and (sentence := hits.summary(rows)):
            compare = ("Edit the text →", lambda: self.session.page_requested.emit("compare"))
            self.verdict.say(sentence, "" if hits.agree(rows) else "warning", compare)
        else:
            self.verdict.say(f"All {rows:,} rows are on this map; rows that are alike lie close together.")
        assessment = self.session.assessment
        parts = (self._layout_note(), "Neighbours always come from the full vectors, never from the map.")
        self.note.setText(" ".join((*parts, assessment.labels_note if assessment else "")))

    def _layout_note(self) -> str:
        layout, projection = self.tsne.value, self.projection.value
        if layout is None:
            return (
                f"These two axes hold {percent(projection.explained if projection else 0)} of the variance."
            )
        if layout.kept is None:
            return "The layout is still settling."
        return (
            f"{percent(layout.kept)} of a row's {TRUE_NEIGHBOURS} nearest rows are among its "
            f"{MAP_NEIGHBOURS} nearest points here; long distances mean little."
        )

    def _show_rows(self) -> None:
        traits = self._fitting_traits()
        self._lassoed = None
        self._place_points()
        self.plot.restyle(
            label=traits.texts.label if traits else None, label_ranks=traits.label_ranks if traits else None
        )
        self.rows.describe_with(traits, self.projection.value)
        self.search.search_in(traits.texts if traits else None, np.arange(len(self.plot.cloud.xy)))
        self._show_colours()

    def _place_points(self) -> None:
        source = self.projection.value and (self.tsne.value or self.projection.value)
        xy = source.coordinates if source else np.empty((0, 2))
        if xy is not self.plot.cloud.xy:
            self.plot.view.setAspectLocked(self.tsne.value is not None)
            self.plot.set_points(xy)
        self.show_verdict()

    def _show_colours(self) -> None:
        projection, traits, key = self.projection.value, self._fitting_traits(), self.options["colour"].key
        if projection is None:
            return
        if key == "norm" or traits is None:
            grouping = colouring.by_norm(projection.norms)
        else:
            grouping = (
                colouring.by_kind(traits.kinds) if key == "kind" else colouring.by_script(traits.scripts)
            )
        self.legend.show_grouping(grouping)
        self.plot.restyle(groups=grouping.groups, palette=grouping.palette)
        self._show_emphasis()

    def _show_emphasis(self) -> None:
        rows = len(self.plot.cloud.xy)
        listed = self._lassoed if self._lassoed is not None else self.search.found
        emphasis = self.legend.picked(rows)
        if listed is not None:
            listed = listed if emphasis is None else listed[emphasis[listed]]
            emphasis = np.zeros(rows, dtype=bool)
            emphasis[listed] = True
        self.rows.show_rows(listed, self.search.problem)
        self.plot.restyle(emphasis=emphasis)
        self._show_marks()

    def _show_marks(self) -> None:
        rows, lines = len(self.plot.cloud.xy), self.options["lines"].key
        # The text's marks would bury the points that the user has picked out.
        hits = self.hits.value if lines != "hidden" and self.plot.cloud.look.emphasis is None else None
        for side, key in self.keys.items():
            key.setVisible(hits is not None and len(hits.ids.get(side, ())) > 0)
        chosen = [Marker(row, "text", "ring") for row in selected_rows(self.session.selection, rows)]
        self.plot.restyle(
            marks=[*(hit_marks(hits, rows) if hits else ()), *chosen],
            links=hit_links(hits, rows, in_order=lines == "order") if hits else (),
        )
        self.show_verdict()

    def _searched(self) -> None:
        self._lassoed = None
        self._show_emphasis()

    def _take_lasso(self, points: np.ndarray) -> None:
        emphasis = self.plot.cloud.look.emphasis if self._lassoed is None else None
        self._lassoed = points if emphasis is None else points[emphasis[points]]
        self._show_emphasis()

    def _clear(self) -> None:
        self.search.field.clear()
        self._searched()

    def _toggle_lasso(self) -> None:
        self.plot.lasso_on = self.lasso_button.isChecked()
        cursor = Qt.CursorShape.CrossCursor if self.plot.lasso_on else Qt.CursorShape.ArrowCursor
        self.plot.viewport().setCursor(cursor)

    def _go_to(self, row: int) -> None:
        self.plot.bring_into_view(int(row))
        self.session.select_row(int(row))

    def _describe(self, row: int) -> str:
        traits, projection = self._fitting_traits(), self.projection.value
        name = f"{isolate(traits.texts.label(row))}\n{traits.describe(row)}\n" if traits else ""
        return f"{name}Row {row} · norm {projection.norms[row]:.3g}" if projection else ""

    def save_state(self) -> dict[str, Any]:
        return {name: options.key for name, options in self.options.items()} | self.search.save_state()

    def restore_state(self, state: dict[str, Any]) -> None:
        for name, options in self.options.items():
            options.choose(state.get(name))
        self.search.restore_state(state)
