"""What training changed: the layers, the loss, how far rows moved, and a token's neighbours."""

import numpy as np
from PySide6.QtWidgets import QComboBox, QScrollArea, QWidget

from tokenloupe.checks.changes import (
    Movement,
    Neighbourhood,
    TrainingChanges,
    neighbourhood,
    training_changes,
)
from tokenloupe.checks.evidence import Token
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.layers import Shift, amounts, as_text, layer_of
from tokenloupe.core.display import isolate, show_text
from tokenloupe.core.errors import Choice
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.doctor.charts import LayerChart, LossChart, MovementChart
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row, tip

_MOVED = "How far the row moved, where 1 is the length of a typical row."
_COSINE = "The cosine between the two rows: 1 is the same direction."
_CHANGE = "The size of the change (its Frobenius norm), as a share of the weight's own where that is known."
_NEVER = "New tokens whose rows are still as they started"


class ChangesTab(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._request: DoctorRequest | None = None
        self.changes: TrainingChanges | None = None
        self._steps: tuple[Choice, ...] = ()
        self._measuring = Job(self, Lane.LONG)
        self._looking = Job(self, Lane.LONG)
        self._measuring.finished.connect(self._show_changes)
        self._measuring.partial.connect(self._show_run)
        self._looking.finished.connect(self._show_neighbours)
        self._status = JobStatus(self._measuring, "Comparing the weights")
        self._looking.failed.connect(self._status.show_problem)
        self.empty = EmptyState()
        for ended in (self._measuring.failed, self._measuring.cancelled):
            ended.connect(
                lambda: self.empty.say("The weights were not compared.", ("Try again", self._measure))
            )
        self.before = SourcePicker(
            "Compare with",
            "the base",
            "An earlier checkpoint, such as another step.",
            suggest=lambda: [*session.tokenizer_choices(), *self._steps],
        )
        self.before.chosen.connect(self._measure)
        self.matrix = QComboBox()
        self.matrix.setAccessibleName("Matrix")
        self.matrix.setToolTip(tip("The embedding reads tokens; an untied head writes them."))
        self.matrix.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.matrix.activated.connect(self._show_movement)
        self.summary = Label(role="title", wrap=True)
        self.adapter = Label(wrap=True)
        self.notes = Label(role="muted", wrap=True)
        self.layer_chart = LayerChart()
        self.layer_chart.layer_chosen.connect(self._show_layer)
        self.loss_chart = LossChart()
        self.loss_verdict = Label(wrap=True)
        self.weights = DataTable("Weights that changed", [])
        self.all_layers = button("All layers", lambda: self._show_layer(""), "link")
        self.chart = MovementChart()
        self.chart.row_chosen.connect(session.select_row)
        session.selection_changed.connect(self._follow_selection)

        self.moved = _table("Tokens that moved most", "Moved", _MOVED)
        self.still = _table(_NEVER)
        self.near_before = _table("Before", "Cosine", _COSINE, "Before")
        self.near_after = _table("After", "Cosine", _COSINE, "After")
        for table in (self.moved, self.still, self.near_before, self.near_after):
            table.item_chosen.connect(lambda item: session.show_token(item[0].id, item[0].label))
        top = Card()
        top.body.addLayout(row((self.summary, 3), Label("Compare with", "muted"), (self.before, 2)))
        top.body.addWidget(self.adapter)
        top.body.addWidget(self.notes)
        self._layers_card = _card("Change in each layer", self.layer_chart)
        self._layers_card.body.addStretch()
        self._weights_card = _card("Weights", self.weights)
        self._weights_card.header.addWidget(self.all_layers)
        self._loss_card = _card("Loss", self.loss_chart, self.loss_verdict)
        self._rows_card = _card("Movement of each row", self.chart)
        self._rows_card.header.addWidget(self.matrix)
        self._moved_card = _card("Moved most", self.moved)
        self._still_card = _card("Never moved", self.still)
        self._near = Card("Neighbours")
        self._near.body.addLayout(row(self.near_before, self.near_after))
        self._tables = QWidget()
        self._tables.setLayout(row((self._moved_card, 3), (self._still_card, 2), (self._near, 5)))
        for listing in (self._weights_card, self._tables):
            listing.setMinimumHeight(170)
        charts = row((self._layers_card, 1), (self._loss_card, 1))
        content = QWidget()
        lists = (self._weights_card, 1), self._rows_card, (self._tables, 1)
        content.setLayout(column(top, self._status, charts, *lists, (self.empty, 1)))
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setWidget(content)
        self.setLayout(column(self._scroll))

    def show_request(self, request: DoctorRequest | None) -> None:
        self._request = request
        self._measure()

    def _measure(self) -> None:
        self._looking.cancel()
        self._measuring.cancel()
        self.changes = None
        self.summary.setText("What training changed")
        cards = (self._layers_card, self._weights_card, self._loss_card, self._rows_card, self._tables)
        for widget in (*cards, self.adapter, self.notes, self._status):
            widget.hide()
        self.empty.show()
        self.empty.say("Comparing the weights…" if self._request else "Choose a model first.")
        if request := self._request:
            self._measuring.start(training_changes, request.model, request.base, self.before.source or None)

    def _show_run(self, changes: TrainingChanges) -> None:
        """The parts that are known before any weight is read."""
        self.adapter.setText(show_text(changes.adapter.description) if changes.adapter else "")
        self.adapter.setVisible(changes.adapter is not None)
        self.loss_chart.show_curves(changes.losses)
        self.loss_verdict.setText(show_text(changes.loss_verdict))
        self._loss_card.setVisible(bool(changes.losses))

    def _show_changes(self, changes: TrainingChanges) -> None:
        self.changes = changes
        self._steps = changes.steps
        self._show_run(changes)
        self.before.field.setPlaceholderText(show_text(changes.before or "the base"))
        self.notes.setText(show_text(" ".join(changes.notes)))
        self.notes.setVisible(bool(changes.notes))
        if not (changes.movements or changes.weights):
            self.empty.say(changes.verdict, ("Choose one", self.before.field.setFocus))
            return
        self.summary.setText(show_text(changes.verdict))
        self._layers_card.setVisible(any(layer.distance for layer in changes.layers))
        self._weights_card.setVisible(any(weight.distance for weight in changes.weights))
        self._show_layer("")
        self.matrix.clear()
        self.matrix.addItems([movement.matrix.capitalize() for movement in changes.movements])
        self.matrix.setVisible(len(changes.movements) > 1)
        has_rows = any(each.moved_rows or each.never_moved for each in changes.movements)
        self._rows_card.setVisible(has_rows)
        self._tables.setVisible(has_rows)
        self.empty.say("There is nothing to chart.")
        self.empty.setVisible(not has_rows and self._weights_card.isHidden())
        self._show_movement()

    def _show_layer(self, layer: str) -> None:
        """List the changed weights of one layer, or with "" of all, the largest change first."""
        assert self.changes is not None
        if self.changes.layers:
            self.layer_chart.show_layers(self.changes.layers, layer)
        changed = [weight for weight in self.changes.weights if weight.distance]
        values, is_relative = amounts(changed)
        items: list[tuple[Shift, float]] = [
            item for item in zip(changed, values, strict=True) if layer in ("", layer_of(item[0].name))
        ]
        self.weights.set_columns(
            [
                Column("Weight", lambda item: item[0].name, mono=True),
                Column(
                    "Change", lambda item: item[1], lambda value: as_text(value, is_relative), 100, _CHANGE
                ),
            ]
        )
        self.weights.set_items(sorted(items, key=lambda item: -np.nan_to_num(item[1], nan=np.inf)))
        self._weights_card.hint.show_text(
            f"{len(items):,} changed" + (f" in {show_text(layer)}" if layer else "")
        )
        self.all_layers.setVisible(bool(layer))
        if layer:
            self._scroll.ensureWidgetVisible(self._weights_card, 0, 0)

    @property
    def _movement(self) -> Movement | None:
        return (
            self.changes.movements[self.matrix.currentIndex()]
            if self.changes and self.changes.movements
            else None
        )

    def _show_movement(self) -> None:
        if movement := self._movement:
            self.chart.show_distances(movement.distances)
            self.moved.set_items([(item.token, item.distance) for item in movement.most_moved])
            self.still.set_items([(token,) for token in movement.never_moved])
            self._moved_card.setVisible(bool(movement.most_moved))
            self._still_card.setVisible(bool(movement.never_moved))
            shown = [*(item.token for item in movement.most_moved), *movement.never_moved]
            self._look(shown[0].id if shown else None)

    def _follow_selection(self) -> None:
        selection = self._session.selection
        if (
            self.isVisible()
            and selection
            and (selected := selection.a if selection.row is None else selection.row) is not None
        ):
            self._look(selected)

    def _look(self, token_id: int | None) -> None:
        changes, movement = self.changes, self._movement
        if changes and changes.before and movement and token_id is not None:
            self._near.hint.show_text("looking…")
            self._looking.start(neighbourhood, changes.after, changes.before, token_id, movement.matrix)
        else:
            self._near.hint.show_text("choose a token")
            self.near_before.set_items(())
            self.near_after.set_items(())

    def _show_neighbours(self, found: Neighbourhood) -> None:
        is_new = "" if found.before else ", which had no row before"
        self._near.hint.show_text(f"of {isolate(found.token.label)} (ID {found.token.id}){is_new}")
        self.near_before.set_items(found.before)
        self.near_before.setVisible(bool(found.before))
        self.near_after.set_items(found.after)


def _table(name: str, measure: str = "", tooltip: str = "", heading: str = "Token") -> DataTable:
    def label(item: tuple[Token, ...]) -> str:
        return item[0].label

    columns = [Column(heading, label, tooltip=name, mono=True)]
    if measure:
        columns.append(Column(measure, lambda item: item[1], ".3f", 68, tooltip))
    return DataTable(name, columns)


def _card(title: str, *parts: QWidget) -> Card:
    card = Card(title)
    for part in parts:
        card.body.addWidget(part)
    return card
