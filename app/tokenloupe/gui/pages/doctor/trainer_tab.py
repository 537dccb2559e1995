"""What the trainer sees: one sample at a time, above the lengths of all."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QComboBox, QScrollArea, QSpinBox, QWidget

from tokenloupe.checks.findings import DoctorRequest, Finding
from tokenloupe.checks.seen import SeenSample
from tokenloupe.checks.trainer_view import DataOverview, checked_sample, data_overview, seen_sample
from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.doctor.charts import Histogram
from tokenloupe.gui.pages.doctor.rules_bar import RulesBar
from tokenloupe.gui.pages.doctor.sample_chips import sample_chips
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.chip_flow import ChipFlow
from tokenloupe.gui.widgets.frame import RowOrColumn
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row
from tokenloupe.workers.messages import Problem

_MOST_PEEKED = 1000  # how far the user can step before the samples are counted
_LEGEND = (
    "blue, underlined: carries loss · orange edge: marker, BOS or EOS · outline only: from the "
    "template · struck out: cut"
)


class TrainerTab(QWidget):
    def __init__(self, session: Session, choose_data: Callable[[], object]) -> None:
        super().__init__()
        self._session = session
        self._choose_data = choose_data
        self._request: DoctorRequest | None = None
        self._findings: Sequence[Finding] = ()
        self._overview: DataOverview | None = None
        self.sample: SeenSample | None = None
        self._reading = Job(self, Lane.LONG)
        self._stepping = Job(self, Lane.LONG)
        # The other two wait behind Doctor's slow checks.
        self._peeking = Job(self, Lane.QUICK)
        self._reading.finished.connect(self._show_overview)
        self._status = JobStatus(self._reading, "Tokenizing the training data")
        for job in (self._stepping, self._peeking):
            job.partial.connect(self._show_sample)
            job.finished.connect(self._show_sample)
            job.failed.connect(self._sample_failed)
        self.empty = EmptyState()
        for ended in (self._reading.failed, self._reading.cancelled):
            ended.connect(self._not_counted)

        self.rules = RulesBar()
        self.summary = Label(role="title", wrap=True)
        self.how = Label(role="muted", wrap=True)
        self.histogram = Histogram()
        self.subset = QComboBox()
        self.number = QSpinBox()
        self.subset.setAccessibleName("Samples to step through")
        self.subset.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.subset.activated.connect(lambda: self.step(0))
        self.number.setAccessibleName("Sample")
        self.number.setMinimum(1)
        self.number.setKeyboardTracking(False)
        self.number.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.number.valueChanged.connect(self._ask)
        self.histogram.sample_chosen.connect(self._show_checked)
        self.previous = button("‹ previous", lambda: self.step(-1), "link")
        self.next = button("next ›", lambda: self.step(1), "link")
        self.facts = ElidedLabel(role="muted")
        self.flow = ChipFlow("The sample's tokens", session.show_token, most=None)
        self._scroll = QScrollArea()
        self._scroll.setWidgetResizable(True)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(self.flow)

        lengths, tokens = Card(), Card()
        self.rules.setContentsMargins(0, 0, 0, 2)
        lengths.body.setContentsMargins(14, 7, 14, 5)
        words = column(self.summary, self.how, None, self.rules, spacing=3)
        lengths.body.addLayout(row((words, 3), (self.histogram, 2), spacing=16))
        self.compare_button = button(
            "Compare →", self._open_on_compare, "link", "Open this sample on Compare."
        )
        self.run_button = button(
            "Behaviour →", self._open_on_behaviour, "link", "Run the model on this sample."
        )
        stepping = row(Label("Sample", "title"), self.number, self.previous, self.next, self.subset, None)
        about = row((self.facts, 1), self.compare_button, self.run_button)
        tokens.body.addWidget(RowOrColumn(stepping, (about, 1)))
        tokens.body.addWidget(self._scroll, 1)
        tokens.body.addWidget(ElidedLabel(_LEGEND, "muted", tooltip=_LEGEND))
        self._content = tokens
        self.setLayout(column(lengths, (self.empty, 1), (tokens, 1), self._status, spacing=6))

    def show_request(self, request: DoctorRequest | None) -> None:
        self._request = request
        self._read()

    def _read(self) -> None:
        self._stepping.cancel()
        self._peeking.cancel()
        self._reading.cancel()
        self._status.hide()
        self._overview = self.sample = None
        self.flow.show_chips(())
        self._content.hide()
        self.empty.show()
        self.histogram.hide()
        self.how.setText("")
        self.summary.setText("Whose rules make the samples?")
        if self._request and self._request.data:
            self.empty.say("Reading the samples…")
            self.summary.setText("Counting the tokens of all samples…")
            self.number.setMaximum(_MOST_PEEKED)
            self._reading.start(data_overview, self._request)
            self._ask()
        else:
            message = "Give a sample of the training data to see it as the trainer does, token by token."
            self.empty.say(message, ("Choose data…", self._choose_data))

    def _not_counted(self) -> None:
        self.summary.setText("The samples were not counted.")
        self.empty.say("No samples were read.", ("Try again", self._read))

    def offer_findings(self, findings: Sequence[Finding]) -> None:
        self._findings = [finding for finding in findings if finding.samples]
        chosen = self.subset.currentText().partition(" (")[0]
        self.subset.clear()
        self.subset.addItem("All samples", None)
        subsets = {finding.code: finding.samples for finding in self._findings}
        if self._overview is not None and len(self._overview.cut):
            subsets["Longer than the maximum"] = tuple(self._overview.cut.tolist())
        for name, places in subsets.items():
            self.subset.addItem(f"{name} ({len(places):,})", list(places))
            if name == chosen:
                self.subset.setCurrentIndex(self.subset.count() - 1)

    def show_finding(self, finding: Finding) -> None:
        """Step through the samples behind a finding."""
        self.subset.setCurrentIndex(self.subset.findText(f"{finding.code} (", Qt.MatchFlag.MatchStartsWith))
        self.number.setMaximum(max(self.number.maximum(), finding.samples[0] + 1))
        self.number.setValue(finding.samples[0] + 1)

    def step(self, by: int) -> None:
        """To the next or previous sample of the subset, round its ends; by 0, to the nearest ahead."""
        checked = (
            np.unique(self._overview.places).tolist() if self._overview else range(self.number.maximum())
        )
        places, here = self.subset.currentData() or checked, self.number.value() - 1
        at = bisect_right(places, here) if by > 0 else bisect_left(places, here) + by
        self.number.setValue(places[at % len(places)] + 1)

    def _show_overview(self, overview: DataOverview) -> None:
        self._overview = overview
        self.summary.setText(overview.sentence)
        self.histogram.show_lengths(overview.lengths, overview.max_length)
        self.histogram.show()
        self.offer_findings(self._findings)
        self.number.setMaximum(overview.total)
        self.empty.hide()
        self._content.show()
        self._ask()

    def _show_checked(self, index: int) -> None:
        if self._overview is not None:
            self.number.setValue(int(self._overview.places[index]) + 1)

    def _ask(self) -> None:
        if not (self._request and self._request.data):
            return
        self._peeking.cancel()
        place = self.number.value() - 1
        if self._overview is not None:
            self._stepping.start(checked_sample, self._request, place)
        elif place < _MOST_PEEKED:
            self._peeking.start(seen_sample, self._request, place)

    def _sample_failed(self, problem: Problem) -> None:
        self.sample = None
        self.flow.show_chips(())
        self.facts.show_text("")
        self.how.setText(show_text(str(problem)))

    def _show_sample(self, sample: SeenSample) -> None:
        if sample != self.sample:
            self.flow.show_chips(sample_chips(sample))
            QTimer.singleShot(0, self, self._scroll_to_the_point)  # once the chips are laid out
        self.sample = sample
        self.histogram.mark(sample.length)
        self.how.setText(show_text(" ".join((sample.how, *sample.caveats))))
        shown = f" (the first {len(sample.ids):,} are shown)" if len(sample.ids) < sample.length else ""
        facts = (
            f"{wording.count(sample.length, 'token')}{shown}, {sample.trained:,} with loss · {sample.origin}"
        )
        self.facts.show_text(show_text(facts))
        self.empty.hide()
        self._content.show()

    def _scroll_to_the_point(self) -> None:
        """The cut or the rejected answer, else the first token with loss, if it is out of view."""
        chips, bar = self.flow.chips, self._scroll.verticalScrollBar()
        marked = [at for at, chip in enumerate(chips) if chip.heading] or [
            at for at, chip in enumerate(chips) if chip.underline
        ]
        bottom = self.flow.boxes[marked[0]].bottom() if marked else 0
        height = self._scroll.viewport().height()
        bar.setValue(bottom - 3 * height // 4 if bottom > height else 0)

    def _open_on_compare(self) -> None:
        if sample := self.sample:
            if sample.chat:
                self._session.open_chat_on_compare(sample.chat, sample.tokenizer)
            else:
                self._session.open_on_compare(sample.text)

    def _open_on_behaviour(self) -> None:
        if self.sample and self._request:
            self._session.open_on_behaviour(
                data=self._request.data,
                place=self.sample.place,
                against=self._request.base,
                loss=self._request.loss,
            )
