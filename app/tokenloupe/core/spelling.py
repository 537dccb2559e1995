"""How a vocabulary spells bytes: `Ġthe`, `▁the` and WordPiece's `the` all stand for b" the"."""

import re
from dataclasses import dataclass

_PRINTABLE_BYTES = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHER_BYTES = sorted(set(range(256)) - set(_PRINTABLE_BYTES))
# Byte-level BPE keeps printable Latin-1 bytes as they are and moves the rest to U+0100 and up.
BYTE_TO_CHAR = {byte: chr(byte) for byte in _PRINTABLE_BYTES} | {
    byte: chr(256 + place) for place, byte in enumerate(_OTHER_BYTES)
}
_CHAR_TO_BYTE = {ord(char): byte for byte, char in BYTE_TO_CHAR.items()}
_BYTE_ALPHABET = frozenset(BYTE_TO_CHAR.values())
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-Fa-f]{2})>")


def to_byte_alphabet(raw: bytes) -> str:
    return raw.decode("latin-1").translate(BYTE_TO_CHAR)


@dataclass(frozen=True)
class Spelling:
    byte_level: bool = False
    byte_fallback: bool = False  # `<0x0A>` is one byte
    space_mark: str = ""  # SentencePiece's ▁
    continuation: str = ""  # WordPiece's ##; a piece without it starts a word
    word_end: str = ""  # CLIP's </w>

    def to_bytes(self, piece: str) -> bytes:
        if self.word_end and piece.endswith(self.word_end) and piece != self.word_end:
            return self.to_bytes(piece.removesuffix(self.word_end)) + b" "
        if self.byte_fallback and (match := _FALLBACK_BYTE.fullmatch(piece)):
            return bytes.fromhex(match[1])
        if self.byte_level and _BYTE_ALPHABET.issuperset(piece):
            return piece.translate(_CHAR_TO_BYTE).encode("latin-1")
        if self.continuation:
            piece = piece[len(self.continuation) :] if self.continues_word(piece) else " " + piece
        if self.space_mark:
            piece = piece.replace(self.space_mark, " ")
        return piece.encode()

    def to_piece(self, raw: bytes) -> str:
        """The piece that would spell these bytes, whether or not the vocabulary has it."""
        if self.word_end and raw.endswith(b" "):
            return self.to_piece(raw[:-1]) + self.word_end
        if self.byte_level:
            return to_byte_alphabet(raw)
        if self.byte_fallback and len(raw) == 1 and raw[0] >= 0x80:
            return f"<0x{raw[0]:02X}>"
        text = raw.decode(errors="replace")
        if self.continuation:
            return text[1:] if text.startswith(" ") else self.continuation + text
        return text.replace(" ", self.space_mark) if self.space_mark else text

    def continues_word(self, piece: str) -> bool:
        return bool(self.continuation) and piece.startswith(self.continuation) and piece != self.continuation
