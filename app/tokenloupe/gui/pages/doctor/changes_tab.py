"""What training changed: how far rows moved, and a token's neighbours before and after."""

from PySide6.QtWidgets import QComboBox, QWidget

from tokenloupe.checks.changes import (
    AdapterSummary,
    Movement,
    Neighbourhood,
    TrainingChanges,
    neighbourhood,
    training_changes,
)
from tokenloupe.checks.evidence import Token
from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.core.display import isolate, show_text
from tokenloupe.core.errors import Choice
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.doctor.charts import MovementChart
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, column, row, tip

_MOVED = "How far the row moved, where 1 is the length of a typical row."
_COSINE = "The cosine between the two rows: 1 is the same direction."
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
        self._looking.finished.connect(self._show_neighbours)
        self._status = JobStatus(self._measuring, "Comparing the rows")
        self._looking.failed.connect(self._status.show_problem)
        self.empty = EmptyState()
        for ended in (self._measuring.failed, self._measuring.cancelled):
            ended.connect(lambda: self.empty.say("The rows were not compared.", ("Try again", self._measure)))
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
        self._moved_card = Card("Moved most")
        self._still_card = Card("Never moved")
        self._near = Card("Neighbours")
        top.body.addLayout(
            row((self.summary, 3), self.matrix, Label("Compare with", "muted"), (self.before, 2))
        )
        top.body.addWidget(self.adapter)
        top.body.addWidget(self.chart)
        self._moved_card.body.addWidget(self.moved)
        self._still_card.body.addWidget(self.still)
        self._near.body.addLayout(row(self.near_before, self.near_after))
        self._tables = QWidget()
        self._tables.setLayout(row((self._moved_card, 3), (self._still_card, 2), (self._near, 5)))
        self.setLayout(column(top, self._status, (self.empty, 1), (self._tables, 1)))

    def show_request(self, request: DoctorRequest | None) -> None:
        self._request = request
        self._measure()

    def _measure(self) -> None:
        self._looking.cancel()
        self._measuring.cancel()
        self.changes = None
        self.summary.setText("What training changed")
        for widget in (self._tables, self.chart, self.matrix, self.adapter, self._status):
            widget.hide()
        self.empty.show()
        self.empty.say("Comparing the rows…" if self._request else "Choose a model first.")
        if request := self._request:
            self._measuring.start(training_changes, request.model, request.base, self.before.source or None)

    def _show_changes(self, changes: TrainingChanges) -> None:
        self.changes = changes
        self._steps = changes.steps
        self.before.field.setPlaceholderText(show_text(changes.before or "the base"))
        self.adapter.setText(_describe(changes.adapter) if changes.adapter else "")
        self.adapter.setVisible(changes.adapter is not None)
        if not changes.movements:
            self.empty.say(changes.verdict, ("Choose one", self.before.field.setFocus))
            return
        self.summary.setText(show_text(changes.verdict))
        self.matrix.clear()
        self.matrix.addItems([movement.matrix.capitalize() for movement in changes.movements])
        self.matrix.setVisible(len(changes.movements) > 1)
        self.empty.hide()
        self.chart.setVisible(any(each.moved_rows for each in changes.movements))
        self._tables.setVisible(any(each.moved_rows or each.never_moved for each in changes.movements))
        if self._tables.isHidden():
            self.empty.say("There is no movement to show.")
            self.empty.show()
        self._show_movement()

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


def _describe(adapter: AdapterSummary) -> str:
    rank = f" of rank {adapter.rank}" if adapter.rank else ""
    alpha = f" (alpha {adapter.alpha})" if adapter.alpha else ""
    targets = f" on {', '.join(adapter.targets)}" if adapter.targets else ""
    return show_text(
        f"{adapter.method}{rank}{alpha}{targets}, with {adapter.trainable_parameters:,} trainable "
        "parameters. "
        f"It {'trains' if adapter.touches_vocabulary else 'does not train'} the vocabulary "
        f"(embedding: {adapter.embedding}; head: {adapter.head})."
    )
