"""The verdict, what Doctor was given, and its views: findings, samples, serving and changes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QTabWidget, QWidget

from tokenloupe.checks.diagnose import diagnose
from tokenloupe.checks.findings import Diagnosis, DoctorRequest, Finding
from tokenloupe.checks.markdown import as_markdown
from tokenloupe.core.display import show_text
from tokenloupe.formats.identify import is_data
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.base import Page
from tokenloupe.gui.pages.behaviour.findings import open_finding
from tokenloupe.gui.pages.doctor.changes_tab import ChangesTab
from tokenloupe.gui.pages.doctor.findings_tab import FindingsTab
from tokenloupe.gui.pages.doctor.inputs import BASE_HINT, Inputs
from tokenloupe.gui.pages.doctor.repair_dialog import RepairDialog
from tokenloupe.gui.pages.doctor.served_tab import ServedTab
from tokenloupe.gui.pages.doctor.trainer_tab import TrainerTab
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets import files
from tokenloupe.gui.widgets.card import Action, EmptyState, VerdictBar
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.report_button import ReportButton
from tokenloupe.gui.widgets.text import button, column, row, tip
from tokenloupe.report.diagnosis import diagnosis_report
from tokenloupe.report.slides.diagnosis import diagnosis_slides
from tokenloupe.report.slides.slide import Slide, missing, working
from tokenloupe.workers.messages import Problem

_TABS = {
    "findings": ("Findings", "What is wrong, the evidence and the fix."),
    "trainer": ("What the trainer sees", "The training samples as rendered and tokenized."),
    "served": ("What is served", "Whether your server sends the tokens that were trained, and stops there."),
    "changes": (
        "What training changed",
        "The loss, and how far each layer and row moved from the base, or from another step.",
    ),
}


class DoctorPage(Page):
    shown_sources = ("model",)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # A model that fails to load never becomes part of the setup, and is the one that needs a doctor most.
        session.setup_changed.disconnect(self.invalidate)
        session.model.changed.connect(self.invalidate)
        self.diagnosis: Diagnosis | None = None
        self.repair_dialog: RepairDialog | None = None
        self._request: DoctorRequest | None = None
        self._filled: set[TrainerTab | ServedTab | ChangesTab] = set()
        self.job = Job(self, Lane.LONG)
        self.job.partial.connect(self._show)
        self.job.finished.connect(self._show)
        self.job.failed.connect(self._failed)
        self.job.cancelled.connect(self._stopped)
        session.assessment_changed.connect(self._show_verdict)

        self.verdict = VerdictBar()
        self.inputs = Inputs(session)
        self.own_card = self.inputs.models
        self.inputs.changed.connect(self.invalidate)
        self.inputs.data.show_notes_of(self.job)
        self.findings = FindingsTab(session)
        self.changes = ChangesTab(session)
        self.trainer = TrainerTab(session, self.inputs.data.file_button.click)
        self.served = ServedTab(session)
        self.served.changed.connect(self.invalidate)
        self.findings.behaviour_requested.connect(self._show_behaviour)
        self.trainer.rules.changed.connect(self.invalidate)
        self.findings.samples_requested.connect(self._show_samples)
        self.findings.repair_requested.connect(self.open_repair)
        self.tabs = QTabWidget()
        self.tabs.setAccessibleName("Views")
        self.tabs.tabBar().setDrawBase(False)
        self.again_button = button("Check again", self.refresh, "link", "Read the files again.")
        self.run_box = QCheckBox("Run the model")
        self.run_box.setToolTip(tip("Also check what it does: whether it stops, loops, or equals its base."))
        self.run_box.toggled.connect(self.invalidate)
        self.copy_button = button("Copy as Markdown", self._copy, "link", "All findings, for a bug report.")
        self.report_button = ReportButton(
            session,
            "doctor.html",
            lambda: partial(diagnosis_report, self.diagnosis) if self.diagnosis else None,
            "link",
            inputs=lambda: [self.diagnosis.base or ""] if self.diagnosis else [],
        )
        corner = QWidget()
        corner.setLayout(row(self.again_button, self.copy_button))
        self.inputs.settings.insertWidget(0, self.run_box)
        self.verdict.line.addWidget(self.report_button)
        self.tabs.setCornerWidget(corner)
        self.empty = EmptyState(
            "Drop a checkpoint, an adapter or a GGUF file on the window.\n"
            "Doctor reads its tokenizer, its configs and its rows, and says what is wrong.",
            ("Choose a folder…", self._browse),
        )
        status = JobStatus(self.job, "Examining the model")
        self.job.failed.connect(status.hide)  # the verdict says it
        self.setLayout(column(self.verdict, self.inputs, (self.tabs, 1), (self.empty, 1), status))
        for view, (title, purpose) in zip(
            (self.findings, self.trainer, self.served, self.changes), _TABS.values(), strict=True
        ):
            if layout := view.layout():
                layout.setContentsMargins(0, 6, 0, 0)
            self.tabs.setTabToolTip(self.tabs.addTab(view, title), tip(purpose))
        self.tabs.currentChanged.connect(self._fill_tab)

    def refresh(self) -> None:
        model = self.session.model
        self.job.cancel()
        self._request = self._asked(model.source) if model.status in ("ready", "failed") else None
        self._show(None)
        self.tabs.setVisible(bool(model.source))
        self.inputs.setVisible(bool(model.source or self.inputs.data.source()))
        self.empty.setVisible(not model.source)
        if self._request:
            self.verdict.say("Examining the model…")
            self.job.start(diagnose, self._request, self.session.background_extras)
        else:
            self.verdict.say("Opening the model…" if model.source else "Why is my fine-tune broken?")
        for view in self._filled:
            view.show_request(None)
        self._filled.clear()
        self._fill_tab()

    def _asked(self, model: str) -> DoctorRequest:
        rules = self.trainer.rules
        return replace(
            self.inputs.request(model),
            trainer=rules.trainer,
            loss=rules.loss,
            settings=rules.file,
            served=self.served.served,
            server=self.served.server,
            run=self.run_box.isChecked(),
        )

    def _fill_tab(self) -> None:
        view = self.tabs.currentWidget()
        if isinstance(view, TrainerTab | ServedTab | ChangesTab) and view not in self._filled:
            self._filled.add(view)
            view.show_request(self._request)

    def _show(self, diagnosis: Diagnosis | None) -> None:
        self.diagnosis = diagnosis
        self.findings.show_diagnosis(diagnosis)
        self.trainer.offer_findings(diagnosis.findings if diagnosis else ())
        self.copy_button.setEnabled(diagnosis is not None)
        self.report_button.setVisible(diagnosis is not None)
        self.inputs.offer_all_rows(bool(diagnosis and diagnosis.rows_checked < diagnosis.rows))
        self.inputs.show_settings(diagnosis.settings if diagnosis else None)
        if diagnosis and diagnosis.settings:
            self.trainer.rules.show_settings(diagnosis.settings)
        found_base = diagnosis.base if diagnosis else None
        self.inputs.base.field.setPlaceholderText(
            show_text(f"found: {found_base}") if found_base else BASE_HINT
        )
        self._show_verdict()

    def _show_verdict(self) -> None:
        if diagnosis := self.diagnosis:
            can_repair = any(each.repairable and each.severity != "info" for each in diagnosis.findings)
            self.verdict.say(
                show_text(diagnosis.verdict),
                diagnosis.tone,
                ("Repair… →", self.open_repair) if can_repair else self._offer_misfit(),
            )

    def _offer_misfit(self) -> Action | None:
        """Compare sends users here when A or B does not fit, which is not the model's own tokenizer."""
        session = self.session
        fits = session.assessment.fits if session.assessment and not self.inputs.serving.source else {}
        for side, chosen in session.setup.tokenizers.items():
            fails = side in fits and fits[side].verdict in ("partly", "does-not-fit")
            if fails and chosen.source != session.model.source:
                return f"Check it as served with {session.setup.names[side]} →", partial(
                    self.inputs.serving.set_source, chosen.source
                )
        return None

    def _failed(self, problem: Problem) -> None:
        self._show(None)
        self.verdict.say(show_text(str(problem)), "bad", ("Try again", self.refresh))

    def _stopped(self) -> None:
        self.verdict.say(
            "The examination was stopped before all checks had run.", "", ("Check again", self.refresh)
        )

    def _browse(self) -> None:
        if folder := files.ask_folder(self, "Choose a checkpoint or an adapter"):
            self.session.open("model", str(folder))

    def _copy(self) -> None:
        if self.diagnosis:
            QGuiApplication.clipboard().setText(as_markdown(self.diagnosis, self.session.quote_data))
            how = "with" if self.session.quote_data else "without"
            self.session.notify(f"Copied the findings as Markdown, {how} quotes from your data.")

    def slides(self, quote_data: bool) -> list[Slide]:
        if self.diagnosis and (self.job.running or not self.diagnosis.pending):
            return diagnosis_slides(self.diagnosis, quote_data)
        if self.job.running or self.session.model.status == "loading":
            return [working("verdict", "Examining the model…")]
        if self.session.model.source:
            return [missing("verdict", self.verdict.label.text(), "warning")]
        return [
            missing(
                "verdict", "No model is open. Press Esc, and drop a checkpoint or an adapter on the window."
            )
        ]

    def show_tab(self, name: str) -> None:
        self.tabs.setCurrentIndex(list(_TABS).index(name))

    def _show_samples(self, finding: Finding) -> None:
        self.trainer.show_finding(finding)
        self.show_tab("trainer")

    def _show_behaviour(self, finding: Finding) -> None:
        if self._request:
            open_finding(self.session, finding, self._request)

    def open_repair(self) -> None:
        if not self._request or not self.diagnosis:
            return
        dialog = self.repair_dialog = RepairDialog(self, self.session, self._request, self.diagnosis)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.accepted.connect(lambda: self._open_copy(dialog.folder.text().strip()))
        dialog.finding_requested.connect(self._show_finding)
        dialog.open()

    def _show_finding(self, code: str) -> None:
        self.show_tab("findings")
        self.findings.pick(code)

    def _open_copy(self, folder: str) -> None:
        session = self.session
        if session.a.source == session.model.source:
            session.open("a", "")  # so that it follows the new model
        session.open("model", folder)
        self.inputs.serving.set_source("")
        self.served.picker.set_source("")  # so that the copy's own Modelfile is checked

    def save_state(self) -> dict[str, Any]:
        return (
            self.inputs.save_state()
            | self.trainer.rules.save_state()
            | {
                "tab": list(_TABS)[self.tabs.currentIndex()],
                "symptom": self.findings.symptom.currentData(),
                "serving": self.served.save_state(),
                "before": self.changes.before.source,
            }
        )

    def restore_state(self, state: dict[str, Any]) -> None:
        self.inputs.restore_state(state)
        self.trainer.rules.restore_state(state)
        self.served.restore_state(served if isinstance(served := state.get("serving"), dict) else {})
        self.changes.before.set_source(state.get("before"))
        self.findings.symptom.setCurrentIndex(
            max(0, self.findings.symptom.findData(str(state.get("symptom"))))
        )
        if str(state.get("tab")) in _TABS:
            self.show_tab(state["tab"])

    def accept_drop(self, path: Path) -> bool:
        if path.name == "training_args.bin" or path.suffix.lower() in (".yaml", ".yml"):
            self.trainer.rules.set_file(str(path))
            return True
        if wanted := is_data(path):
            self.inputs.data.open(path)
        return wanted
