"""The strip that tells each step of a guided example. The user's own work comes back afterwards."""

from tokenloupe.examples import Example
from tokenloupe.gui.guide import TOUR_TITLES, debugging, expanding, families
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import Label, button, column, row, set_tone
from tokenloupe.gui.workspace import Workspace

_TOURS = dict(zip(TOUR_TITLES, (debugging.TOUR, families.TOUR, expanding.TOUR), strict=True))


class GuideBanner(Card):
    def __init__(self, pages: PageStack) -> None:
        super().__init__()
        self.setAccessibleName("Guided example")
        set_tone(self, "info")
        self._pages = pages
        self._title = TOUR_TITLES[0]
        self.index = -1
        self._example: Example | None = None
        self.interrupted_work: Workspace | None = None
        self.job = Job(self, Lane.SOLO)
        self.job.finished.connect(self._prepared)
        self.job.cancelled.connect(self.leave)
        self.heading = Label(role="badge")
        self.text = Label(wrap=True)
        self.unmet = Label(role="badge")
        set_tone(self.unmet, "warning")
        self.next_button = button("Continue", self._next, "primary")
        self.stay_button = button("Stay here", self._close, tooltip="Close the guide and keep what is open")
        self.leave_button = button(
            "Back to my work", self.leave, "link", "Reopen what was open before the guide"
        )
        self.body.setContentsMargins(14, 6, 10, 6)
        words = column(
            row(self.heading, self.unmet, None),
            self.text,
            JobStatus(self.job, "Preparing the example"),
            spacing=1,
        )
        self.body.addLayout(row((words, 1), self.leave_button, self.stay_button, self.next_button))

    def begin(self, title: str) -> None:
        self.interrupted_work = self.interrupted_work or self._pages.capture()
        self._title = title
        self._example = None
        self.index = -1
        self.heading.setText(title)
        self.unmet.clear()
        for widget in (self.text, self.next_button, self.stay_button):
            widget.hide()
        self.show()
        self.job.start(_TOURS[title].prepare)

    def _prepared(self, example: Example) -> None:
        self._example = example
        self._show_step(0)

    def _next(self) -> None:
        assert self._example is not None
        step = _TOURS[self._title].steps[self.index]
        if step.needs(self._pages, self._example):
            self._show_step(self.index + 1)
        else:
            self.unmet.setText(step.unmet)

    def _show_step(self, index: int) -> None:
        assert self._example is not None
        steps = _TOURS[self._title].steps
        self.index = index
        offline = " · on the small built-in model, as nothing could be downloaded" * self._example.is_built_in
        self.heading.setText(f"{self._title} · part {index + 1} of {len(steps)}{offline}")
        self.text.setText(steps[index].text)
        self.text.show()
        self.next_button.setVisible(index + 1 < len(steps))
        self.stay_button.setVisible(index + 1 == len(steps))
        self.unmet.clear()
        steps[index].show(self._pages, self._example)

    def leave(self) -> None:
        work = self.interrupted_work
        self._close()
        if work and self.index >= 0:
            self._pages.restore(work)

    def _close(self) -> None:
        self.interrupted_work = None
        self.job.cancel()
        self.hide()
