"""Labels, buttons and tooltips in which users' text stays text. Roles and tones are styled in theme.qss."""

import html
from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QLayout, QPushButton, QVBoxLayout, QWidget

from tokenloupe.core.display import before_number, defuse, figures

_MOST_KEPT_WIDTH = 240  # a line that needs more for its numbers should wrap


def tip(text: str) -> str:
    """For every `setToolTip`: Qt would otherwise read `<s>` as markup. It also makes long tips wrap."""
    return f"<p style='white-space:pre-wrap'>{html.escape(defuse(text))}</p>" if text else ""


def literal(text: str) -> str:
    """For the text of a button, menu item or tab, where `&` marks a shortcut."""
    return defuse(text).replace("&", "&&")


def elide(metrics: QFontMetrics, text: str, width: int) -> str:
    """For all text that gives way: "50,257" is shown whole or not at all, never as "50,2…"."""
    shown = metrics.elidedText(text, Qt.TextElideMode.ElideRight, width)
    if shown == text or not shown:
        return shown
    return text[: before_number(text, len(shown) - 1)] + "…"


def set_tone(widget: QWidget, tone: str) -> None:
    """good, warning, bad, info (cards), a, b (labels) or "" for none."""
    if (widget.property("tone") or "") != tone:
        widget.setProperty("tone", tone)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


class Label(QLabel):
    """Roles: heading, figure, title, muted, badge, mono, token."""

    def __init__(self, text: str = "", role: str = "", *, wrap: bool = False, tooltip: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setText(text)
        self.setProperty("role", role)
        self.setWordWrap(wrap)
        self.setToolTip(tip(tooltip))
        if wrap:
            self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def setText(self, text: str) -> None:
        super().setText(defuse(text))


class ElidedLabel(Label):
    """One line that gives way when space is short, and then shows in full as its tooltip.

    Only the words after its last number give way, unless it holds a user's text (roles mono and token).
    """

    def minimumSizeHint(self) -> QSize:
        text = self.text()
        numbers = [] if self.property("role") in ("mono", "token") else figures(text)
        kept = f"{text[: numbers[-1].end() + 1]}…" if numbers else ""
        width = min(self.fontMetrics().horizontalAdvance(kept) + bool(kept), _MOST_KEPT_WIDTH)
        whole = super().minimumSizeHint()
        return QSize(min(width, whole.width()), whole.height())

    def show_text(self, text: str, tooltip: str = "") -> None:
        self.setText(text)
        self.setToolTip(tip(tooltip or text))

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = elide(self.fontMetrics(), self.text(), self.width() + 1)
        with QPainter(self) as painter:
            painter.setLayoutDirection(Qt.LayoutDirection.LeftToRight)
            painter.drawText(self.rect(), self.alignment(), shown)


def button(
    text: str, on_click: Callable[[], object] | None = None, role: str = "", tooltip: str = ""
) -> QPushButton:
    """Roles: primary, link, quiet, token."""
    made = QPushButton(literal(text))
    made.setProperty("role", role)
    made.setToolTip(tip(tooltip))
    made.setAutoDefault(False)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    if not any(char.isalpha() for char in text):
        made.setAccessibleName(tooltip)
    if on_click:
        made.clicked.connect(lambda: on_click())
    return made


Item = QWidget | QLayout | None | tuple[QWidget | QLayout, int]


def row(*items: Item, spacing: int = 8) -> QBoxLayout:
    """A layout without margins. `None` is a stretch; `(item, n)` gives the item a stretch factor."""
    return _fill(QHBoxLayout(), items, spacing)


def column(*items: Item, spacing: int = 8) -> QBoxLayout:
    return _fill(QVBoxLayout(), items, spacing)


def _fill(layout: QBoxLayout, items: tuple[Item, ...], spacing: int) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for item in items:
        child, stretch = item if isinstance(item, tuple) else (item, 0)
        if child is None:
            layout.addStretch(1)
        elif isinstance(child, QLayout):
            layout.addLayout(child, stretch)
        else:
            layout.addWidget(child, stretch)
    return layout
