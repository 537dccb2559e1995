"""A repair: the changes first, then a copy in a new folder, then what the checks say of the copy."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QDialog, QHeaderView, QLineEdit, QWidget

from tokenloupe.checks.catalogue import all_checks
from tokenloupe.checks.findings import Diagnosis, DoctorRequest, Finding
from tokenloupe.checks.repair import EDITED_TEMPLATE, Repair, RepairPlan, plan_repair, repair
from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.expansion.initialisers import INITIALISERS, automatic_methods
from tokenloupe.formats.location import split_options
from tokenloupe.formats.writer.belongings import left_out_sentence
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Card, VerdictBar
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.table import Column, DataTable
from tokenloupe.gui.widgets.text import Label, button, column, row


class RepairDialog(QDialog):
    """It is accepted when the user opens the repaired copy, whose place is in `folder`."""

    finding_requested = Signal(str)  # the code of one that the user must mend

    def __init__(
        self, parent: QWidget, session: Session, request: DoctorRequest, diagnosis: Diagnosis | None = None
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Repair")
        self.resize(940, 500)
        self._session = session
        self._request = request
        self._diagnosis = diagnosis
        self._planning = Job(self, Lane.LONG)
        self._writing = Job(self, Lane.LONG)
        self.verdict = VerdictBar()
        self.advice = Label(wrap=True)
        self.changes = DataTable(
            "Changes",
            [
                Column("Fault", lambda change: _title(change.code)),
                Column("Where", lambda change: change.place),
                Column("Before", lambda change: change.before),
                Column("After", lambda change: change.after),
            ],
            sortable=False,
        )
        self.changes.setWordWrap(True)
        self.changes.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.folder = QLineEdit(str(_suggested_folder(request.model)))
        self.folder.setAccessibleName("Folder for the repaired copy")
        self.write_button = button("Write the repaired copy", self._write, "primary")
        self.open_button = button("Open the repaired copy", self.accept, "primary")
        self.write_button.setEnabled(False)
        self.open_button.hide()
        self.left_out = Label(role="muted", wrap=True)
        self.method = QComboBox()
        self._starting = QWidget()
        self.method.setAccessibleName("How new rows start")
        for name in automatic_methods():
            self.method.addItem(INITIALISERS[name].title, name)
        self._starting.setLayout(row(Label("New rows start by", "muted"), self.method, None))
        self._starting.hide()
        self._changes_card = Card()
        self._changes_card.body.addWidget(self.changes)
        self._destination = QWidget()
        self._destination.setLayout(
            row(Label("New folder", "muted"), (self.folder, 1), button("Browse…", self._browse))
        )
        layout = column(
            self.verdict,
            (self._changes_card, 1),
            self.advice,
            self.left_out,
            self._starting,
            JobStatus(self._planning, "Planning the repair"),
            JobStatus(self._writing, "Writing the copy"),
            self._destination,
            row(None, button("Close", self.reject), self.write_button, self.open_button),
        )
        layout.setContentsMargins(14, 14, 14, 14)
        self.setLayout(layout)
        self.verdict.say("Working out what the files determine…")
        self._planning.finished.connect(self._show_plan)
        self._writing.finished.connect(self._show_result)
        self._writing.running_changed.connect(self.write_button.setDisabled)
        for ended in (self._planning.failed, self._planning.cancelled):
            ended.connect(lambda: self.verdict.say("No repair was planned.", "", ("Try again", self._plan)))
        self._plan()

    def _plan(self) -> None:
        self._planning.start(plan_repair, self._request, self._session.background_extras)

    def done(self, result: int) -> None:
        self._planning.cancel()
        self._writing.cancel()
        super().done(result)

    def _show_plan(self, plan: RepairPlan) -> None:
        changes = plan.changes
        self.left_out.setText(show_text(left_out_sentence(plan.left_out)) if plan.left_out else "")
        self._starting.setVisible(plan.starts_rows)
        self.changes.set_items(changes)
        self.write_button.setEnabled(bool(changes))
        left = [
            each
            for each in (self._diagnosis.findings if self._diagnosis else ())
            if each.severity != "info" and not each.repairable and not each.caused_by
        ]
        lines = [show_text(f"•  {each.title}. {each.fix}") for each in left]
        self.advice.setText("\n".join(["A repair cannot mend these:", *lines]) if lines else "")
        if changes:
            planned = wording.count(len(changes), "change")
            self.verdict.say(f"{planned} will go into a copy. Your model stays as it is.", "info")
        else:
            self._show_nothing_to_change(left)

    def _show_nothing_to_change(self, left: list[Finding]) -> None:
        for part in (self._changes_card, self._destination, self.left_out, self.write_button):
            part.hide()
        if left:
            step = "Show what to do →", lambda: self._leave_for(left[0].code)
            self.verdict.say("Repair has no change to make: the next step is yours.", "warning", step)
        else:
            self.verdict.say("There is nothing to repair in the files.", "", ("Back to Doctor", self.reject))
            self.advice.setText(
                "If the model still misbehaves, give Doctor its base and its training data, "
                "and tick “Run the model”."
            )
        self.resize(self.width(), self.heightForWidth(self.width()))

    def _leave_for(self, code: str) -> None:
        self.finding_requested.emit(code)
        self.reject()

    def _browse(self) -> None:
        if self.folder.isReadOnly():
            return
        if parent := files.ask_folder(self, "Choose where the repaired copy goes"):
            name = Path(self.folder.text()).name or "repaired"
            self.folder.setText(str(parent / name if any(parent.iterdir()) else parent))

    def _write(self) -> None:
        if text := self.folder.text().strip():
            cross_check, method = self._session.background_extras, self.method.currentData()
            self._writing.start(repair, self._request, Path(text), cross_check, method)
        else:
            self._browse()

    def _show_result(self, result: Repair) -> None:
        self.folder.setText(str(result.out))
        saved = any(change.code == EDITED_TEMPLATE for change in result.changes)
        done = "The chat template is saved" if saved else "The copy is written"
        fixed = f" {wording.count(len(result.fixed), 'fault')} fixed." if result.fixed else ""
        remaining = (
            f"{len(result.remaining):,} still there." if result.remaining else "No error or warning remains."
        )
        tone = "bad" if result.after.has_errors else "warning" if result.remaining else "good"
        self.verdict.say(f"{done} and checked again.{fixed} {remaining}", tone)
        outcomes = [f"✓  Fixed: {_title(code)}." for code in result.fixed]
        outcomes += [f"✕  Still there: {_title(code)}." for code in result.remaining]
        self.advice.setText("\n".join(map(show_text, [*outcomes, *result.advice])))
        self.folder.setReadOnly(True)
        self.method.setEnabled(False)
        self.write_button.hide()
        self.open_button.setVisible(result.is_model)
        self.open_button.setFocus()


def open_template_repair(parent: QWidget, session: Session, source: str, template: str) -> RepairDialog:
    """Save an edited chat template in a copy of `source`, which is a model or only a tokenizer.

    "Open the repaired copy" puts the copy wherever the window has `source` open.
    """
    dialog = RepairDialog(parent, session, DoctorRequest(source, chat_template=template))
    dialog.setWindowTitle("Save the chat template")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def open_copy() -> None:
        # The model comes first, so that an A that follows it goes on doing so.
        for name in ("model", "a", "b"):
            if (slot := session.slots[name]).source == source:
                session.open(name, dialog.folder.text().strip(), slot.loader)

    dialog.accepted.connect(open_copy)
    dialog.open()
    return dialog


def _title(code: str) -> str:
    return "Your edit" if code == EDITED_TEMPLATE else all_checks()[code].title


def _suggested_folder(model: str) -> Path:
    place = Path(split_options(model)[0])
    place = place.absolute() if place.exists() else Path.home() / place.name.replace(":", "-")
    place = place.parent if place.is_file() else place
    return place.with_name(f"{place.name or 'model'}-repaired")
