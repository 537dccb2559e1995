"""What each token stands for, as arrays by ID. Only IDs that turn up are ever looked up."""

from contextlib import suppress

import numpy as np

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer


class Pieces:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        size = tokenizer.size
        self._known = np.zeros(size, dtype=bool)
        self.bytes = np.full(size, b"", dtype=object)  # empty for the unknown token
        self.is_visible = np.zeros(size, dtype=bool)  # more than whitespace
        self.is_byte = np.zeros(size, dtype=bool)  # a fallback byte, or part of a character
        self.characters = np.zeros(size, dtype=np.int32)  # whole ones
        self.sizes = np.zeros(size, dtype=np.int32)  # in bytes
        self.first_byte = np.zeros(size, dtype=np.uint8)
        spelling = tokenizer.spelling
        # With no way to spell a space, a tokenizer decodes by putting one between tokens.
        marks = spelling.byte_level or spelling.space_mark or spelling.continuation or spelling.word_end
        self._implies_space = (
            not marks and tokenizer.backend.decoder is None and tokenizer.id_of_bytes(b" ") is None
        )
        probe = np.zeros(0, dtype=np.int64)
        with suppress(InputError):  # a vocabulary without an unknown token may have no way to spell it
            probe = np.array(tokenizer.encode_ids(["a"])[0], dtype=np.int64)
        self.learn(probe)
        self.adds_leading_space = self._implies_space or b"".join(self.bytes[probe]).startswith(b" ")

    def learn(self, ids: np.ndarray) -> None:
        tokenizer = self._tokenizer
        new = np.unique(ids[~self._known[ids]])
        self._known[new] = True
        for token_id in new.tolist():
            if token_id == tokenizer.unknown_id:
                self.is_visible[token_id] = True
                continue
            raw = tokenizer.token_bytes(token_id) or b""
            whole = raw.decode(errors="ignore")
            is_partial = len(whole.encode()) < len(raw)
            is_fallback = (
                tokenizer.spelling.byte_fallback and tokenizer.piece(token_id) == f"<0x{raw.hex().upper()}>"
            )
            self.bytes[token_id] = b" " + raw if self._implies_space else raw
            self.is_byte[token_id] = is_partial or is_fallback
            self.is_visible[token_id] = is_partial or bool(whole.strip())
            self.characters[token_id] = len(whole)
            self.sizes[token_id] = len(raw)
            self.first_byte[token_id] = raw[0] if raw else 0
