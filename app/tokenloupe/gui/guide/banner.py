"""The strip that tells each step of a guided example. The user's own work comes back afterwards."""

from pathlib import Path

from PySide6.QtCore import Signal

from tokenloupe.examples import Example
from tokenloupe.gui.guide import TOUR_TITLES, debugging, expanding, families
from tokenloupe.gui.guide.dialogs import DialogKeeper
from tokenloupe.gui.guide.talk import Talk, slide_key, step_of
from tokenloupe.gui.jobs import Job, Lane
from tokenloupe.gui.page_stack import PageStack
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.job_status import JobStatus
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, set_tone
from tokenloupe.gui.workspace import Workspace
from tokenloupe.report.slides.slide import Slide, missing, working

_TOURS = dict(zip(TOUR_TITLES, (debugging.TOUR, families.TOUR, expanding.TOUR), strict=True))


class GuideBanner(Card):
    slides_requested = Signal()

    def __init__(self, pages: PageStack) -> None:
        super().__init__()
        self.setAccessibleName("Guided example")
        set_tone(self, "info")
        self._pages = pages
        self._title = TOUR_TITLES[0]
        self.index = -1
        self._page = ""  # that the step is on
        self._example: Example | None = None
        self._talk: Talk | None = None
        self._has_run_ahead = False
        self.interrupted_work: Workspace | None = None
        self.job = Job(self, Lane.SOLO)
        self.job.finished.connect(self._prepared)
        self.job.cancelled.connect(self.leave)
        self.heading = ElidedLabel(role="badge")
        self.text = Label(wrap=True)
        self.unmet = Label(role="badge")
        set_tone(self.unmet, "warning")
        self.next_button = button("Continue", self._next, "primary")
        self.stay_button = button("Stay here", self._stay, tooltip="Close the guide and keep what is open")
        self.leave_button = button(
            "Back to my work", self.leave, "link", "Reopen what was open before the guide"
        )
        self.slides_button = button(
            "As slides", self.slides_requested.emit, "link", "Present this example (F11)"
        )
        self._dialogs = DialogKeeper(self, self.text)
        self.body.setContentsMargins(14, 6, 10, 6)
        words = column(
            row(self.heading, self.unmet, None, self.slides_button, self.leave_button),
            self.text,
            JobStatus(self.job, "Preparing the example"),
            spacing=1,
        )
        self.body.addLayout(row((words, 1), self.stay_button, self.next_button))

    def begin(self, title: str) -> None:
        self.interrupted_work = self.interrupted_work or self._pages.capture()
        self._title = title
        self._example = None
        self._talk = None
        self.index = -1
        self.heading.setText(title)
        self.unmet.clear()
        for widget in (self.text, self.next_button, self.stay_button):
            widget.hide()
        self.show()
        self.job.start(_TOURS[title].prepare)

    def _prepared(self, example: Example) -> None:
        self._example = example
        self._talk = Talk(_TOURS[self._title], example, self._pages)
        self._show_step(0)

    def _next(self) -> None:
        assert self._example and self._talk
        step = _TOURS[self._title].steps[self.index]
        if step.needs(self._pages, self._example):
            self._talk.keep(self.index)
            self._show_step(self.index + 1)
        else:
            self.unmet.setText(step.unmet)

    def _show_step(self, index: int, is_attended: bool = True) -> None:
        assert self._example and self._talk
        self._talk.forget_from(index)
        self._has_run_ahead = not is_attended
        steps = _TOURS[self._title].steps
        self.index = index
        offline = " · on the small built-in model, as nothing could be downloaded" * self._example.is_built_in
        self.heading.setText(f"{self._title} · part {index + 1} of {len(steps)}{offline}")
        self.text.setText(steps[index].text)
        self.text.show()
        self.next_button.setVisible(index + 1 < len(steps))
        self.stay_button.setVisible(index + 1 == len(steps))
        self.unmet.clear()
        show = steps[index].show if is_attended else steps[index].unattended or steps[index].show
        show(self._pages, self._example)
        self._page = self._pages.page_name
        self._dialogs.tidy()

    @property
    def is_on_example(self) -> bool:
        """False once the user has opened something of their own, which running ahead would replace."""
        if self.isHidden() or not (example := self._example):
            return not self.isHidden()
        sources = {slot.source for slot in self._pages.session.slots.values()} - {
            "",
            *example.sources.values(),
        }
        return all(example.folder and Path(source).is_relative_to(example.folder) for source in sources)

    @property
    def first_slide(self) -> str:
        """The key of the slide that tells the current step."""
        later = list(enumerate(_TOURS[self._title].steps))[max(0, self.index) :]
        return next((slide_key(at, step.keys[0]) for at, step in later if step.keys), "")

    def slides(self, quote_data: bool) -> list[Slide]:
        """The whole example. Asking for them is what moves it on."""
        if self._talk is None:
            failed = missing(slide_key(0), "The example could not be prepared. Press Esc to see why.", "bad")
            return [working(slide_key(0), "Preparing the example…") if self.job.running else failed]
        self._pages.show_page(self._page)  # a page that is not shown does no work
        self._talk.advance(self.index, lambda index: self._show_step(index, is_attended=False))
        return self._talk.slides(self.index, quote_data)

    def return_from(self, slide: Slide) -> None:
        """After the slides: show the page behind the one that was on."""
        if self._has_run_ahead and step_of(slide.key) < self.index:
            self._show_step(step_of(slide.key))

    def leave(self) -> None:
        work = self.interrupted_work
        self._close()
        if work and self.index >= 0:
            self._pages.restore(work)

    def _stay(self) -> None:
        if self.is_on_example:
            self._pages.session.mark_as_example()
        self._close()

    def _close(self) -> None:
        self.interrupted_work = None
        self.job.cancel()
        self.hide()
