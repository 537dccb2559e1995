"""Making any token or text legible."""

import re
import unicodedata
from functools import lru_cache

_WHITESPACE = {" ": "·", "\n": "↵", "\t": "→", "\r": "<CR>"}
_SHORT_NAMES = {
    "\x00": "NUL", "\x1b": "ESC", "\x7f": "DEL", "\x85": "NEL", "\xa0": "NBSP", "\xad": "SHY",
    "\u034f": "CGJ", "\u061c": "ALM", "\u115f": "HCF", "\u1160": "HJF", "\u2002": "ENSP", "\u2003": "EMSP",
    "\u2009": "THSP", "\u200b": "ZWSP", "\u200c": "ZWNJ", "\u200d": "ZWJ", "\u200e": "LRM", "\u200f": "RLM",
    "\u2028": "LS", "\u2029": "PS", "\u202a": "LRE", "\u202b": "RLE", "\u202c": "PDF", "\u202d": "LRO",
    "\u202e": "RLO", "\u202f": "NNBSP", "\u2060": "WJ", "\u2066": "LRI", "\u2067": "RLI", "\u2068": "FSI",
    "\u2069": "PDI", "\u2800": "BLANK", "\u3000": "IDSP", "\u3164": "HF", "\ufe0e": "VS15", "\ufe0f": "VS16",
    "\ufeff": "BOM",
}  # fmt: skip
_INVISIBLE_CATEGORIES = {"Cc", "Cf", "Cs", "Co", "Zs", "Zl", "Zp"}
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*%?")
_FIGURE = re.compile(r"(?<![^\s(\[~≈×$€£])[+\-−]?\d+(?:[.,]\d+)*(?:e[+-]?\d+)?[%×x]?(?![\w/-]|[.,]\d)")
_LONGEST_NUMBER = 32
_UNDECODED_BYTES = range(0xDC80, 0xDD00)  # where "surrogateescape" puts bytes that are not UTF-8


@lru_cache(maxsize=8192)
def _visible_char(char: str) -> str:
    code = ord(char)
    if code in _UNDECODED_BYTES:
        return f"<{code - 0xDC00:02X}>"
    if char in _WHITESPACE:
        return _WHITESPACE[char]
    if char in _SHORT_NAMES:
        return f"<{_SHORT_NAMES[char]}>"
    if unicodedata.category(char) in _INVISIBLE_CATEGORIES:
        return f"<{code:02X}>" if code < 0x80 else f"<U+{code:04X}>"
    return char


_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066\u2067]")


def show_token(token: str | bytes) -> str:
    """A token with visible whitespace, hex for partial bytes and names for invisible characters."""
    text = token.decode("utf-8", "surrogateescape") if isinstance(token, bytes) else token
    shown = "".join(map(_visible_char, text))
    if shown and unicodedata.category(shown[0]).startswith("M"):
        return "◌" + shown  # a combining mark needs something to sit on
    return shown or "<empty>"


def show_text(text: str, keep: str = " ") -> str:
    """Running text or a file name that cannot steer a terminal or reorder its line; `keep` stays as it is."""
    if " " in keep and text.isascii() and text.isprintable():
        return text
    return "".join(char if char in keep else _visible_char(char) for char in text)


def defuse(text: str) -> str:
    """Names the characters that could steer a terminal or reorder a line; those of `isolate` stay."""
    return _STEERING.sub(lambda match: show_text(match[0]), text)


def readable(token: bytes) -> str:
    """A token as a person reads it. Only bytes that are not whole characters become hex."""
    text = token.decode("utf-8", "surrogateescape")
    return "".join(_visible_char(char) if ord(char) in _UNDECODED_BYTES else char for char in text)


def isolate(text: str) -> str:
    """Keep right-to-left text from reordering what stands beside it."""
    if not text.isascii() and any(unicodedata.bidirectional(char) in ("R", "AL", "AN") for char in text):
        return f"\u2068{text}\u2069"
    return text


def shorten(text: str, length: int) -> str:
    """At most `length` characters. A number is kept whole or left out, unless the text begins with it."""
    if len(text) <= length:
        return text
    return text[: before_number(text, length - 1) or length - 1] + "…"


def before_number(text: str, place: int) -> int:
    """`place`, or the start of the number that a cut at `place` would turn into another."""
    numbers = _DIGITS.finditer(text, 0, place + _LONGEST_NUMBER)
    return next((number.start() for number in numbers if number.start() < place <= number.end()), place)


def figures(text: str) -> list[re.Match[str]]:
    """The numbers that stand alone, unlike those in names such as `gpt2` or `SmolLM2-135M`."""
    return list(_FIGURE.finditer(text))
