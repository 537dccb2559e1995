"""Finding a tensor in another checkpoint of the same network, which may nest it under other names.

GPT-2 is published with `h.0.attn.c_attn.weight`, and saved again with `transformer.` before that.
"""

from collections import defaultdict
from collections.abc import Iterable

_OLD_NAMES = {"gamma": "weight", "beta": "bias"}


class Counterparts:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = frozenset(names)
        self._by_tail: defaultdict[tuple[str, ...], list[tuple[set[str], str]]] = defaultdict(list)
        for name in self._names:
            path, tail = _split(name)
            self._by_tail[tail].append((path, name))

    def of(self, name: str) -> str | None:
        """None when no name fits, or when two fit equally well."""
        if name in self._names:
            return name
        path, tail = _split(name)
        nested = sorted(
            (len(path ^ other), found)
            for other, found in self._by_tail.get(tail, ())
            if path <= other or other <= path
        )
        is_clear = len(nested) == 1 or (len(nested) > 1 and nested[0][0] < nested[1][0])
        return nested[0][1] if is_clear else None


def _split(name: str) -> tuple[set[str], tuple[str, ...]]:
    """The words before the layer's number (or before the module's own name), and the rest."""
    words = [_OLD_NAMES.get(word, word) for word in name.split(".")]
    cut = next((place for place, word in enumerate(words) if word.isdecimal()), max(0, len(words) - 2))
    return set(words[:cut]) - {"model"}, tuple(words[cut:])
