"""What will be written, writing it, and the proof from the written files."""

import re
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QLineEdit, QStackedWidget, QTabWidget

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.wording import percent
from tokenloupe.expansion.contents import Growth
from tokenloupe.expansion.export import Outline
from tokenloupe.expansion.manifest import MANIFEST_NAME
from tokenloupe.expansion.prepared import Prepared
from tokenloupe.expansion.workflow import Exported, Step, Workflow, list_files, write
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.controls import ask_new_folder
from tokenloupe.gui.pages.expand.example import ExampleView
from tokenloupe.gui.pages.expand.serving_panel import ServingPanel, known_checkout
from tokenloupe.gui.pages.expand.steps.base import StepView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, set_tone

_FILE_COLUMNS = (
    Column("File", lambda item: item[0], tooltip="In the new folder"),
    Column("Size", lambda item: wording.size(item[1]) if item[1] else None, "s", 76),
    Column(
        "",
        lambda item: item[2],
        colour=lambda item: None if item[2] in ("changed", "new") else "muted",
    ),
)
_CHECK_COLUMNS = (
    Column(
        "Checked from the written files",
        lambda check: f"✕ {check.claim}: {check.problem}" if check.problem else f"✓ {check.claim}",
        colour=lambda check: "bad" if check.problem else "good",
    ),
)
_FIGURES = {
    "tokens": "New IDs: terms, their variants, and the steps that BPE needs to build them.",
    "saved": "Measured on lines of the corpus that mining did not use, if it is large enough to split.",
    "parameters": "In the embedding, the head and its bias. Padding rows are used up first.",
    "memory": "What the added parameters take, in the model's own dtype.",
}


class ExportStep(StepView):
    key = Step.EXPORT
    title = "Export"
    summary = "Write a clean new folder, then verify every guarantee from the written files."

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self._outlined: object = None
        self._written_to = ""
        self.outlining = Job(self, Lane.LONG)
        self.exporting = Job(self, Lane.LONG)
        self.outlining.finished.connect(self._show_outline)
        self.exporting.partial.connect(self._take)
        self.exporting.finished.connect(self._exported)
        self.exporting.running_changed.connect(self._show_state)
        self.exporting.cancelled.connect(self._cancelled)
        self.lay_out(
            self._figures_card(),
            (row((self._files_card(), 1), (self._checks_card(), 1)), 1),
            self._output_card(),
        )

    def _figures_card(self) -> Card:
        card = Card()
        self.example = ExampleView(self.session)
        self.figures = {
            name: (Label("–", "figure", tooltip=text), ElidedLabel(role="muted"))
            for name, text in _FIGURES.items()
        }
        card.body.addLayout(row(*((column(*pair, spacing=0), 1) for pair in self.figures.values())))
        card.body.addWidget(self.example)
        return card

    def _files_card(self) -> Card:
        card = Card()
        self.files = DataTable("Files to be written", _FILE_COLUMNS, sortable=False)
        card.body.addLayout(column((self.files, 1), JobStatus(self.outlining, "Listing the files")), 1)
        return card

    def _checks_card(self) -> Card:
        card = Card()
        self.checks = DataTable("Verification", _CHECK_COLUMNS, sortable=False)
        self._proof = QStackedWidget()
        self._proof.addWidget(
            EmptyState(
                "After the export, the written files are checked here, also by the programs that serve them."
            )
        )
        self.serving = ServingPanel(self.session)
        tabs = QTabWidget()
        tabs.addTab(self.serving, "Serving")
        tabs.addTab(self.checks, "Guarantees")
        self._proof.addWidget(tabs)
        card.body.addWidget(self._proof)
        return card

    def _output_card(self) -> Card:
        card = Card()
        self.folder = QLineEdit()
        self.folder.setAccessibleName("Output folder")
        self.folder.setPlaceholderText("A new or empty folder")
        self.folder.textChanged.connect(self._folder_typed)
        self.export_button = button("Export", self._export, "primary")
        self.folder.returnPressed.connect(self.export_button.click)
        self.risk = Label(wrap=True)
        self.accept_risk = QCheckBox("Export anyway")
        set_tone(self.risk, "warning")
        self.accept_risk.toggled.connect(self._show_state)
        self.status = JobStatus(self.exporting, "Exporting")
        browse = button("Browse…", self._browse, tooltip="Choose where the new folder goes")
        card.body.addLayout(
            column(
                row((self.risk, 1), self.accept_risk),
                row(Label("New folder"), (self.folder, 1), browse, self.export_button),
                self.status,
                spacing=4,
            )
        )
        return card

    def enter(self) -> None:
        self.folder.setText(self.state.out or str(Path.home() / self._folder_name()))
        if self._outlined != (order := self.state.order()) or not self.files.items:
            self._outlined = order
            self.files.set_items(())
            self.accept_risk.setChecked(False)
            self.outlining.start(list_files, order)
            if review := self.state.checked:
                self._show_figures(review.growth)
        if review := self.state.checked:
            self.example.show_example(review.example)
        self._show_state()

    def _show_figures(self, growth: Growth) -> None:
        review = self.state.checked
        kinds = ((growth.reserved_reused, "reserved token"), (growth.padding_reused, "padding row"))
        reused = "".join(f", {wording.count(number, kind)} reused" for number, kind in kinds if number)
        saved, text = (
            review.saved if review else None,
            "your corpus" if self.state.data else "everyday English",
        )
        shown = {
            "tokens": (
                f"{growth.tokens_after - growth.tokens_before:+,}",
                f"tokens, to {growth.tokens_after:,}{reused}",
            ),
            "saved": ("–", "saving: needs a corpus")
            if saved is None
            else (percent(abs(saved)), f"{'fewer' if saved > 0 else 'more'} tokens in {text}"),
            "parameters": (
                f"{growth.parameters_added:+,}",
                f"parameters ({percent(growth.share, signed=True)})",
            ),
            "memory": (wording.size(growth.bytes_added, signed=True), f"of memory, in {growth.dtype}"),
        }
        for name, (figure, caption) in shown.items():
            self.figures[name][0].setText(figure)
            self.figures[name][1].show_text(caption, _FIGURES[name])

    def reset(self) -> None:
        self.outlining.cancel()
        self._outlined = None
        self._written_to = ""  # an export under way is left to finish

    def _folder_name(self) -> str:
        ending = {"prune": "-pruned", "transplant": "-transplanted"}.get(self.state.way, "-expanded")
        return re.split(r"[/\\]", re.split("[#@]", self.state.model)[0].rstrip("/\\"))[-1] + ending

    def _folder_typed(self, text: str) -> None:
        self.state.out = text
        self._show_state()

    def _browse(self) -> None:
        if folder := ask_new_folder(self, self._folder_name()):
            self.folder.setText(str(folder))

    def _show_outline(self, planned: Outline) -> None:
        left_out = ((each.name, 0, f"left out: {each.reason}") for each in planned.left_out)
        self.files.set_items([*planned.files, *left_out])
        self._show_figures(planned.growth)
        self._show_state()

    def _show_state(self) -> None:
        result, is_running = self.state.exported, self.exporting.running
        risk = "" if result or is_running else self.state.risk
        self.risk.setText(show_text(f"! {risk}"))
        for widget in (self.risk, self.accept_risk):
            widget.setVisible(bool(risk))
        is_allowed = self.accept_risk.isChecked() or not risk
        is_written = result is not None and self.state.out == self._written_to
        self.export_button.setEnabled(
            bool(self.state.out.strip()) and is_allowed and not (is_written or is_running)
        )
        self._proof.setCurrentIndex(result is not None)
        if is_running:
            self.verdict.say(
                "Making the rows, then writing the model. If you cancel, nothing is left behind."
            )
        elif result is None:
            total = sum(size for _, size, _ in self.files.items)
            ready = f"Ready to write {wording.size(total) if total else 'the model'} to a new folder."
            keep = "Reverting it will need the original." * (self.state.way in ("prune", "transplant"))
            self.verdict.say(" ".join(filter(None, (ready, self.state.work_left, keep))))
        else:
            self.checks.set_items(result.verification.checks)
            self.serving.show_model(result.out, result.runtimes, self.state.data)
            sentence = show_text(f"Wrote {Path(result.out).name}. {result.verdict.sentence}")
            self.verdict.say(sentence, result.verdict.tone, ("Compare with the original →", self._compare))
        self.changed.emit()

    def _export(self) -> None:
        state = self.state
        self._written_to = state.out
        state.last_export = None
        self.exporting.start(write, state.order(), Path(state.out.strip()), state.earlier, known_checkout())

    def _cancelled(self) -> None:
        is_written = (Path(self._written_to.strip()).expanduser() / MANIFEST_NAME).is_file()
        left = "The folder is written, but was not verified." if is_written else "Nothing was written."
        self.verdict.say(f"The export was cancelled. {left}", "warning")

    def _take(self, result: object) -> None:
        if self._written_to and isinstance(result, Prepared | list | Exported):
            self.state.take_rows(result)

    def _exported(self, result: Exported) -> None:
        self._take(result)
        if not self.isVisible() or not self.state.exported:
            self.session.notify(f"Wrote {result.out}")
        self._show_state()

    def _compare(self) -> None:
        if (result := self.state.exported) and self.state.checked:
            self.session.open("a", self.state.model)
            self.session.open("b", result.out)
            self.session.open("model", result.out)
            self.session.open_on_compare(self.state.checked.example.text)
