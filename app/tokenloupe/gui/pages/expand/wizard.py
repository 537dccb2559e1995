"""The wizard's frame: the row of steps, the current step, and Back and Next."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from tokenloupe.gui.pages.expand.state import WizardState
from tokenloupe.gui.pages.expand.steps import STEPS, Step
from tokenloupe.gui.session import Session
from tokenloupe.gui.theme import scaled
from tokenloupe.gui.turns import PAUSE, Steps
from tokenloupe.gui.widgets.frame import Frame
from tokenloupe.gui.widgets.text import ElidedLabel, button, column, row


class Wizard(QWidget):
    closed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Add tokens")
        self.steps: list[Step] = []
        self.step_buttons: list[QPushButton] = []
        self.index = 0

    def assemble(self, state: WizardState, session: Session) -> Steps:
        self._stack, self.hint = QStackedWidget(), ElidedLabel(role="muted")
        self.setLayout(layout := column((self._stack, 1)))
        for index, kind in enumerate(STEPS):
            self.steps.append(step := kind(state, session))
            yield from step.assemble()
            link = button(f"{index + 1}  {step.title}", partial(self.go_to, index), tooltip=step.summary)
            link.setCheckable(True)
            self.step_buttons.append(link)
            self._stack.addWidget(Frame(step))
            yield PAUSE
        self.close_button = button("Close", self.closed.emit, "quiet", "Your choices are kept")
        self.back_button = button("Back", lambda: self.go_to(self.index - 1))
        self.next_button = button("Next", lambda: self.go_to(self.index + 1), "primary")
        self.hint.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        bar = row(
            *self.step_buttons,
            (self.hint, 1),
            self.close_button,
            self.back_button,
            self.next_button,
            spacing=4,
        )
        layout.addLayout(bar)
        for step in self.steps:
            step.changed.connect(self._update)

    @property
    def step(self) -> Step:
        return self.steps[self.index]

    def _furthest(self) -> int:
        """The first step that is not done, or the last one."""
        return next((index for index, step in enumerate(self.steps) if step.blocker()), len(self.steps) - 1)

    def go_to(self, index: int) -> None:
        if (index := max(0, min(index, self._furthest()))) != self.index:
            self.step.leave()
        self.index = index
        self._stack.setCurrentIndex(index)
        self.step.enter()
        self._update()

    def restart(self) -> None:
        """After the model or the whole state was replaced."""
        for step in self.steps:
            step.reset()
        self.go_to(0)

    def minimumSizeHint(self) -> QSize:
        """As with numbers alone. While hidden it is not resized, and its titles would widen the page."""
        return QSize(scaled(600), super().minimumSizeHint().height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._name_steps()

    def _name_steps(self) -> None:
        """Where space is short, only the current step keeps its title."""
        has_room = self.width() >= scaled(100 * len(self.steps) + 250)
        for index, (link, step) in enumerate(zip(self.step_buttons, self.steps, strict=True)):
            link.setText(f"{index + 1}  {step.title}" if has_room or index == self.index else str(index + 1))
            link.setAccessibleName(f"Step {index + 1}: {step.title}")

    def _update(self) -> None:
        self._name_steps()
        furthest, is_last = self._furthest(), self.index == len(self.steps) - 1
        for index, link in enumerate(self.step_buttons):
            link.setChecked(index == self.index)
            link.setEnabled(index <= max(furthest, self.index))
        self.back_button.setEnabled(self.index > 0)
        self.next_button.setEnabled(self.index < furthest)
        self.next_button.setVisible(not is_last)
        self.hint.show_text("" if is_last or self.index < furthest else self.steps[furthest].blocker())
