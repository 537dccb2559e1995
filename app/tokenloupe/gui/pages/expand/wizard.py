"""The wizard's frame: the row of steps, the current step, and Back and Next."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from tokenloupe.expansion.recipe import Way
from tokenloupe.expansion.workflow import Step, Workflow
from tokenloupe.gui.pages.expand.model_reader import ModelReader
from tokenloupe.gui.pages.expand.steps import STEPS, StepView
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.widgets.text import ElidedLabel, button, column, row, tip

_ORDER = list(Step)


class Wizard(QWidget):
    closed = Signal()

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Change the vocabulary")
        self._state = state
        self.index = 0
        self._wants_preview = False  # it was asked for before the check had finished
        kinds = dict.fromkeys(view for views in STEPS.values() for view in views)
        self.views = {view: view(state, session) for view in kinds}
        self._frames = {step: Frame(step) for step in self.views.values()}
        self._stack = QStackedWidget()
        for step, frame in self._frames.items():
            self._stack.addWidget(frame)
            step.changed.connect(self._update)
        self.step_buttons = [button("", partial(self.go_to, index)) for index in range(len(Step))]
        for link in self.step_buttons:
            link.setCheckable(True)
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
    def steps(self) -> list[StepView]:
        return [self.views[view] for view in STEPS[self._state.way]]

    def choose(self, way: Way) -> None:
        """Take another way in. The choices made for the others are kept."""
        if way != self._state.way:
            self.step.leave()
            self._state.way = way
            self._state.out = ""
            self._wants_preview = False
            self.index = 0
            self.reader.reset()

    @property
    def step(self) -> StepView:
        return self.steps[self.index]

    def _reach(self) -> int:
        """The last step that can be asked for. Terms can go on before their check has ended."""
        furthest = self._state.furthest
        is_checking = furthest is Step.CHECK and self._state.way == "terms" and not self._state.checked
        return _ORDER.index(Step.PREVIEW if is_checking else furthest)

    def go_to(self, wanted: int) -> None:
        index = max(0, min(wanted, _ORDER.index(self._state.furthest)))
        if index != self.index:
            self.step.leave()
        self.index = index
        self._wants_preview = wanted > index and self._reach() > index
        self._stack.setCurrentWidget(self._frames[self.step])
        self.step.enter()
        self._update()

    def restart(self) -> None:
        """After the model or all choices were replaced."""
        self._wants_preview = False
        self.reader.reset()
        for step in self.views.values():
            step.reset()
        self.go_to(0)

    def _update(self) -> None:
        if self._wants_preview and self._state.checked:
            self.go_to(_ORDER.index(Step.PREVIEW))
            return
        if self.index and self._state.checked:
            self.reader.begin()
        reach, is_last = self._reach(), self.index == len(self.steps) - 1
        for index, (link, step) in enumerate(zip(self.step_buttons, self.steps, strict=True)):
            link.setText(f"{index + 1}  {step.title}")
            link.setToolTip(tip(step.summary))
            link.setAccessibleName(f"Step {index + 1}: {step.title}")
            link.setChecked(index == self.index)
            link.setEnabled(index <= max(reach, self.index))
        self.back_button.setEnabled(self.index > 0)
        self.next_button.setEnabled(self.index < reach)
        self.next_button.setVisible(not is_last)
        self.hint.show_text(
            "" if is_last or self.index < reach else self._state.blocker(self._state.furthest)
        )
