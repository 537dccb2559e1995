"""Why? The selected words after each stage of both pipelines."""

from PySide6.QtWidgets import QDialog, QGridLayout, QWidget

from tokenloupe.compare.why import Explanation, explain
from tokenloupe.core.display import isolate, shorten
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.widgets.card import Card, VerdictBar
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone
from tokenloupe.sources import SIDES, Setup

_STAGES = {
    "Added tokens": "Strings that are cut out whole before anything else runs.",
    "Normaliser": "Rewrites the text: lower-casing, Unicode forms, accents.",
    "Pre-tokenizer": "Cuts the text into words. No token can cross a cut.",
    "Model": "Splits each word into pieces of the vocabulary.",
    "IDs": "Each piece's number in the vocabulary.",
    "Post-processor": "Puts special tokens around the text.",
}
_MERGE_COLUMNS = [
    Column(
        "Rank", lambda merge: merge.rank, ",", 68, "The merge's place in the order in which they were learnt."
    ),
    Column("Joins", lambda merge: f"{merge.left} + {merge.right}", width=140, mono=True),
    Column("Giving", lambda merge: " ".join(merge.result), mono=True),
]


class WhyDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Why?")
        self.explanation: Explanation | None = None
        self.job = Job(self)
        self.job.finished.connect(self._show)
        self.heading = ElidedLabel(role="token")
        self.verdict = VerdictBar()
        stages, grid = Card(), QGridLayout()
        grid.setHorizontalSpacing(16)
        self._names = {name: Label(name, tooltip=meaning) for name, meaning in _STAGES.items()}
        self.outputs = {(side, name): Label(role="mono", wrap=True) for side in SIDES for name in _STAGES}
        self._methods = {key: ElidedLabel(role="muted") for key in self.outputs}
        self._sources = {side: ElidedLabel(role="title") for side in SIDES}
        self._models = {side: Card(side.upper()) for side in SIDES}
        self._notes = {side: Label(role="muted", wrap=True) for side in SIDES}
        self.merges = {
            side: DataTable(f"Merges of {side.upper()}", _MERGE_COLUMNS, sortable=False) for side in SIDES
        }
        for line, (name, label) in enumerate(self._names.items(), 1):
            grid.addWidget(label, line, 0)
            for at, side in enumerate(SIDES, 1):
                grid.addLayout(
                    column(self.outputs[side, name], self._methods[side, name], spacing=0), line, at
                )
        for at, side in enumerate(SIDES, 1):
            grid.addWidget(self._sources[side], 0, at)
            grid.setColumnStretch(at, 1)
            for titled in (self._sources[side], self._models[side].title):
                set_tone(titled, side)
            self._models[side].body.addLayout(column(self._notes[side], (self.merges[side], 100), None))
        stages.body.addLayout(grid)
        models = row(*((card, 1) for card in self._models.values()))
        layout = column(
            self.heading, self.verdict, JobStatus(self.job, "Following the text"), stages, (models, 1)
        )
        layout.setContentsMargins(14, 12, 14, 14)
        self.setLayout(layout)
        self.resize(1080, 670)

    def follow(self, setup: Setup, text: str, start: int, end: int, special_tokens: bool) -> None:
        origin = max(0, start - 1000)
        for side, label in self._sources.items():
            label.show_text(
                f"{side.upper()}  {setup.tokenizers[side].source}" if side in setup.tokenizers else ""
            )
        self.job.start(
            explain, setup, text[origin : end + 1000], start - origin, end - origin, special_tokens
        )

    def _show(self, explanation: Explanation) -> None:
        self.explanation = explanation
        self.heading.show_text(shorten(explanation.excerpt, 80))
        self.verdict.say(explanation.sentence, "warning" if explanation.parts_at else "")
        for name, label in self._names.items():
            label.setText(f"▶ {name}" if name == explanation.parts_at else name)
            set_tone(label, "warning" if name == explanation.parts_at else "")
        for side in SIDES:
            pipeline = explanation.pipelines.get(side)
            stages = {stage.name: stage for stage in pipeline.stages} if pipeline else {}
            for name in _STAGES:
                output = (
                    " │ ".join(isolate(shorten(each, 60)) for each in stages[name].output[:24])
                    if stages
                    else ""
                )
                self.outputs[side, name].setText(output or "–")
                set_tone(self.outputs[side, name], side if name == explanation.parts_at else "")
                self._methods[side, name].show_text(stages[name].method if stages else "")
            self._models[side].setVisible(pipeline is not None)
            self._notes[side].setText(pipeline.note if pipeline else "")
            self.merges[side].set_items(pipeline.merges if pipeline else ())
            self.merges[side].setVisible(bool(pipeline and pipeline.merges))
