"""Pasted IDs as running text, under A and under B."""

from PySide6.QtWidgets import QPlainTextEdit, QWidget

from tokenloupe.compare.comparison import Decoded
from tokenloupe.compare.decoding import Reading
from tokenloupe.compare.sense import sense
from tokenloupe.core.display import defuse, shorten
from tokenloupe.core.wording import count
from tokenloupe.gui.widgets.card import Card, EmptyState
from tokenloupe.gui.widgets.text import ElidedLabel, Label, column, row, set_tone
from tokenloupe.sources import SIDES, Side

_MOST_CHARACTERS = 12_000  # Qt lays a paragraph out in one go
_MOST_MISMATCHES = 20
_SENSES = {
    "text": ("✓ reads as text", "good"),
    "jumble": ("✕ a jumble", "bad"),
    "cannot-tell": ("? text or jumble cannot be told", ""),
}


class _Pane(QWidget):
    def __init__(self, side: Side) -> None:
        super().__init__()
        self._name = side.upper()
        title = Label(f"Under {self._name}", "title")
        set_tone(title, side)
        self.badge = ElidedLabel(role="badge")
        self.text = QPlainTextEdit(readOnly=True)
        self.text.setAccessibleName(f"Decoded under {self._name}")
        self.text.setMinimumHeight(30)
        self.finding = ElidedLabel(role="muted")
        self.setLayout(column(row(title, (self.badge, 1)), (self.text, 1), self.finding, spacing=3))

    def show_reading(self, reading: Reading) -> None:
        badge, tone = _SENSES[sense(reading.log_odds)]
        self.badge.show_text(badge)
        set_tone(self.badge, tone)
        lines = []
        for each in reading.lists:
            lines.append(f"{each.name}: {each.text}" if each.name and len(reading.lists) > 1 else each.text)
            lines[-1] += "" if each.loss_text is None else f"\nwith loss: {each.loss_text}"
        self.text.setPlainText(defuse(shorten("\n\n".join(lines), _MOST_CHARACTERS)))
        findings = [reading.range_sentence(self._name)] if reading.without_token else []
        findings += map(str, reading.mismatches[:_MOST_MISMATCHES])
        more = len(reading.mismatches) + bool(reading.without_token) - 1
        summary = findings[0] if findings else "Encoding this text gives the same IDs."
        self.finding.show_text(
            summary + f" And {count(more, 'other place')}." * (more > 0), "\n".join(findings)
        )


class DecodedCard(Card):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Decoded text")
        self.panes = {side: _Pane(side) for side in SIDES}
        self.body.setContentsMargins(14, 7, 14, 6)
        self.empty = EmptyState("The text that the IDs spell appears here, under A and under B.")
        self.body.addWidget(self.empty)
        self.body.addLayout(row(*((pane, 1) for pane in self.panes.values()), spacing=14))
        self.show_decoded(None)

    def show_decoded(self, decoded: Decoded | None) -> None:
        readings = decoded.readings if decoded else {}
        self.empty.setVisible(not readings)
        for side, pane in self.panes.items():
            pane.setVisible(side in readings)
            if side in readings:
                pane.show_reading(readings[side])
