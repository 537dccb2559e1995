"""The wizard's frame: the row of steps, the current step, and Back and Next."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from tokenloupe.expansion.workflow import Step, Workflow
from tokenloupe.gui.pages.expand.model_reader import ModelReader
from tokenloupe.gui.pages.expand.steps import STEPS, StepView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.widgets.text import ElidedLabel, button, column, row

_ORDER = list(Step)


class Wizard(QWidget):
    closed = Signal()

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Add tokens")
        self._state = state
        self.index = 0
        self._wants_preview = False  # it was asked for before the check had finished
        self.steps = [view(state, session) for view in STEPS]
        self.step_buttons = []
        self._stack = QStackedWidget()
        for index, step in enumerate(self.steps):
            link = button(f"{index + 1}  {step.title}", partial(self.go_to, index), tooltip=step.summary)
            link.setAccessibleName(f"Step {index + 1}: {step.title}")
            link.setCheckable(True)
            self.step_buttons.append(link)
            self._stack.addWidget(Frame(step))
            step.changed.connect(self._update)
        self.reader = ModelReader(state)
        self.reader.settled.connect(lambda: self.go_to(self.index + self._wants_preview))
        self.close_button = button("Close", self.closed.emit, "quiet", "Your choices are kept")
        self.back_button = button("Back", lambda: self.go_to(self.index - 1))
        self.next_button = button("Next", lambda: self.go_to(self.index + 1), "primary")
        self.hint = ElidedLabel(role="muted")
        self.hint.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        moves = self.close_button, self.back_button, self.next_button
        bar = row(*self.step_buttons, (self.hint, 1), *moves, spacing=4)
        self.setLayout(column((self._stack, 1), self.reader, bar))

    @property
    def step(self) -> StepView:
        return self.steps[self.index]

    def _reach(self) -> int:
        """The last step that can be asked for. Nobody has to wait for the check in order to pass it."""
        furthest = self._state.furthest
        return _ORDER.index(Step.PREVIEW if furthest is Step.CHECK and not self._state.review else furthest)

    def go_to(self, wanted: int) -> None:
        index = max(0, min(wanted, _ORDER.index(self._state.furthest)))
        if index != self.index:
            self.step.leave()
        self.index = index
        self._wants_preview = wanted > index and self._reach() > index
        self._stack.setCurrentIndex(index)
        self.step.enter()
        self._update()

    def restart(self) -> None:
        """After the model or all choices were replaced."""
        self._wants_preview = False
        self.reader.reset()
        for step in self.steps:
            step.reset()
        self.go_to(0)

    def _update(self) -> None:
        if self._wants_preview and self._state.review:
            self.go_to(_ORDER.index(Step.PREVIEW))
            return
        if self.index and self._state.review:
            self.reader.begin()
        reach, is_last = self._reach(), self.index == len(self.steps) - 1
        for index, link in enumerate(self.step_buttons):
            link.setChecked(index == self.index)
            link.setEnabled(index <= max(reach, self.index))
        self.back_button.setEnabled(self.index > 0)
        self.next_button.setEnabled(self.index < reach)
        self.next_button.setVisible(not is_last)
        self.hint.show_text(
            "" if is_last or self.index < reach else self._state.blocker(self._state.furthest)
        )
