"""The tab that projects a month's cost."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QGridLayout, QScrollArea, QWidget

from tokenloupe.core.display import shorten, show_text
from tokenloupe.corpus.cost import DEFAULT_CURRENCY, MonthlyCost, cost_decision, project_costs
from tokenloupe.corpus.decision import Decision
from tokenloupe.corpus.results import CorpusComparison, CorpusResult
from tokenloupe.gui.pages.corpus.decision_chart import DecisionChart
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.text import Label, row, tip

_UNITS = {"documents": "Documents a month", "words": "Words a month", "tokens": "Tokens a month"}
_RATES = {"price": ("Price", 3, 1e6), "volume": ("Monthly volume", 0, 1e15)}  # name, decimals, largest
_CURRENCIES = ("$", "€", "£", "¥", "₹", "CHF")


class CostTab(QScrollArea):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.costs: Sequence[MonthlyCost] = ()
        self.decision: Decision | None = None
        self._results: Sequence[CorpusResult] = ()
        self._names: Sequence[str] = ()
        self._typed: dict[str, dict[str, float]] = {rate: {} for rate in _RATES}  # by tokenizer
        self.inputs: dict[str, list[QDoubleSpinBox]] = {rate: [] for rate in _RATES}
        self.unit = QComboBox()
        self.unit.setAccessibleName("Unit of volume")
        for unit, title in _UNITS.items():
            self.unit.addItem(title, unit)
        self.unit.activated.connect(self._project)
        self.currency = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.currency.addItems(_CURRENCIES)
        self.currency.setAccessibleName("Currency")
        self.currency.setToolTip(tip("The currency of your prices. Type any other; nothing is converted."))
        self.currency.setFixedWidth(72)
        self.currency.currentTextChanged.connect(self._project)
        self._form = QGridLayout()
        self._form.addWidget(Label("Per million tokens", "muted"), 0, 1)
        self._form.addWidget(self.unit, 0, 2)
        self._row_widgets: list[QWidget] = []
        self._basis = Label(role="muted", wrap=True)
        prices = Card("Your prices")
        prices.header.addWidget(self.currency)
        prices.body.addLayout(self._form)
        prices.body.addWidget(self._basis)
        prices.body.addStretch()

        self.chart = DecisionChart(title="Projected cost a month")
        self.empty = EmptyState("Type a price and a monthly volume.")
        projection = Card(self.chart.title, "If a month's text is like this corpus")
        projection.body.addWidget(self.chart, 1)
        projection.body.addWidget(self.empty, 1)
        content = QWidget()
        content.setLayout(row(prices, (projection, 1), spacing=6))
        self.setWidget(content)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_comparison(self, comparison: CorpusComparison) -> None:
        self._names = comparison.names
        self._results = comparison.results
        while self._row_widgets:
            widget = self._row_widgets.pop()
            self._form.removeWidget(widget)
            widget.hide()
            widget.deleteLater()
        self.inputs = {rate: [self._input(rate, at) for at in range(len(self._names))] for rate in _RATES}
        for index, name in enumerate(self._names):
            label = Label(shorten(show_text(name), 22), tooltip=name)
            widgets = (label, *(self.inputs[rate][index] for rate in _RATES))
            for place, widget in enumerate(widgets):
                self._form.addWidget(widget, index + 1, place)
            self._row_widgets += widgets
        self._project()

    def save_state(self) -> dict[str, Any]:
        typed = {rate: dict(values) for rate, values in self._typed.items()}
        return {"unit": self.unit.currentData(), "currency": self.currency.currentText(), **typed}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.unit.setCurrentIndex(max(0, self.unit.findData(state.get("unit"))))
        self._typed = {
            rate: {key: float(value) for key, value in state.get(rate, {}).items()} for rate in _RATES
        }
        # Prices that an earlier release stored are in a currency that nobody has named.
        self.currency.setCurrentText(state.get("currency", "" if self._typed["price"] else DEFAULT_CURRENCY))
        self._project()

    def _input(self, rate: str, index: int) -> QDoubleSpinBox:
        name, decimals, largest = _RATES[rate]
        box = QDoubleSpinBox(decimals=decimals, maximum=largest)
        box.setGroupSeparatorShown(True)
        box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        box.setMinimumWidth(90)
        box.setAccessibleName(f"{name} for {self._names[index]}")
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
        unit, currency = self.unit.currentData(), shorten(self.currency.currentText().strip(), 8)
        is_ready = any(prices) and any(volumes)
        self.costs = project_costs(self._results, prices, volumes, unit, currency) if is_ready else ()
        self.decision = cost_decision(self._names, self._results, self.costs) if is_ready else None
        counted = f" Tokens are as {self._names[0]} counts them." if self._names and unit == "tokens" else ""
        self._basis.setText(
            f"The other rows follow the first that you fill in, until you change them.{counted}"
        )
        self.chart.show_decision(self.decision)
        self.chart.setVisible(is_ready)
        self.empty.setVisible(not is_ready)
        self.changed.emit()
