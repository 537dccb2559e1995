"""A report as plain values. Every string in it is text, never markup; html.py and pdf.py draw it."""

from dataclasses import dataclass
from typing import Literal

Tone = Literal["", "good", "warning", "bad"]
MARKS: dict[str, str] = {"": "", "good": "✓", "warning": "!", "bad": "✕"}  # colour is never the only cue


@dataclass(frozen=True)
class Paragraph:
    text: str
    muted: bool = False


@dataclass(frozen=True)
class Notice:
    """A tinted box."""

    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Bullets:
    items: tuple[str, ...]


@dataclass(frozen=True)
class Figure:
    value: str
    caption: str
    note: str = ""
    tone: Tone = ""
    meaning: str = ""  # for a tooltip


@dataclass(frozen=True)
class Figures:
    items: tuple[Figure, ...]


@dataclass(frozen=True)
class Chip:
    label: str
    side: Literal["", "a", "b"] = ""  # filled and edged where the lines differ
    note: str = ""  # under the label, such as the ID
    alarm: str = ""  # under that, in the colour of an error


@dataclass(frozen=True)
class TokenLine:
    name: str
    chips: tuple[Chip, ...]


@dataclass(frozen=True)
class TokenPicture:
    lines: tuple[TokenLine, ...]


@dataclass(frozen=True)
class Column:
    title: str
    kind: Literal["text", "number", "token"] = "text"
    share: float = 1  # of the width


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    series: int = 0  # A, B, then further colours; -1 is grey
    interval: tuple[float, float] | None = None
    hollow: bool = False  # its length is not to be trusted
    parts: tuple[float, ...] = ()  # in the order of the chart's key; they share the bar's length


@dataclass(frozen=True)
class BarChart:
    title: str
    bars: tuple[Bar, ...]
    key: tuple[str, ...] = ()
    beside: tuple[Bar, ...] = ()  # the bars of all charts with which it shares its scale


@dataclass(frozen=True)
class Curve:
    name: str
    points: tuple[tuple[float, float], ...]
    series: int = 0


@dataclass(frozen=True)
class LineChart:
    title: str
    x_label: str
    curves: tuple[Curve, ...]


Block = Paragraph | Notice | Bullets | Figures | TokenPicture | Table | BarChart | LineChart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]
    new_page: bool = False


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    verdict: Notice
    sections: tuple[Section, ...]


def section(title: str, *blocks: Block | None, new_page: bool = False) -> Section:
    """Without the blocks that are None or hold nothing. A section that ends up empty is not drawn."""

    def is_empty(block: Block) -> bool:
        return any(
            getattr(block, part, None) in ((), "")
            for part in ("items", "lines", "rows", "bars", "curves", "text")
        )

    return Section(title, tuple(block for block in blocks if block and not is_empty(block)), new_page)
