"""SentencePiece's compiled normalisation rules, applied as SentencePiece applies them.

`tokenizers` looks a whole grapheme up and, when only its start has a rule, drops the rest; a grapheme of six
bytes or more it never composes. So marks are fenced off and mapped one by one, and NFC composes them.
"""

import base64
import unicodedata
from collections.abc import Sequence
from functools import cache

from tokenizers.normalizers import Precompiled

from tokenloupe.core.errors import blame
from tokenloupe.formats.identify import DOWNLOAD_AGAIN
from tokenloupe.formats.tokenizers.steps import SPACE_MARK, Step, replace, replace_matches

_FENCE = "\ufff0"  # never assigned, and no grapheme reaches across it
_NONCHARACTERS = [chr(code) for code in range(0xFDD0, 0xFDF0)]
_BEFORE_A_MARK = r"(?<=[\s\S])(?=[\p{M}\x{200c}\x{200d}\x{e33}\x{eb3}\x{ff9e}\x{ff9f}])|(?<=\r)(?=\n)"


@cache
def _canonical_pairs() -> list[tuple[str, str]]:
    """Each composed character with the mark that completes it."""
    found = ((chr(code), unicodedata.decomposition(chr(code)).split()) for code in range(0xC0, 0x12000))
    return [(char, chr(int(parts[1], 16))) for char, parts in found if len(parts) == 2 and parts[0][0] != "<"]


def character_map_steps(subject: object, character_map: bytes, exempt: Sequence[str] = ()) -> list[Step]:
    """`exempt` pieces stay as they are, as a line end does that the model's maker declared a piece."""
    if not character_map:
        return []
    with blame(subject, "Its normalisation rules are damaged", DOWNLOAD_AGAIN):
        if 4 + int.from_bytes(character_map[:4], "little") > len(character_map):
            raise ValueError("they are longer than their space in the file")
        apply = Precompiled(character_map).normalize_str
        composes = apply("e\u0301") == "é"
        changed = [text for text in exempt if SPACE_MARK not in text and apply(text) != text]
    stand_ins = list(zip(sorted(changed, key=len, reverse=True), _NONCHARACTERS, strict=False))
    steps = [
        *(replace(text, stand_in) for text, stand_in in stand_ins),
        replace_matches(_BEFORE_A_MARK, _FENCE),
        {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(character_map).decode()},
    ]
    if composes:
        composed, marks = ("".join(sorted(set(chars))) for chars in zip(*_canonical_pairs(), strict=True))
        # The rules compose a plain letter with its marks, but add none to a letter that is already composed.
        steps += [replace_matches(f"(?<![{composed}]){_FENCE}(?=[{marks}])", ""), {"type": "NFC"}]
    return [*steps, replace(_FENCE, ""), *(replace(stand_in, text) for text, stand_in in stand_ins)]
