"""Numbers in sentences."""

import re
from collections.abc import Sequence

from tokenloupe.core.progress import Progress


def count(number: int, noun: str, plural: str = "") -> str:
    """`count(1200, "token")` is "1,200 tokens"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(words: Sequence[str], total: int | None = None, most: int = 3) -> str:
    """Such as "a, b, c and 12 more". `total` is for `words` that are only the start of a list."""
    shown = list(words[: most + ((total or len(words)) == most + 1)])  # never "and 1 more"
    if more := (total or len(words)) - len(shown):
        shown.append(f"{more:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def percent(fraction: float, signed: bool = False) -> str:
    """`0.234` is "23%", and `0.0234` is "2.3%". It never rounds to nothing, or up to the whole."""
    if not signed and (0 < fraction < 0.001 or 0.999 < fraction < 1):
        return "under 0.1%" if fraction < 0.5 else "over 99.9%"
    needs_decimal = 0 < abs(fraction) < 0.0995 or 0.995 <= fraction < 1
    return f"{fraction:{'+' * signed}.{int(needs_decimal)}%}"


def size(byte_count: float, signed: bool = False) -> str:
    """A size in decimal units, as the Hub shows them."""
    if signed:
        return f"{'-' if byte_count < 0 else '+'}{size(abs(byte_count))}"
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if byte_count >= scale:
            return f"{byte_count / scale:,.{1 if byte_count < 100 * scale else 0}f} {unit}"
    return count(round(byte_count), "byte")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def without_flags(text: str) -> str:
    """For the window, which has a list to choose from where a sentence names a flag, as in `(--field)`."""
    return re.sub(r" \(--(terms-)?(field|header|split|encoding|documents|all-rows)( no)?\)", "", text)


def paragraph(notes: Sequence[str]) -> str:
    """Notes for the window: without flags, and naming a file once for all that follow about it."""
    names = [note.partition(": ")[0] + ": " for note in notes]
    return without_flags(" ".join(map(str.removeprefix, notes, ["", *names])))


def progress(step: Progress) -> str:
    if step.is_notice:
        return step.message
    if step.total and step.unit == "bytes":
        return f"{step.message}: {size(step.done)} of {size(step.total)}"
    return f"{step.message}… {int(100 * step.overall)}%" if step.overall >= 0.01 else f"{step.message}…"
