"""Colours, fonts and the style sheet. Painted widgets read `colours()` each time; plots follow `changed`."""

from dataclasses import asdict, dataclass
from functools import cache
from string import Template
from typing import Literal, get_args

from PySide6.QtCore import QLoggingCategory, QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication

from tokenloupe_resources import ROOT

ThemeName = Literal["system", "light", "dark"]
THEME_NAMES: tuple[ThemeName, ...] = get_args(ThemeName)

_BASE_PIXELS = 13
_MONOSPACE = ["DejaVu Sans Mono", "Menlo", "Consolas", "Noto Sans Mono"]


@dataclass(frozen=True, eq=False)
class Colours:
    text: str
    muted: str
    window: str
    sidebar: str
    card: str
    border: str
    same: str
    a_fill: str
    a_edge: str
    b_fill: str
    b_edge: str
    good: str
    good_fill: str
    warning: str
    warning_fill: str
    bad: str
    bad_fill: str
    selection: str
    series: tuple[str, ...]  # for charts: A, B, then further colours that stay apart for colour-blind readers

    def fill(self, side: str) -> str:
        return {"a": self.a_fill, "b": self.b_fill}.get(side, self.same)

    def edge(self, side: str) -> str:
        return {"a": self.a_edge, "b": self.b_edge}.get(side, self.muted)


LIGHT = Colours(
    text="#1b1f24", muted="#59626e", window="#f4f5f7", sidebar="#e8eaee", card="#ffffff", border="#d9dde3",
    same="#eceef1", a_fill="#a9d3f5", a_edge="#0072b2", b_fill="#fbcf8a", b_edge="#a85a00",
    good="#14693a", good_fill="#e6f4ec", warning="#8a5a00", warning_fill="#fff6e3",
    bad="#b3261e", bad_fill="#fdecea", selection="#dcebf9",
    series=("#0072b2", "#d98200", "#009e73", "#b8578d", "#6f5bd0", "#56b4e9", "#d55e00", "#6b7480"),
)  # fmt: skip
DARK = Colours(
    text="#e8eaed", muted="#a2aab5", window="#16181c", sidebar="#101215", card="#202329", border="#363b43",
    same="#30343b", a_fill="#17507d", a_edge="#56b4e9", b_fill="#70480c", b_edge="#e69f00",
    good="#6fd49b", good_fill="#172e22", warning="#f0c060", warning_fill="#332a15",
    bad="#ff8f86", bad_fill="#3b1e1d", selection="#263c52",
    series=("#56b4e9", "#e69f00", "#2fc79b", "#e08bbb", "#a797f5", "#f0e442", "#f2793a", "#a2aab5"),
)  # fmt: skip


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.name: ThemeName = "system"
        self.colours = LIGHT
        self.sheet = ""  # the main window sets it on itself
        self._applied: Colours | None = None
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply)

    def choose(self, name: ThemeName) -> None:
        self.name = name
        self._apply()

    def _apply(self) -> None:
        system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.colours = DARK if self.name == "dark" or (self.name == "system" and system_is_dark) else LIGHT
        application = QApplication.instance()
        if self._applied is self.colours or not isinstance(application, QApplication):
            return
        if self._applied is None:
            application.setStyle("Fusion")
            # Qt notes each script that the monospace font lacks, then falls back as it should.
            QLoggingCategory.setFilterRules("qt.text.font.db=false")
        self._applied = self.colours
        application.setPalette(_palette(self.colours))
        sheet = Template((ROOT / "theme.qss").read_text(encoding="utf-8"))
        mono = ", ".join(f'"{family}"' for family in _MONOSPACE) + ", monospace"
        icons = (ROOT / "icons").as_posix()
        self.sheet = sheet.substitute(asdict(self.colours), mono=mono, icons=icons)
        self.changed.emit()


@cache
def theme() -> Theme:
    return Theme()


def colours() -> Colours:
    return theme().colours


def font(pixels: float = _BASE_PIXELS, bold: bool = False, mono: bool = False) -> QFont:
    chosen = QFont()
    if mono:
        chosen.setFamilies(_MONOSPACE)
        chosen.setStyleHint(QFont.StyleHint.Monospace)
    chosen.setPixelSize(round(pixels))
    chosen.setBold(bold)
    return chosen


def blend(first: QColor | str, second: QColor | str, share: float) -> QColor:
    """`share` of the way from the first colour to the second."""
    start, end = QColor(first), QColor(second)
    parts = (QColor.red, QColor.green, QColor.blue)
    return QColor(*(round(part(start) + share * (part(end) - part(start))) for part in parts))


def _palette(scheme: Colours) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(scheme.card), QColor(scheme.window))
    for colour, roles in (
        (scheme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)),
        (scheme.card, (role.Base, role.Button, role.ToolTipBase)),
        (scheme.window, (role.Window, role.AlternateBase)),
        (scheme.selection, (role.Highlight,)),
        (scheme.a_edge, (role.Link, role.Accent)),
        (scheme.muted, (role.PlaceholderText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    faded = QColor(scheme.muted)
    faded.setAlpha(140)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    return palette
