"""Tokens that only hold a place, for a fine-tune to give a meaning."""

import re

_RESERVED = re.compile(
    r"[<\[].*(reserved|unused|extra_|placeholder|dummy|special_\d|control_\d|pad_?\d).*", re.I
)


def is_reserved(piece: str | None) -> bool:
    """Whether a token only holds a place, like `<|reserved_special_token_7|>` or `[unused12]`."""
    return piece is None or bool(_RESERVED.fullmatch(piece))
