"""The card for the second model. The window shows it beside the model's own."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QMenu

from tokenloupe.core.display import show_text
from tokenloupe.core.errors import Choice
from tokenloupe.gui.session import Session
from tokenloupe.gui.widgets.card import Card
from tokenloupe.gui.widgets.source_picker import SourcePicker
from tokenloupe.gui.widgets.text import ElidedLabel, Label, button, column, row, set_tone

_HINT = "Any checkpoint, adapter or training step"


class AgainstCard(Card):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Against")
        self._session = session
        self.is_alone = False
        self._base: str | None = None
        self._letter = Label("vs", "slot", tooltip="The model to compare with")
        self._letter.setAlignment(Qt.AlignmentFlag.AlignCenter)
        set_tone(self._letter, "a")
        self.picker = SourcePicker("Against", "", _HINT, suggest=self._suggestions)
        self.picker.field.setProperty("role", "source")
        self.picker.chosen.connect(self._chosen)
        self.picker.menu_opening.connect(self._extend_menu)
        self.detail = ElidedLabel(role="muted")
        self.base_button = button("Use it", lambda: self.picker.choose(self._base or ""), "link")
        self.body.setContentsMargins(10, 7, 8, 7)
        lines = column(self.picker, row((self.detail, 1), self.base_button, spacing=4), spacing=1)
        self.body.addLayout(row(self._letter, (lines, 1), spacing=10))
        self.body.addStretch()
        self._letter.setFixedSize(32, 32)
        self.show_base(None, is_used=False)

    @property
    def against(self) -> str | None:
        """As a `Request` takes it."""
        return "" if self.is_alone else self.picker.source or None

    def set_against(self, against: str | None) -> None:
        """Without a signal."""
        self.is_alone = against == ""
        self.picker.show_source(against or "")
        self.show_base(self._base, is_used=True)

    def show_base(self, base: str | None, is_used: bool, has_looked: bool = False) -> None:
        """`base` is the one that the model's files name."""
        self._base = base
        by_default = self.against is None
        is_absent = bool(by_default and base and not is_used)
        empty = "Against: its base" if by_default else "Against: nothing"
        self.picker.field.setPlaceholderText(show_text(base) if by_default and base and is_used else empty)
        detail = f"Its base is {base}, which has not been run" if is_absent else _HINT
        if base and not is_absent and self.against in (None, base):
            detail = "Its base, as its own files say"
        elif by_default and has_looked and not base:
            detail = "Its files name no base, so it runs alone. Choose one here."
        self.detail.show_text(show_text(detail))
        self.base_button.setVisible(is_absent)

    def _suggestions(self) -> list[Choice]:
        summary = self._session.model.summary
        own = [Choice(f"Its base: {self._base}", self._base)] if self._base else []
        return [*own, *(summary.alternatives if summary else ()), *self._session.tokenizer_choices()]

    def _extend_menu(self, menu: QMenu) -> None:
        action = menu.addAction("Run the model alone")
        action.setCheckable(True)
        action.setChecked(self.is_alone)
        action.triggered.connect(self._run_alone)

    def _run_alone(self, is_alone: bool) -> None:
        self.set_against("" if is_alone else None)
        self.changed.emit()

    def _chosen(self, source: str) -> None:
        self.set_against(source or None)
        self.changed.emit()
