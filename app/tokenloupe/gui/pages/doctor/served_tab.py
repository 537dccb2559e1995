"""Trained against served: one prompt in two lanes, where they part, and where each stops."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QLineEdit, QScrollArea, QWidget

from tokenloupe.checks.findings import DoctorRequest
from tokenloupe.checks.served_view import ServedView, served_view
from tokenloupe.core import wording
from tokenloupe.core.display import isolate, show_text, show_token
from tokenloupe.core.errors import Choice
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card, EmptyState, VerdictBar
from tokenloupe.gui.widgets.chip import Chip
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, tip
from tokenloupe.serving import results
from tokenloupe.serving.ollama_store import stored_names

_SERVED = (
    "A GGUF file, a Modelfile, an Ollama model or a template. Left empty, the model's folder is searched."
)
_SERVER = "Your own Ollama, llama-server or vLLM. The conversation is sent there only once you ask."
_NOTHING = (
    "Does your server send the tokens that the model was trained on?\n"
    "Choose a GGUF file, a Modelfile, an Ollama model or a template, or ask a running server."
)
_MOST_CHIPS = 4000


class ServedTab(QWidget):
    changed = Signal()  # `served` or `server`

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._request: DoctorRequest | None = None
        self._asked: str | None = None
        self.view = ServedView(())
        self.empty = EmptyState()
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show_view)
        for ended in (self.job.failed, self.job.cancelled):
            ended.connect(lambda: self.empty.say("Nothing was compared.", ("Try again", self._compare)))

        self.picker = SourcePicker(
            "Served", "GGUF, Modelfile, Ollama model or template", _SERVED, suggest=self._choices
        )
        self.picker.field.setAccessibleName("What is served")
        self.picker.chosen.connect(self._inputs_changed)
        self.address = QLineEdit()
        self.address.setAccessibleName("Address of the server")
        self.address.setPlaceholderText("such as localhost:11434")
        self.address.setToolTip(tip(_SERVER))
        self.address.textChanged.connect(self._address_changed)
        self.address.returnPressed.connect(self.ask)
        self.ask_button = button("Ask the server", self.ask, tooltip=_SERVER)
        self.ask_button.setEnabled(False)
        self.status = JobStatus(self.job, "Comparing with training")

        self.verdict = VerdictBar()
        self.which = QComboBox()
        self.which.setAccessibleName("What to compare with training")
        self.which.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.which.activated.connect(self._show_comparison)
        self.verdict.line.addWidget(self.which)
        self.details = Label(role="muted", wrap=True)
        self.verdict.body.addWidget(self.details)
        self.difference = ElidedLabel(role="muted")
        self.trained = _LaneCard(session, "As trained", "a")
        self.sent = _LaneCard(session, "As served", "b")
        self._content = QWidget()
        lanes = row((self.trained, 1), (self.sent, 1))
        self._content.setLayout(column(self.verdict, self.difference, (lanes, 1), spacing=6))
        inputs = row(
            Label("Served", "muted", tooltip=_SERVED),
            (self.picker, 2),
            Label("Server", "muted", tooltip=_SERVER),
            (self.address, 1),
            self.ask_button,
        )
        self.setLayout(column(inputs, self.status, (self.empty, 1), (self._content, 1), spacing=6))
        self._compare()

    @property
    def served(self) -> str | None:
        return self.picker.source or None

    @property
    def server(self) -> str | None:
        """The address in the field, once the user has asked it."""
        return self._asked

    def show_request(self, request: DoctorRequest | None) -> None:
        self._request = request
        self._compare()

    def ask(self) -> None:
        if address := self.address.text().strip():
            self._asked = address
            self._inputs_changed()

    def save_state(self) -> dict[str, Any]:
        address = self.address.text()
        return {"served": self.picker.source, "address": "" if "@" in address else address}

    def restore_state(self, state: dict[str, Any]) -> None:
        """A workspace may come from anyone, so its address is only shown."""
        self.address.setText(str(state.get("address") or ""))
        self.picker.set_source(state.get("served"))

    def _choices(self) -> list[Choice]:
        offered = [choice.source for choice in self.view.failure.choices] if self.view.failure else []
        return [Choice(f"Ollama: {name}", name) for name in dict.fromkeys([*offered, *stored_names()])]

    def _address_changed(self, text: str) -> None:
        self.ask_button.setEnabled(bool(text.strip()))
        if self._asked and self._asked != text.strip():
            self._asked = None
            self._inputs_changed()

    def _inputs_changed(self) -> None:
        self._compare()
        self.changed.emit()

    def _browse(self) -> None:
        if path := files.ask_open_file(self, "Choose what is served"):
            self.picker.choose(str(path))

    def _compare(self) -> None:
        self.job.cancel()
        self.status.hide()
        self._content.hide()
        self.empty.show()
        if self._request:
            self.empty.say("Comparing with training…")
            self.job.start(served_view, replace(self._request, served=self.served, server=self.server))
        else:
            self.empty.say("Open the model that was trained.")

    def _show_view(self, view: ServedView) -> None:
        self.view = view
        if view.failure:
            self.status.show_problem(_without_flags(str(view.failure)))
        if not view.comparisons:
            if view.failure and view.failure.choices:
                self.empty.say("Which of its models?", ("Choose a model…", self.picker.menu_button.showMenu))
            elif view.failure:
                self.empty.say("Nothing was compared.", ("Ask again", self._inputs_changed))
            else:
                self.empty.say(_NOTHING, ("Choose a file…", self._browse))
            return
        self.which.clear()
        self.which.addItems([show_text(each.name) for each in view.comparisons])
        self.which.setVisible(len(view.comparisons) > 1)
        self.empty.hide()
        self._content.show()
        self._show_comparison(0)

    def _show_comparison(self, place: int) -> None:
        comparison = self.view.comparisons[place]
        lanes, faults = comparison.lanes, comparison.faults
        tone = "" if self.view.failure and comparison.tone == "good" else comparison.tone
        self.verdict.say(show_text(comparison.verdict), tone)
        more = [
            *(fault.sentence for fault in faults[1:]),
            *(fault.detail for fault in faults if fault.detail),
        ]
        self.details.setText(show_text(_without_flags(" ".join([*more, *comparison.unchecked]))))
        self.details.setVisible(bool(self.details.text()))
        self.difference.show_text(f"{lanes.title}. {_first_difference(lanes)}")
        at = lanes.first_difference
        self.trained.show_lane(lanes.trained, at, comparison.trained_stops, "nothing")
        keeps_stops = not comparison.unchecked  # as a lone Jinja template does
        stops = (
            comparison.trained_stops
            if keeps_stops and not comparison.served_stops
            else comparison.served_stops
        )
        self.sent.show_lane(lanes.served, at, stops, "nothing that is known")
        self.sent.title.setText("As served" if lanes.is_rendered else "In the template")
        if not lanes.is_rendered:
            self.sent.hint.show_text("its own text, not a prompt; … is filled in by Ollama")


class _LaneCard(Card):
    def __init__(self, session: Session, title: str, side: str) -> None:
        super().__init__(title)
        self._side = side
        self.flow = ChipFlow(f"Tokens, {title.lower()}", session.show_token, most=None)
        self.stops = ChipFlow(f"Stops, {title.lower()}", session.show_token, most=8)
        self._scroll = QScrollArea()
        self._scroll.setWidgetResizable(True)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(self.flow)
        self.body.addWidget(self._scroll, 1)
        self.body.addLayout(row(Label("Stops on", "muted"), (self.stops, 1)))

    def show_lane(
        self, lane: results.Lane, first: int | None, stops: Sequence[results.Stop], none: str
    ) -> None:
        start = max(0, min((first or 0) - _MOST_CHIPS // 2, len(lane.ids) - _MOST_CHIPS))
        places = range(start, min(len(lane.ids), start + _MOST_CHIPS))
        marked = set(lane.marked)
        self.flow.show_chips(
            Chip(
                lane.labels[at],
                lane.ids[at],
                self._side if at in marked else "",
                str(lane.ids[at]),
                underline=f"{self._side}_edge" if at == first else "",
                tooltip="The first difference." if at == first else "",
            )
            for at in places
        )
        part = f", of which {start + 1:,} to {places.stop:,} are shown" * (len(places) < len(lane.ids))
        self.hint.show_text(wording.count(len(lane.ids), "token") + part)
        chips = list(map(_stop_chip, stops))
        self.stops.show_chips(chips or [Chip(none, fill="card")])
        QTimer.singleShot(0, self, lambda: self._scroll_to((first or start) - start))  # once it is laid out

    def _scroll_to(self, place: int) -> None:
        if boxes := self.flow.boxes:
            box = boxes[min(place, len(boxes) - 1)]
            self._scroll.verticalScrollBar().setValue(box.top() - box.height())


def _stop_chip(stop: results.Stop) -> Chip:
    if stop.is_sure:
        return Chip(show_token(stop.text), stop.id, tooltip=stop.why)
    doubt = f"{stop.why}; Ollama's own engine does not."
    return Chip(show_token(stop.text), stop.id, fill="card", edge="border", tooltip=doubt)


def _first_difference(lanes: results.Lanes) -> str:
    if not lanes.is_rendered:
        is_marked = lanes.trained.marked or lanes.served.marked
        return "Coloured: markers that only one of them has." if is_marked else ""
    if (at := lanes.first_difference) is None:
        return "No token differs."
    trained, served = (
        f"{isolate(lane.labels[at])} ({lane.ids[at]})" if at < len(lane.ids) else "nothing more"
        for lane in (lanes.trained, lanes.served)
    )
    return f"First difference, at token {at + 1:,}: trained on {trained}, served {served}."


def _without_flags(text: str) -> str:
    return re.sub(r" \(--\w+\)", "", text)
