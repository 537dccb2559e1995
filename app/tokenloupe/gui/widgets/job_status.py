"""A job's progress with a way to cancel it, and its failure with the way out. Hidden otherwise."""

from dataclasses import replace

from PySide6.QtWidgets import QProgressBar, QWidget

from tokenloupe.core import wording
from tokenloupe.core.display import show_text
from tokenloupe.core.progress import Progress
from tokenloupe.gui.jobs import Job
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, row, set_tone
from tokenloupe.workers.messages import Problem


class JobStatus(QWidget):
    def __init__(self, job: Job, message: str = "Working") -> None:
        super().__init__()
        self._first_step = Progress(message)
        self._furthest = 0.0
        self.label = ElidedLabel(role="muted")
        self.problem = Label(wrap=True)
        set_tone(self.problem, "bad")
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedWidth(140)
        self.bar.setAccessibleName(message)
        self.cancel_button = button("Cancel", job.cancel, "link")
        self.setLayout(row((self.problem, 1), (self.label, 1), self.bar, self.cancel_button))
        self.hide()
        job.running_changed.connect(self._running_changed)
        job.progressed.connect(self._show_progress)
        job.failed.connect(self.show_problem)

    def show_problem(self, problem: Problem | str) -> None:
        self.problem.setText("✕ " + show_text(wording.without_flags(str(problem))))
        self._show_parts(running=False)
        self.show()

    def _running_changed(self, running: bool) -> None:
        self.problem.clear()
        self._furthest = 0
        if running:  # a bar paints at once, and would seem to start again as the job ends
            self._show_progress(self._first_step)
        self._show_parts(running=True)
        self.setVisible(running)

    def _show_parts(self, running: bool) -> None:
        self.problem.setVisible(not running)
        for widget in (self.label, self.bar, self.cancel_button):
            widget.setVisible(running)

    def _show_progress(self, step: Progress) -> None:
        self._furthest = max(self._furthest, step.overall)  # a job that needs a download starts again
        step = replace(step, overall=self._furthest)
        self.label.show_text(show_text(wording.progress(step)))
        show_on_bar(self.bar, step)


def show_on_bar(bar: QProgressBar, step: Progress) -> None:
    bar.setRange(0, 1000 if step.overall else 0)
    bar.setValue(round(1000 * step.overall))
