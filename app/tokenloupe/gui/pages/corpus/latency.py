"""The time that one model takes to read the corpus as each tokenizer splits it."""

from collections.abc import Sequence

from tokenloupe.core import wording
from tokenloupe.corpus.on_model import Timing
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.bars import Bar, Bars
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import Label, button


class LatencyCard(Card):
    def __init__(self, session: Session) -> None:
        super().__init__("Latency", "Measured on this machine")
        self.timings: Sequence[Timing] = ()
        self._session = session
        self._names: Sequence[str] = ()
        self.job = Job(self, Lane.LONG)
        self.job.finished.connect(self._show)
        self.picker = SourcePicker("Model to time", "")
        self.picker.field.setFixedWidth(260)
        self.picker.chosen.connect(self.reset)
        self.button = button("Measure latency")
        self.header.addWidget(self.picker)
        self.header.addWidget(self.button)
        self.chart = Bars("Measured time per document")
        self.note = Label(role="muted", wrap=True)
        self.empty = EmptyState()
        self.body.addWidget(JobStatus(self.job, "Timing the model"))
        for widget, stretch in ((self.note, 0), (self.chart, 1), (self.empty, 1)):
            self.body.addWidget(widget, stretch)
        session.setup_changed.connect(self.reset)
        self.reset()

    @property
    def model(self) -> str | None:
        """The one that is typed here, or else the one that is open on the other pages."""
        return self.picker.source or self._session.setup.model

    def reset(self) -> None:
        self.job.cancel()
        self.button.setEnabled(bool(self.model))
        self.picker.field.setPlaceholderText(self._session.setup.model or "Model: Hub ID or folder")
        self.empty.say(
            "Runs the model on the first documents, as each tokenizer splits them."
            if self.model
            else "Choose a model above to time it on this corpus."
        )
        self._show(())

    def use_names(self, names: Sequence[str]) -> None:
        self._names = names
        self._show(self.timings)

    def _show(self, timings: Sequence[Timing]) -> None:
        self.timings = timings
        for widget in (self.note, self.chart, self.empty):
            widget.setVisible(bool(timings) != (widget is self.empty))
        if not timings:
            return
        first, scale = timings[0], 1000 / timings[0].documents
        is_noise = len(timings) > 1 and max(each.fastest for each in timings) <= min(
            each.slowest for each in timings
        )
        self.chart.subject = (
            f"{first.model} read the first {wording.count(first.documents, 'document')} one at a time on "
            f"{first.device.upper()}: the median of three rounds, and their range. Only the number of tokens "
            "differs; writing an answer is not timed."
            + (" The differences are within the noise between rounds." if is_noise else "")
        )
        self.note.setText(self.chart.subject)

        def bar(name: str, timing: Timing) -> Bar:
            spread = f"{timing.fastest * scale:,.1f} to {timing.slowest * scale:,.1f}"
            return Bar(name, timing.seconds, f"{timing.seconds * scale:,.1f} ms ({spread})")

        self.chart.show_bars(sorted(map(bar, self._names, timings), key=lambda each: each.value))
