"""Short names for models and tokenizers, as verdicts use them."""

import re
from collections.abc import Sequence

_CACHED = re.compile(r"models--([^/\\]+?)--([^/\\]+)[/\\]snapshots[/\\]([0-9a-f]{40})")
_COMMIT = re.compile(r"(@[0-9a-f]{7})[0-9a-f]{33}\b")


def short_names(sources: Sequence[str]) -> tuple[str, ...]:
    """The last part of each source, or as many parts as tell it from the others."""
    plain = [_CACHED.sub(r"\1/\2", source) for source in sources]
    if len(set(plain)) < len(set(sources)):  # folders of the Hub cache that differ only by commit
        plain = [_CACHED.sub(r"\1/\2@\3", source) for source in sources]
    parts = [re.split(r"[/\\]", _COMMIT.sub(r"\1", source).rstrip("/\\")) for source in plain]

    def name(own: list[str]) -> str:
        depth = 2 if own[-1].startswith(("tokenizer.", "vocab.")) else 1
        while any(other != own and other[-depth:] == own[-depth:] for other in parts):
            depth += 1
        return "/".join(own[-depth:])

    return tuple(map(name, parts))
