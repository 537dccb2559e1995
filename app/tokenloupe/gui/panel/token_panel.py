"""The selected token under A and under B, with a way to look any token up and to walk among neighbours."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QScrollArea, QWidget

from tokenloupe.compare.inspection import PANEL_NEIGHBOURS, Inspection, Selection, inspect
from tokenloupe.core.checkpoint import MatrixName
from tokenloupe.core.neighbours import METRICS
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.panel.row_section import METRIC_MEANINGS, RowSection
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import theme
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, tip
from tokenloupe.workers.messages import Problem

_NEIGHBOURS = {1: PANEL_NEIGHBOURS, 2: PANEL_NEIGHBOURS // 2}  # by the number of rows shown
_NOTHING = Inspection("No token selected", "Click a token anywhere, or look one up above.")
_HISTORY = 100


class TokenPanel(Card):
    close_requested = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Selected token")
        self._session = session
        self.inspection = _NOTHING
        self._history: list[Selection] = []
        self.search = QLineEdit(placeholderText="Look up a token or ID")
        self.search.setAccessibleName("Look up a token or ID")
        self.search.setToolTip(tip('Digits are an ID. Quotes make a text exact: "2024", " the".'))
        self.search.returnPressed.connect(self._look_up)
        self.back_button = button("‹ Back", self._go_back, "quiet", "The token before this one")
        self.close_button = button("✕", self.close_requested.emit, "quiet", "Close the panel")
        self.heading = ElidedLabel(role="token")
        self.sentence = Label(wrap=True)
        self.metric_box = QComboBox()
        self.matrix_box = QComboBox()
        self.metric_box.setAccessibleName("Measure of nearness")
        self.matrix_box.setAccessibleName("Matrix")
        self.matrix_box.setToolTip(
            tip("Input rows are what the model reads; the output head scores what it writes.")
        )
        for at, metric in enumerate(METRICS):
            self.metric_box.addItem(metric.title())
            self.metric_box.setItemData(at, tip(METRIC_MEANINGS[metric]), Qt.ItemDataRole.ToolTipRole)
        self.matrix_box.addItems(["Input rows", "Output head"])
        self.sections = [RowSection(), RowSection()]
        self.note = Label(role="muted", wrap=True)
        self.job = Job(self)
        self._status = JobStatus(self.job)
        self._status.bar.setFixedWidth(40)
        content, scroll = QWidget(), QScrollArea(widgetResizable=True)
        content.setLayout(column(self.heading, self.sentence, *self.sections, self.note, None))
        content.setContentsMargins(0, 0, 4, 0)
        scroll.setWidget(content)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        top = row((self.search, 1), self.back_button, self.close_button, spacing=2)
        self.body.addLayout(column(top, (scroll, 1), self._status, row(self.metric_box, self.matrix_box)))
        self.job.running_changed.connect(self._status.hide)  # only a download is slow enough to mention
        self.job.progressed.connect(self._status.show)
        self.job.finished.connect(self._inspected)
        self.job.failed.connect(self._failed)
        for section in self.sections:
            section.walked.connect(session.select_row)
        for box in (self.metric_box, self.matrix_box):
            box.currentIndexChanged.connect(self._inspect)
        session.selection_changed.connect(self._selected)
        session.setup_changed.connect(self._setup_changed)
        self.setFixedWidth(316)
        theme().changed.connect(self._redraw)
        self._setup_changed()

    def _setup_changed(self) -> None:
        model = self._session.model_summary
        self._history.clear()
        self.back_button.setEnabled(False)
        self.metric_box.setEnabled(model is not None)
        self.matrix_box.setEnabled(bool(model and model.has_head))
        self.matrix_box.setItemText(1, "Output head (tied)" if model and model.tied else "Output head")
        if model and not model.has_head:
            self.matrix_box.setCurrentIndex(0)
        self._redraw()

    def _look_up(self) -> None:
        if self.search.text():
            self._session.look_up(self.search.text())

    def _selected(self) -> None:
        selection = self._session.selection
        if selection and self._history[-1:] != [selection]:
            self._history = [*self._history[-_HISTORY:], selection]
        self.back_button.setEnabled(len(self._history) > 1)
        self._inspect()

    def _go_back(self) -> None:
        self._history.pop()
        self._session.select(self._history[-1])

    def _inspect(self) -> None:
        if self._session.selection is None:
            self.job.cancel()
            self._show(_NOTHING)
            return
        metric = METRICS[self.metric_box.currentIndex()]
        matrix: MatrixName = "output" if self.matrix_box.currentIndex() else "input"
        self.job.start(inspect, self._session.setup, self._session.selection, metric, matrix, _NEIGHBOURS[1])

    def _inspected(self, inspection: Inspection) -> None:
        self._show(inspection)
        if inspection.found:  # so that the pages can mark it
            self._history.pop()
            self._session.select(inspection.found)

    def _failed(self, problem: Problem) -> None:
        self._status.hide()
        self._show(Inspection("Cannot show it", str(problem)))

    def _redraw(self) -> None:
        self._show(self.inspection)

    def _show(self, inspection: Inspection) -> None:
        self.inspection = inspection
        self.heading.show_text(inspection.title)
        self.sentence.setText(inspection.sentence)
        self.note.setText(inspection.note)
        for at, section in enumerate(self.sections):
            section.setVisible(at < len(inspection.views))
            if at < len(inspection.views):
                section.show_row(
                    inspection.views[at],
                    METRICS[self.metric_box.currentIndex()],
                    _NEIGHBOURS[len(inspection.views)],
                )
