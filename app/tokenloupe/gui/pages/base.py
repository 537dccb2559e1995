"""What the window expects of a page."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from tokenloupe.gui.session import Session
from tokenloupe.gui.slot import SlotName

if TYPE_CHECKING:
    from tokenloupe.report.slides.slide import Slide


class Page(QWidget):
    shown_sources: tuple[SlotName, ...] = ("a", "b", "model")  # the cards above the page; () hides the row
    own_card: QWidget | None = None  # a source of this page alone, which is shown beside those cards
    shown_sources_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._outdated = True
        session.setup_changed.connect(self.invalidate)

    def show_sources(self, names: tuple[SlotName, ...]) -> None:
        """For a page whose views use different sources."""
        if names != self.shown_sources:
            self.shown_sources = names
            self.shown_sources_changed.emit()

    def invalidate(self) -> None:
        """Refresh now if the page is on screen, else when it next is. Connect other signals as needed."""
        self._outdated = not self.isVisible()
        if not self._outdated:
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._outdated:
            self.invalidate()

    def refresh(self) -> None:
        """Drop results that came from other sources, and start the jobs that fill the page."""

    def slides(self, quote_data: bool) -> list["Slide"]:
        """The page's results as slides; at least one, if only to say what to do.

        It is asked several times a second while presenting, and may start work that a slide needs.
        Without `quote_data`, the slides are for a file that will be shared.
        """
        from tokenloupe.report.slides.slide import missing

        return [missing("", "This page has no slides. Ctrl+1 to Ctrl+6 go to another.")]

    def save_state(self) -> dict[str, Any]:
        """The user's choices as JSON values, for workspaces. No results."""
        return {}

    def restore_state(self, state: dict[str, Any]) -> None:
        """The inverse of `save_state`. Keys may be missing."""

    def accept_drop(self, path: Path) -> bool:
        """Take a file dropped on the page. If it declines, the window opens the file as a source."""
        return False
