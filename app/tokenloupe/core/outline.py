"""A vocabulary read without building its pipeline, which takes most of a second for a large one.

BPE and Unigram only ever produce parts of the word that they are given. So a pipeline that holds just the
pieces found in a text's words, with their merges in order, gives that text the same tokens as the whole.
"""

from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import orjson
import tokenizers

from tokenloupe.core.merge_list import split_off_merges

_MOST_CHARACTERS = 20_000
_MOST_PARTS = 200_000  # of the text's words; past this, building the whole pipeline is no slower
_BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
# It knows no text, so it hands back each word whole.
_ECHO = {"type": "Unigram", "unk_id": 0, "vocab": [["\U0010ffff", 0.0]]}


class Unusual(Exception):
    """Only the whole pipeline can tell what this file does."""


class Excerpt(NamedTuple):
    backend: Any
    true_ids: np.ndarray  # of each of its own


class Outline:
    """It answers `id_to_token`, `token_to_id` and `get_added_tokens_decoder` as the whole pipeline would."""

    def __init__(self, spec_json: str) -> None:
        self._merges, rest = split_off_merges(spec_json)
        self._spec = orjson.loads(rest)
        self._model = self._spec["model"]
        self._vocabulary = vocabulary = self._model["vocab"]
        self._is_unigram = isinstance(vocabulary, list)
        if self._is_unigram:
            self._pieces = list(map(itemgetter(0), vocabulary))
            self._ids = dict(zip(self._pieces, range(len(vocabulary)), strict=True))
            is_usual = len(self._ids) == len(vocabulary)
        else:
            self._pieces, self._ids = list(vocabulary), vocabulary
            has_affixes = any(map(self._model.get, ("continuing_subword_prefix", "end_of_word_suffix")))
            numbers = np.fromiter(vocabulary.values(), np.int64, len(vocabulary))
            is_usual = bool(self._merges) and not has_affixes and (numbers == np.arange(len(numbers))).all()
            is_usual = is_usual and not self._stand_ins_merge()
        if not is_usual:
            raise Unusual
        self.model_size = len(self._pieces)
        self.frame = self._build(self._small_model(self._stand_ins, []))  # every step but the vocabulary
        self._number_added_tokens()

    def _number_added_tokens(self) -> None:
        """`tokenizers` ignores the declared IDs: it counts on from the model's last."""
        local = {token.content: (at, token) for at, token in self.frame.get_added_tokens_decoder().items()}
        self._added: dict[int, Any] = {}
        self._added_ids: dict[str, int] = {}
        self._added_pieces: dict[int, str] = {}
        following = self.model_size
        for declared in self._spec.get("added_tokens", ()):
            content, token_id = declared["content"], declared["id"]
            if token_id != self._ids.get(content, following) or token_id in self._added:
                raise Unusual
            following += token_id == following
            at, self._added[token_id] = local.pop(content)
            self._added_ids[content], self._added_pieces[token_id] = token_id, self.frame.id_to_token(at)

    def id_to_token(self, token_id: int) -> str | None:
        return self._added_pieces.get(
            token_id, self._pieces[token_id] if token_id < self.model_size else None
        )

    def token_to_id(self, piece: str) -> int | None:
        return self._ids.get(piece, self._added_ids.get(piece))

    def get_added_tokens_decoder(self) -> dict[int, Any]:
        return self._added

    def excerpt(self, text: str) -> Excerpt:
        """A pipeline that is right for this text alone."""
        kept = self._stand_ins | self._pieces_in(text)
        backend = self._build(self._small_model(kept, [] if self._is_unigram else self._merges_among(kept)))
        true_ids = dict(enumerate(sorted(map(self._ids.__getitem__, kept))))
        for at, token in backend.get_added_tokens_decoder().items():
            true_ids[at] = self._added_ids[token.content]
        return Excerpt(backend, np.array([true_ids[at] for at in range(len(true_ids))], dtype=np.int64))

    @cached_property
    def _stand_ins(self) -> set[str]:
        """The pieces that matter without occurring in the text."""
        pieces = _BYTE_PIECES if self._model.get("byte_fallback") else []
        if not self._is_unigram:
            return self._ids.keys() & {*pieces, self._model.get("unk_token")}
        rarest = min(self._vocabulary, key=itemgetter(1))[0]  # an unknown character's score derives from it
        return self._ids.keys() & {*pieces, rarest, self._pieces[self._model.get("unk_id") or 0]}

    def _stand_ins_merge(self) -> bool:
        """Whether BPE can join such a piece to another, and so make one that is no part of the text."""
        marks = {"<0x" if piece in _BYTE_PIECES else piece for piece in self._stand_ins}
        listed = "".join(self._pieces) if marks else ""
        return sum(map(listed.count, marks)) > len(self._stand_ins)

    def _pieces_in(self, text: str) -> set[str]:
        if len(text) > _MOST_CHARACTERS:
            raise Unusual
        words = set(self._build(_ECHO).encode(text, add_special_tokens=False).tokens)
        # Without an unknown token, BPE leaves a strange character out and merges across the gap.
        words |= {"".join(filter(self._ids.__contains__, word)) for word in words}
        longest = max(map(len, words), default=0)
        if longest > 32:
            longest = min(longest, max(map(len, self._pieces)))
        if sum(len(word) * min(len(word), longest) for word in words) > _MOST_PARTS:
            raise Unusual
        parts = (
            word[start:end]
            for word in words
            for start in range(len(word))
            for end in range(start + 1, min(len(word), start + longest) + 1)
        )
        return set(filter(self._ids.__contains__, parts))

    def _merges_among(self, kept: set[str]) -> list[Any]:
        assert self._merges is not None
        found = []
        for merge in self._merges.making(kept):
            parts = merge.split(" ") if isinstance(merge, str) else merge
            if kept.issuperset([*parts, "".join(parts)]):
                found.append(merge)
        return found

    def _small_model(self, kept: set[str], merges: list[Any]) -> dict[str, Any]:
        ids = sorted(map(self._ids.__getitem__, kept))
        if not self._is_unigram:
            vocabulary = {self._pieces[token_id]: at for at, token_id in enumerate(ids)}
            return self._model | {"vocab": vocabulary, "merges": merges}
        unknown = self._model.get("unk_id")
        scored = [self._vocabulary[token_id] for token_id in ids]
        return self._model | {"vocab": scored, "unk_id": None if unknown is None else ids.index(unknown)}

    def _build(self, model: dict[str, Any]) -> Any:
        spec = self._spec | {"model": model, "truncation": None, "padding": None}
        return tokenizers.Tokenizer.from_buffer(orjson.dumps(spec))
