"""Short names for the tokenizers that are compared."""

import re
from collections.abc import Sequence


def short_names(sources: Sequence[str]) -> tuple[str, ...]:
    """The last part of each source, or as many parts as tell it from the others."""
    parts = [re.split(r"[/\\]", source.rstrip("/\\")) for source in sources]

    def name(own: list[str]) -> str:
        depth = 2 if own[-1].startswith(("tokenizer.", "vocab.")) else 1
        while any(other != own and other[-depth:] == own[-depth:] for other in parts):
            depth += 1
        return "/".join(own[-depth:])

    return tuple(map(name, parts))


def letter(index: int) -> str:
    """A, B, C… as the window names tokenizers."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
