"""The chain of batches, with ways to undo the last and to repeat them all."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from tokenloupe.core.display import show_text
from tokenloupe.core.names import short_names
from tokenloupe.core.wording import count
from tokenloupe.expansion.history.batches import Entry, History, Retokenized, read_history
from tokenloupe.expansion.history.replay import Replayed, replay
from tokenloupe.expansion.history.revert import OriginalNeeded, Reverted, revert
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import advanced, ask_new_folder, holding
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card, EmptyState, VerdictBar
from tokenloupe.gui.widgets.data_picker import DataPicker
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row
from tokenloupe.workers.messages import Problem

_BATCH_COLUMNS = (
    Column("Batch", lambda e: e.number, "d", 56, "Oldest first"),
    Column("Written", lambda e: e.created[:10], width=96, tooltip="The day, in UTC"),
    Column("From", lambda e: short_names([e.source])[0], tooltip="The model that was expanded"),
    Column("Change", lambda e: e.summary, tooltip="What the batch did"),
    Column("New rows", lambda e: e.rows, ",", 80, "For terms: theirs, their variants' and BPE's helpers'"),
    Column("Start", lambda e: e.start, tooltip="How the new rows were made"),
    Column(
        "Hashes",
        lambda e: e.status,
        tooltip="Whether the files are as written",
        colour=lambda e: "good" if e.is_intact else "warning",
    ),
)


def _decision(item: Retokenized) -> str | None:
    return ": ".join(filter(None, (item.decision.verdict, item.decision.note))) if item.decision else None


_TOKEN_COLUMNS = (
    Column("Was", lambda t: " ".join(t.before), tooltip="The split before this batch", mono=True),
    Column("Now", lambda t: t.label, tooltip="The split after it", mono=True),
    Column("ID", lambda t: t.id, "d", 70, "Of the new token"),
    Column(
        "Kind",
        lambda t: t.role,
        width=100,
        tooltip="A helper is a step towards a term. Other words change as a side effect.",
    ),
    Column("Decision", _decision, tooltip="From the review"),
)


class HistoryPanel(QWidget):
    read = Signal(object)  # a `History`

    def __init__(self, session: Session, verdict: VerdictBar) -> None:
        super().__init__()
        self._session = session
        self._verdict = verdict
        self.history = History("", ())
        self.job = Job(self, Lane.LONG)
        self.writing = Job(self, Lane.LONG)
        self.job.finished.connect(self._show_history)
        self.writing.finished.connect(self._written)
        self.batches = DataTable("Expansions", _BATCH_COLUMNS, sortable=False)
        self.tokens = DataTable("What the batch re-tokenizes", _TOKEN_COLUMNS)
        self._heading = Label(role="title")
        self.batches.item_chosen.connect(self._show_entry)
        self.tokens.item_chosen.connect(lambda item: session.select_row(item.id))
        self.revert_button = button(
            "Revert the last batch…",
            self._revert,
            tooltip="To a new folder. Only pruning and transplants need the original.",
        )
        self.replay_button = button(
            "Replay a manifest here…",
            self._replay,
            tooltip="Repeat another model's expansions on this one, with the same IDs",
        )
        self.status = JobStatus(self.writing, "Writing")
        self._reverting_to = Path()
        self.writing.failed.connect(self._failed)
        self.reading = JobStatus(self.job, "Reading the manifest")
        card = Card()
        self._stack = QStackedWidget()
        self._stack.addWidget(EmptyState("Each change is recorded in the model's folder, and listed here."))
        self._stack.addWidget(holding(column(self.batches, self._heading, (self.tokens, 100), None)))
        self.corpus = DataPicker()
        self.corpus.show_notes_of(self.writing)
        why = "A replay distils on this corpus too, as the expansion may have done."
        switch, more = advanced(row(Label("Replay trains on", tooltip=why), (self.corpus, 1)))
        actions = row(self.revert_button, self.replay_button, (self.status, 20), None, switch)
        card.body.addLayout(column(self.reading, (self._stack, 1), actions, more), 1)
        self.setLayout(column(card))

    def refresh(self) -> None:
        self.job.cancel()
        self.reading.hide()
        self._show_history(History("", ()))
        if model := self._session.setup.model:
            self.job.start(read_history, model)

    def _show_history(self, history: History) -> None:
        self.history = history
        entries = history.entries
        self.batches.set_items(entries)
        rows = self.batches.verticalHeader().defaultSectionSize() * min(4, len(entries))
        self.batches.setFixedHeight(self.batches.horizontalHeader().sizeHint().height() + rows + 4)
        self._stack.setCurrentIndex(bool(entries))
        self.revert_button.setVisible(bool(entries))
        self.replay_button.setEnabled(bool(history.model))
        if entries:
            self.batches.selectRow(len(entries) - 1)
            self._show_entry(entries[-1])
        self.read.emit(history)

    def _show_entry(self, entry: Entry) -> None:
        rejected = f" ({count(len(entry.rejected), 'term')} rejected in review)" * bool(entry.rejected)
        self._heading.setText(f"What batch {entry.number} re-tokenizes{rejected}")
        self.tokens.set_items(entry.retokenized)
        for widget in (self._heading, self.tokens):
            widget.setVisible(bool(entry.retokenized))

    def _revert(self) -> None:
        if out := ask_new_folder(self, f"{Path(self.history.model).name}-reverted"):
            self._reverting_to = out
            self.writing.start(revert, self.history.model, out)

    def _failed(self, problem: Problem) -> None:
        if problem.kind == OriginalNeeded.__name__:
            self.status.hide()
            self._verdict.say(
                show_text(problem.cause), "warning", ("Choose the original…", self._revert_with_original)
            )

    def _revert_with_original(self) -> None:
        if original := files.ask_folder(self, "Choose the original model"):
            self.writing.start(revert, self.history.model, self._reverting_to, str(original))

    def _replay(self) -> None:
        manifest = files.ask_open_file(
            self, "Choose an expanded model's manifest", "Manifest (*manifest.json);;All files (*)"
        )
        if manifest and (out := ask_new_folder(self, f"{Path(self.history.model).name}-expanded")):
            self.writing.start(replay, str(manifest), self.history.model, out, self.corpus.source())

    def _written(self, result: Reverted | Replayed) -> None:
        if isinstance(result, Reverted):
            done = f"and {result.summary}."
            done += " Vocabulary and tensors are identical to before." * result.identical
            notes = list(result.notes)
        else:
            done = f"with the same vocabulary and {count(result.rows_added, 'new row')}."
            notes = [*result.notes, *(check.problem for check in result.verification.checks if check.problem)]
        sentence = show_text(" ".join([f"Wrote {Path(result.out).name}, {done}", *notes]))
        self._verdict.say(
            sentence,
            "warning" if notes else "good",
            ("Open it", lambda: self._session.open("model", result.out)),
        )
