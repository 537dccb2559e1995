"""The scripts that put no spaces between words. Korean does, so Hangul is not among them."""

from functools import cache

import numpy as np
import regex

# For the inside of a character class of `regex`. The two marks that lengthen kana belong to no script.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_RUN = regex.compile(f"[{UNSPACED}]+")
_PLANES = 4  # later ones hold no letters


def is_unspaced(text: str) -> bool:
    """Whether any character of the text is of such a script."""
    return not text.isascii() and bool(_RUN.search(text))


@cache
def _spans() -> list[tuple[int, int]]:
    everything = np.arange(_PLANES << 16, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return [run.span() for run in _RUN.finditer(everything)]


def unspaced_ranges() -> str:
    """`UNSPACED` for `re`, which knows no scripts."""
    return "".join(f"{chr(start)}-{chr(stop - 1)}" for start, stop in _spans())


@cache
def unspaced_mask() -> np.ndarray:
    """`UNSPACED` as a mask by code point."""
    mask = np.zeros(0x110000, dtype=bool)
    for start, stop in _spans():
        mask[start:stop] = True
    return mask
