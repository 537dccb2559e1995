"""A slide is a sentence, one picture and at most three numbers. Every string is text, never markup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from tokenloupe.core.display import isolate, show_text
from tokenloupe.core.names import short_names
from tokenloupe.report.document import Figure, Tone

if TYPE_CHECKING:
    from tokenloupe.checks.evidence import FitCurve, Rows

MOST_FIGURES = 3
Ink = Literal["", "a", "b", "good", "warning", "bad"]  # "" is neutral
_SENTENCE_END = re.compile(r"(?<=[.…])\s+(?![^“]*”)")  # not inside a quotation


@dataclass(frozen=True)
class Token:
    label: str
    ink: Ink = ""
    heat: float | None = None  # from 0 to 1: how much of the ink it gets
    caption: str = ""


@dataclass(frozen=True)
class Lane:
    name: str
    tokens: tuple[Token, ...]
    total: str = ""  # after the last token, such as "14 tokens"


@dataclass(frozen=True)
class Tokens:
    """Up to about 60 tokens a lane can be read from the back of a room."""

    lanes: tuple[Lane, ...]
    title: str = ""
    in_columns: bool = False  # the lanes have as many tokens, and each stands under its counterpart


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    ink: Ink = ""
    note: str = ""  # after the text, in the ink's colour


@dataclass(frozen=True)
class Bars:
    """Up to ten, on one scale from zero."""

    bars: tuple[Bar, ...]
    title: str = ""


@dataclass(frozen=True)
class Cell:
    text: str
    ink: Ink = ""
    is_token: bool = False
    heat: float | None = None  # from 0 to 1: how strongly it is filled with its ink


@dataclass(frozen=True)
class Grid:
    """Up to eight rows."""

    headers: tuple[str, ...]
    rows: tuple[tuple[Cell, ...], ...]
    title: str = ""


@dataclass(frozen=True)
class Card:
    heading: str
    text: str = ""
    tone: Tone = ""
    is_quote: bool = False  # such as a model's answer, which may be ended early with an ellipsis


@dataclass(frozen=True)
class Cards:
    """Up to four with a text, or seven without."""

    cards: tuple[Card, ...]
    title: str = ""


@dataclass(frozen=True)
class Star:
    """A token among up to eight neighbours, the nearest first."""

    centre: str
    neighbours: tuple[str, ...]
    title: str = ""


@dataclass(frozen=True)
class Montage:
    """Short lanes above, and two pictures side by side below."""

    top: Tokens
    left: "Picture"
    right: "Picture"
    title: str = ""


if TYPE_CHECKING:
    Picture = Tokens | Bars | Grid | Cards | Star | Montage | FitCurve | Rows


@dataclass(frozen=True)
class Slide:
    key: str  # unique in its deck; it stays the same while the result changes
    sentence: str
    picture: "Picture | None" = None
    figures: tuple[Figure, ...] = ()
    tone: Tone = ""
    detail: str = ""  # small type under the sentence, for what qualifies it
    subject: str = ""  # at the foot: the models and data that it is about
    state: Literal["ready", "working", "missing"] = "ready"

    def __post_init__(self) -> None:
        if len(self.figures) > MOST_FIGURES:
            raise ValueError(f"A slide has at most {MOST_FIGURES} numbers.")


def working(key: str, sentence: str) -> Slide:
    """Stands in for a slide whose result is being computed."""
    return Slide(key, sentence, state="working")


def missing(key: str, message: str, tone: Tone = "") -> Slide:
    """Stands in for a slide that has no result. The message says why, or what to do."""
    sentence, detail = lead(message)
    return Slide(key, sentence, tone=tone, detail=detail, state="missing")


def lead(verdict: str) -> tuple[str, str]:
    """A verdict's first sentence, and the rest."""
    first, *rest = _SENTENCE_END.split(verdict.strip(), maxsplit=1)
    return first, "".join(rest)


def flowing(text: str) -> str:
    """A user's or a model's text on one line, so that it cannot reorder what stands beside it."""
    return isolate(show_text(" ".join(text.split()), keep=" \u200c\u200d\ufe0f"))


def names_of(sources: Sequence[str]) -> list[str]:
    """Short names that tell the sources apart."""
    return [flowing(name) for name in short_names(sources)]


def tail_of(text: str, most: int = 90) -> str:
    """The end of a prompt, from the start of a word."""
    return flowing(text if len(text) <= most else "…" + text[-most:].split(" ", 1)[-1])


def opening_of(text: str, most: int) -> str:
    """The start of a text, up to the end of a word if one is near. It never ends inside a number."""
    if len(text) <= most:
        return flowing(text)
    words = text[: most + 1].rpartition(" ")[0]
    return flowing((words if len(words) > most / 2 else text[:most].rstrip("0123456789.,")) + " …")
