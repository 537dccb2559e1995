"""The last step: the written model against its original, and optionally an adapter on top of it."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox

from tokenloupe.core.display import show_text
from tokenloupe.expansion.adapters import TrainedAdapter, adapter_folder, train_adapter
from tokenloupe.expansion.workflow import Step, Workflow
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.pages.expand.loss_plot import LossPlot
from tokenloupe.gui.pages.expand.proof.evaluation_panel import EvaluationPanel
from tokenloupe.gui.pages.expand.steps.base import StepView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import Label, button, column, row

_ADAPTER = (
    "Go on training through PEFT. The adapter is written beside the expanded model, and then evaluated."
)


class ProveStep(StepView):
    key = Step.PROVE
    title = "Prove"
    summary = "Hear both models answer, measure them on held-out text, and save a report."

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__(state, session)
        self._shown: object = None
        self.panel = EvaluationPanel(self.session, self.verdict)
        self.training = Job(self, Lane.LONG)
        self.kind = QComboBox()
        self.plot = LossPlot()
        self.kind.setAccessibleName("Adapter")
        self.kind.addItem("New rows and LoRA", "lora")
        self.kind.addItem("Prefix tuning", "prefix")
        self.adapter_button = button("Train an adapter", self._train, tooltip=_ADAPTER)
        self.plot.setFixedHeight(120)
        self.plot.hide()
        self.status = JobStatus(self.training, "Starting")
        self._adapter_controls = Label("Adapter", tooltip=_ADAPTER), self.kind, self.adapter_button
        controls = row(*self._adapter_controls, (self.status, 1), None)
        self.panel.more.addLayout(column(controls, self.plot))
        self.training.partial.connect(self.plot.add)
        self.training.running_changed.connect(self.plot.setVisible)
        self.training.running_changed.connect(self.adapter_button.setDisabled)
        self.training.finished.connect(self._trained)
        self.lay_out((self.panel, 1))

    def enter(self) -> None:
        if (exported := self.state.exported) and exported is not self._shown:
            self._shown = exported
            self.training.cancel()
            self.panel.set_pair(self.state.model, exported.out)
            self.panel.offer(self.state.data, exported.has_held_out)
            for widget in self._adapter_controls:
                widget.setVisible(not exported.batch.renumbering)
        self.panel.announce()

    def reset(self) -> None:
        self._shown = None
        self.training.cancel()
        self.panel.set_pair("", "")

    def save_state(self) -> dict[str, Any]:
        return self.panel.save_state()

    def restore_state(self, saved: dict[str, Any]) -> None:
        self.panel.restore_state(saved)

    def _train(self) -> None:
        state, kind = self.state, self.kind.currentData()
        if state.data is None:
            self.status.show_problem("An adapter needs a corpus. Choose one on the first step.")
        elif state.exported:
            self.plot.restart()
            out = adapter_folder(Path(state.exported.out), kind)
            self.training.start(
                train_adapter,
                state.model,
                state.exported.out,
                state.data,
                kind,
                state.settings,
                state.seed,
                out,
            )

    def _trained(self, adapter: TrainedAdapter) -> None:
        self.session.notify(f"Wrote {show_text(adapter.out)}. It reloads to the same logits.")
        self.panel.set_pair(self.state.model, adapter.out)
        self.panel.start()
