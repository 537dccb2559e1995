"""The tab of cost, which is projected, and of latency, which is measured."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QGridLayout, QScrollArea, QWidget

from tokenloupe.core import wording
from tokenloupe.corpus.cost import MonthlyCost, money, project_costs
from tokenloupe.corpus.names import letter
from tokenloupe.corpus.on_model import Timing
from tokenloupe.corpus.results import CorpusResult
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.corpus.charts import BarChart, caption
from tokenloupe.gui.pages.corpus.overview import WordedColumn, fit_height
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, row

_UNITS = {"documents": "Documents a month", "words": "Words a month", "tokens": "A's tokens a month"}
_RATES = {"price": ("Price", 3, 1e6), "volume": ("Monthly volume", 0, 1e15)}  # name, decimals, largest


class CostCard(Card):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__("Cost", "A projection, if a month's text is like this corpus")
        self.costs: Sequence[MonthlyCost] = ()
        self._results: Sequence[CorpusResult] = ()
        self._names: Sequence[str] = ()
        self._typed: dict[str, dict[str, float]] = {rate: {} for rate in _RATES}  # by tokenizer
        self.inputs: dict[str, list[QDoubleSpinBox]] = {rate: [] for rate in _RATES}
        self.unit = QComboBox()
        self.unit.setAccessibleName("Unit of volume")
        for unit, title in _UNITS.items():
            self.unit.addItem(title, unit)
        self.unit.activated.connect(self._project)
        self._form = QGridLayout()
        self._form.addWidget(Label("Price per million tokens", "muted"), 0, 1)
        self._form.addWidget(self.unit, 0, 2)
        self._row_widgets: list[QWidget] = []
        self.chart = BarChart("Projected cost a month", "In the currency of your prices.")
        self.table = DataTable("Projected cost", [])
        self.empty = EmptyState(
            "Type a price and a monthly volume. The other rows follow the first until you change them."
        )
        self.body.addLayout(self._form)
        self.body.addWidget(self.chart, 1)
        self.body.addWidget(self.table)
        self.body.addWidget(self.empty, 1)

    def show_results(self, names: Sequence[str], results: Sequence[CorpusResult]) -> None:
        self._names = names
        self._results = results
        while self._row_widgets:
            widget = self._row_widgets.pop()
            self._form.removeWidget(widget)
            widget.hide()
            widget.deleteLater()
        self.inputs = {rate: [self._input(rate, index) for index in range(len(results))] for rate in _RATES}
        for index, name in enumerate(names):
            widgets = (Label(caption(index, name)), *(self.inputs[rate][index] for rate in _RATES))
            for place, widget in enumerate(widgets):
                self._form.addWidget(widget, index + 1, place)
            self._row_widgets += widgets
        self._project()

    def save_state(self) -> dict[str, Any]:
        return {"unit": self.unit.currentData(), **{rate: dict(typed) for rate, typed in self._typed.items()}}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.unit.setCurrentIndex(max(0, self.unit.findData(state.get("unit"))))
        self._typed = {
            rate: {key: float(value) for key, value in state.get(rate, {}).items()} for rate in _RATES
        }
        self._project()

    def _input(self, rate: str, index: int) -> QDoubleSpinBox:
        name, decimals, largest = _RATES[rate]
        box = QDoubleSpinBox(decimals=decimals, maximum=largest)
        box.setGroupSeparatorShown(True)
        box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        box.setMinimumWidth(90)
        box.setAccessibleName(f"{name} for {letter(index)}")
        box.valueChanged.connect(lambda value: self._type(rate, index, value))
        return box

    def _type(self, rate: str, index: int, value: float) -> None:
        self._typed[rate][self._results[index].tokenizer] = value
        self._project()

    def _values(self, rate: str) -> list[float]:
        """What was typed for each tokenizer, or else for the first that has something."""
        typed = [self._typed[rate].get(result.tokenizer) for result in self._results]
        shared = next((value for value in typed if value is not None), 0.0)
        values = [shared if value is None else value for value in typed]
        for box, value in zip(self.inputs[rate], values, strict=True):
            if box.value() != value:
                box.blockSignals(True)
                box.setValue(value)
                box.blockSignals(False)
        return values

    def _project(self) -> None:
        prices, volumes = self._values("price"), self._values("volume")
        is_ready = any(prices) and any(volumes)
        costs = self.costs = (
            project_costs(self._results, prices, volumes, self.unit.currentData()) if is_ready else ()
        )
        self.chart.show_bars(
            [
                (name, each.monthly_cost, money(each.monthly_cost))
                for name, each in zip(self._names, costs, strict=False)
            ]
        )
        self.table.set_columns(
            [
                Column("Tokenizer", lambda at: caption(at, self._names[at], 60)),
                Column("Tokens a month", lambda at: costs[at].monthly_tokens, ",.0f", 124),
                WordedColumn(
                    "Cost",
                    lambda at: costs[at].monthly_cost,
                    ",",
                    96,
                    words=lambda at: money(costs[at].monthly_cost),
                ),
                WordedColumn(
                    "Against A",
                    lambda at: costs[at].difference,
                    ",",
                    96,
                    words=lambda at: money(costs[at].difference, True) if at else "–",
                ),
            ]
        )
        self.table.set_items(range(len(costs)))
        fit_height(self.table)
        for widget in (self.chart, self.table, self.empty):
            widget.setVisible(is_ready != (widget is self.empty))
        self.changed.emit()


class LatencyCard(Card):
    def __init__(self, measure: Callable[[], object]) -> None:
        super().__init__("Latency", "Measured on this machine")
        self.timings: Sequence[Timing] = ()
        self._names: Sequence[str] = ()
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show)
        self.button = button("Measure latency", measure)
        self.header.addWidget(self.button)
        self.chart = BarChart("Measured time per document", "The median of three rounds.")
        self.table = DataTable("Measured latency", [])
        self.note = Label(role="muted", wrap=True)
        self.empty = EmptyState()
        self.body.addWidget(JobStatus(self.job, "Timing the model"))
        for widget, stretch in ((self.note, 0), (self.chart, 1), (self.table, 0), (self.empty, 1)):
            self.body.addWidget(widget, stretch)

    def reset(self, names: Sequence[str], has_model: bool) -> None:
        self.job.cancel()
        self._names = names
        self.button.setEnabled(has_model)
        self.empty.say(
            "Runs the loaded model on the first documents, as each tokenizer splits them."
            if has_model
            else "Open a model above to time it on this corpus."
        )
        self._show(())

    def _show(self, timings: Sequence[Timing]) -> None:
        self.timings = timings
        for widget in (self.note, self.chart, self.table, self.empty):
            widget.setVisible(bool(timings) != (widget is self.empty))
        if not timings:
            return
        first, scale = timings[0], 1000 / timings[0].documents
        is_noise = len(timings) > 1 and max(each.fastest for each in timings) <= min(
            each.slowest for each in timings
        )
        self.note.setText(
            f"{first.model} read the first {wording.count(first.documents, 'document')} one at a time on "
            f"{first.device.upper()}. Only the number of tokens differs; writing an answer is not timed."
            + (" The differences are within the noise between rounds." if is_noise else "")
        )
        self.chart.show_bars(
            [
                (name, each.seconds, f"{each.seconds * scale:,.1f} ms")
                for name, each in zip(self._names, timings, strict=True)
            ]
        )
        self.table.set_columns(
            [
                Column("Tokenizer", lambda at: caption(at, self._names[at], 60)),
                Column("Tokens", lambda at: timings[at].tokens, ",", 64, "In the documents that were timed"),
                Column(
                    "Median", lambda at: timings[at].seconds * scale, ",.1f", 64, "Milliseconds per document"
                ),
                Column("Fastest", lambda at: timings[at].fastest * scale, ",.1f", 64, "The fastest round"),
                Column("Slowest", lambda at: timings[at].slowest * scale, ",.1f", 64, "The slowest round"),
            ]
        )
        self.table.set_items(range(len(timings)))
        fit_height(self.table)


class CostTab(QScrollArea):
    def __init__(self, cost: CostCard, latency: LatencyCard) -> None:
        super().__init__()
        content = QWidget()
        content.setLayout(row((cost, 6), (latency, 5)))
        self.setWidget(content)
        self.setWidgetResizable(True)
