"""What the wizard expects of a step."""

from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tokenloupe.expansion.recipe import Way
from tokenloupe.expansion.workflow import Step, Workflow
from tokenloupe.formats.data import DataSource
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import VerdictBar
from tokenloupe.gui.widgets.text import Item, column


class StepView(QWidget):
    """It writes the user's choices to the workflow as they are made, and shows what the workflow holds."""

    key: ClassVar[Step]
    title: ClassVar[str]
    summary: ClassVar[str]  # one sentence
    changed = Signal()  # what blocks a step may have changed

    def __init__(self, state: Workflow, session: Session) -> None:
        super().__init__()
        self.state = state
        self.session = session
        self.verdict = VerdictBar()

    @property
    def name(self) -> str:
        """Under which a workspace keeps its state."""
        return self.key.value

    def lay_out(self, *items: Item) -> None:
        self.setLayout(column(self.verdict, *items))

    def enter(self) -> None:
        """Show the workflow as it is now, and start whatever work is out of date."""

    def leave(self) -> None:
        """Stop work that only this step needs."""

    def reset(self) -> None:
        """The model or all choices were replaced: stop all work."""

    def accept_drop(self, path: Path) -> bool:
        return False

    def save_state(self) -> dict[str, Any]:
        """Choices that the workflow does not hold."""
        return {}

    def restore_state(self, saved: dict[str, Any]) -> None:
        """The inverse of `save_state`."""


class FirstStep(StepView):
    """One of the ways into the wizard. Each has a corpus of its own."""

    key = Step.TERMS
    way: ClassVar[Way]
    offer: ClassVar[str]  # its button on the Expand page

    @property
    def name(self) -> str:
        return self.way

    def take_data(self, data: DataSource | None) -> None:
        if self.state.way == self.way:
            self.state.data = data
