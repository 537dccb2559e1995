"""What the wizard expects of a step."""

from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from tokenloupe.gui.pages.expand.state import WizardState
from tokenloupe.gui.session import Session
from tokenloupe.gui.turns import PAUSE, Steps
from tokenloupe.gui.widgets.card import VerdictBar
from tokenloupe.gui.widgets.text import Item, column


class Step(QWidget):
    """A view of the shared state. It writes the user's choices there as they are made."""

    title: ClassVar[str]
    summary: ClassVar[str]  # one sentence for the Expand page
    changed = Signal()  # `blocker` may have changed

    def __init__(self, state: WizardState, session: Session) -> None:
        super().__init__()
        self.state, self.session = state, session
        self.verdict = VerdictBar()

    def assemble(self) -> Steps:
        """Build, part by part, what would keep the constructor long."""
        yield PAUSE

    def lay_out(self, *items: Item) -> None:
        self.setLayout(column(self.verdict, *items))

    def enter(self) -> None:
        """Show the state as it is now, and start whatever work is out of date."""

    def leave(self) -> None:
        """Stop work that only this step needs."""

    def reset(self) -> None:
        """The model or the whole state was replaced: stop all work, and drop its results."""

    def blocker(self) -> str:
        """Why the wizard cannot go past this step; empty if it can."""
        return ""

    def accept_drop(self, path: Path) -> bool:
        return False

    def save_state(self) -> dict[str, Any]:
        """Choices that `WizardState` does not hold."""
        return {}

    def restore_state(self, saved: dict[str, Any]) -> None:
        """The inverse of `save_state`."""
