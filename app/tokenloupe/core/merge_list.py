"""Picking a few BPE merges out of a tokenizer.json without parsing the hundreds of thousands around them."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import orjson

_OPENING, _CLOSING = re.compile(r'"merges"\s*:\s*\[\s*'), re.compile(r"\]\s*\}\s*\}\s*")
# A merge's checksum is the sum of its bytes' weights. What JSON puts between two pieces weighs nothing,
# so it equals the checksum of the merged piece.
_WEIGHTS = (np.arange(1, 257) ** 3 * 40_503 % 65_521).astype(np.uint16)
_WEIGHTS[list(b'\0 \t\r\n",[]\\')] = 0


def split_off_merges(spec_json: str) -> tuple["MergeList | None", str]:
    """The merges and the file without them, if they come last as `tokenizers` writes them."""
    end = spec_json.rfind("]")
    if not _CLOSING.fullmatch(spec_json, end):
        return None, spec_json
    opening = _OPENING.match(spec_json, max(0, spec_json.rfind('"merges"')))
    if not opening:
        return None, spec_json
    return MergeList(spec_json[opening.end() : end].encode()), spec_json[: opening.end()] + spec_json[end:]


class MergeList:
    def __init__(self, items: bytes) -> None:
        self._items, self._is_paired = items, items.startswith(b"[")

    def making(self, pieces: Iterable[str]) -> list[Any]:
        """In order and as the file has them, the merges that result in one of the pieces, and a few more."""
        starts, ends, checksums, escaped = self._index
        wanted = np.zeros(1 << 16, dtype=bool)
        wanted[[sum(map(_WEIGHTS.item, piece.encode())) & 0xFFFF for piece in pieces]] = True
        chosen = wanted[checksums] | escaped
        spans = zip(starts[chosen].tolist(), ends[chosen].tolist(), strict=True)
        form = b"[%b]" if self._is_paired else b"%b"
        return orjson.loads(b"[%b]" % b",".join(form % self._items[start : end + 1] for start, end in spans))

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each merge's first and last quote, its checksum, and whether an escape makes that meaningless."""
        codes = np.frombuffer(self._items.replace(b"\\\\", b"\0\0").replace(b'\\"', b"\0\0"), np.uint8)
        quotes = np.flatnonzero(codes == ord('"')).reshape(-1, 4 if self._is_paired else 2)
        starts, ends = quotes[:, 0].copy(), quotes[:, -1].copy()
        escaped = np.zeros(len(starts), dtype=bool)
        escaped[np.searchsorted(ends, np.flatnonzero(codes == ord("\\")))] = True
        return starts, ends, np.add.reduceat(_WEIGHTS[codes], starts, dtype=np.uint16), escaped
