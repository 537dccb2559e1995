"""Tokens that only hold a place, for a fine-tune to give a meaning, and markers."""

import re

_RESERVED = re.compile(
    r"[<\[].*(reserved|unused|extra_|placeholder|dummy|special_\d|control_\d|pad_?\d).*", re.I
)
_MARKER = re.compile(r"\s*(<.+>|\[.+\]|\{.+\}|【.+】)\s*")


def is_reserved(piece: str | None) -> bool:
    """Whether a token only holds a place, like `<|reserved_special_token_7|>` or `[unused12]`."""
    return piece is None or bool(_RESERVED.fullmatch(piece))


def is_marker(piece: str | None) -> bool:
    """Whether a token is spelt in brackets, as structure is."""
    return bool(_MARKER.fullmatch(piece or ""))
