"""How each algorithm learns a new piece. All only append, so no old ID or rank moves."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any

from tokenizers import Regex, pre_tokenizers

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.expansion.edit.forms import Form, Refused, model_words
from tokenloupe.formats.tokenizers.pre_tokenizers import PRE_TOKENIZERS

# For each character after the first, so that a piece beats every split of it, new pieces included.
# SentencePiece adds scores up in float32, which loses much less than this even late in a long text.
_SCORE_MARGIN = 0.02
_PLAIN_CLASSES = (None, "PreTrainedTokenizerFast", "PreTrainedTokenizer", "TokenizersBackend")


class ModelDraft:
    """WordPiece and WordLevel: the longest entry wins, so an entry is all that a word needs."""

    needs_plain_class = False

    def __init__(self, base: Tokenizer) -> None:
        self.base = base
        self.model = base.backend.model
        self.new: dict[str, tuple[int, ...]] = {}  # each new piece, and the old IDs that it replaces

    def add(self, word: str, whole: bool) -> str:
        """Make `word` one piece and return its spelling. `whole`: it need not match inside longer words."""
        self.new.setdefault(word, self.old_ids(word))
        return word

    def old_ids(self, word: str) -> tuple[int, ...]:
        return tuple(token.id for token in self.model.tokenize(word))

    def is_old(self, piece: str) -> bool:
        return self.base.backend.token_to_id(piece) is not None

    def write(self, spec: dict[str, Any], ids: dict[str, int]) -> dict[str, Any]:
        """The model's part of tokenizer.json, with `ids` in its vocabulary."""
        return spec | {"vocab": spec["vocab"] | ids}


class BpeDraft(ModelDraft):
    """Merges ranked after all the old ones, joining a word from its start, where fewest words share them."""

    def __init__(self, base: Tokenizer, whole_words: bool) -> None:
        super().__init__(base)
        self.ranks: dict[tuple[str, str], int] = {}
        # Other classes rebuild the model, and forget to look whole words up.
        does_already = self.model.ignore_merges and base.config.get("tokenizer_class") in _PLAIN_CLASSES
        self.needs_plain_class = whole_words and base.spelling.byte_level and not does_already
        self._looks_up_words = self.needs_plain_class or (
            does_already and (whole_words or _llama_cpp_looks_up_words(base))
        )
        if self.needs_plain_class and not self.model.ignore_merges and (word := _unreached_word(base)):
            cause = f"Looking whole words up would send {word} to a row that it never reached in training."
            raise InputError(base.name, cause, "Add the terms as merges instead.")

    def add(self, word: str, whole: bool) -> str:
        if whole and self._looks_up_words:
            return super().add(word, whole)
        origins = self._old_pieces(word)
        parts = [piece for piece, _ in origins]
        known, merges_before, pieces_before = dict(origins), len(self.ranks), len(self.new)
        self.new |= {piece: ids for piece, ids in origins if not self.is_old(piece)}
        while len(parts := self._merge(parts)) > 1:
            # A merge into an old token would change the text that reaches its trained row.
            pair = next((pair for pair in pairwise(parts) if not self.is_old(self._join(pair))), None)
            if pair is None:
                self.ranks = dict(list(self.ranks.items())[:merges_before])
                self.new = dict(list(self.new.items())[:pieces_before])
                raise Refused("Every merge that would build it gives an old token.")
            self.ranks[pair] = len(self.ranks)
            left, right = (self.new.get(part) or known[part] for part in pair)
            self.new.setdefault(self._join(pair), left + right)
        if not parts or parts[0] not in self.new:
            raise Refused("It is already one token.")
        return parts[0]

    def _old_pieces(self, word: str) -> list[tuple[str, tuple[int, ...]]]:
        """A character that the vocabulary lacks becomes a piece: merged fallback bytes would not decode."""
        spelling = self.base.spelling
        has_affixes = bool(spelling.continuation or spelling.word_end)
        pieces: list[tuple[str, tuple[int, ...]]] = []
        for is_known, run in groupby(word, lambda char: has_affixes or self.is_old(char)):
            if is_known:
                pieces += [(token.value, (token.id,)) for token in self.model.tokenize("".join(run))]
            else:
                pieces += [(char, self.old_ids(char)) for char in run]
        if has_affixes and any(self.base.unknown_id in ids for _, ids in pieces):
            raise Refused("It has a character that the vocabulary lacks.")
        if not all(ids for _, ids in pieces):
            raise Refused("The tokenizer drops one of its characters.")
        return pieces

    def _join(self, pair: tuple[str, str]) -> str:
        return pair[0] + pair[1].removeprefix(self.base.spelling.continuation)

    def _merge(self, parts: list[str]) -> list[str]:
        while ranked := [(self.ranks[p], at) for at, p in enumerate(pairwise(parts)) if p in self.ranks]:
            _, at = min(ranked)
            parts = [*parts[:at], self._join((parts[at], parts[at + 1])), *parts[at + 2 :]]
        return parts

    def write(self, spec: dict[str, Any], ids: dict[str, int]) -> dict[str, Any]:
        old = spec["merges"]
        if old and isinstance(old[0], str) and not any(" " in left + right for left, right in self.ranks):
            merges = [*old, *map(" ".join, self.ranks)]
        else:
            merges = [*map(as_pair, old), *self.ranks]
        look_up = {"ignore_merges": True} if self.needs_plain_class else {}
        return super().write(spec, ids) | {"merges": merges} | look_up


class ScriptBpeDraft(BpeDraft):
    """Merges that were trained afresh on one script, and rank first. They occur in no other text.

    The old merges learnt that script from little text, and often join half a character to its neighbour.
    """

    def __init__(self, base: Tokenizer, merges: Sequence[tuple[str, str]]) -> None:
        super().__init__(base, whole_words=False)
        self._first = merges
        self._pieces = {left + right for left, right in merges}

    def add(self, word: str, whole: bool) -> str:
        if word in self._pieces and not whole:
            return ModelDraft.add(self, word, whole)
        return super().add(word, whole)

    def write(self, spec: dict[str, Any], ids: dict[str, int]) -> dict[str, Any]:
        written = super().write(spec, ids)
        known, rest = written["vocab"], map(as_pair, written["merges"])
        first = [pair for pair in self._first if all(part in known for part in (*pair, "".join(pair)))]
        # An old token of the script may now be approached by other steps than its own merge.
        starts = {left + right for left, right in first if len(left + right) == 2}
        old = (piece for piece in spec["vocab"] if any(a + b in starts for a, b in pairwise(piece)))
        splits = ((piece[:at], piece[at:]) for piece in old for at in range(1, len(piece)))
        last = [(left, right) for left, right in splits if left in known and right in known]
        return written | {"merges": list(dict.fromkeys([*first, *rest, *last]))}


def as_pair(merge: str | Sequence[str]) -> tuple[str, str]:
    left, right = merge.split(" ") if isinstance(merge, str) else merge
    return left, right


class UnigramDraft(ModelDraft):
    """A piece scored just above its old split wins only where that split stood."""

    def write(self, spec: dict[str, Any], ids: dict[str, int]) -> dict[str, Any]:
        old = spec["vocab"]
        lowest = min(score for _, score in old)

        def score(piece: str) -> float:
            if piece not in self.new:
                return lowest  # an added token, listed here only to keep its ID
            parts = [old[token_id] for token_id in self.new[piece]]
            known = [(text, value) for text, value in parts if text in piece]
            unknown_chars = len(piece) - sum(len(text) for text, _ in known)
            return (
                sum(value for _, value in known) + unknown_chars * lowest + _SCORE_MARGIN * (len(piece) - 1)
            )

        return spec | {
            "vocab": [*old, *([piece, score(piece)] for piece in sorted(ids, key=ids.__getitem__))]
        }


def _llama_cpp_looks_up_words(base: Tokenizer) -> bool:
    """It goes by the name of the pre-tokenizer, not by `ignore_merges`: for gpt-oss, it only merges."""

    def cuts(splitter: Any) -> list[tuple[int, int]]:
        return [span for _, span in splitter.pre_tokenize_str("camelCase WE'LL 12345 a/b.\n/c")]

    patterns = (PRE_TOKENIZERS[name].patterns[0] for name in ("llama-bpe", "tekken"))
    theirs = [cuts(pre_tokenizers.Split(Regex(pattern), "isolated")) for pattern in patterns]
    return base.backend.pre_tokenizer is not None and cuts(base.backend.pre_tokenizer) in theirs


@lru_cache(maxsize=2)
def _unreached_word(base: Tokenizer) -> str | None:
    """An entry that is a whole word to the pre-tokenizer, but that the merges do not build."""
    for piece, token_id in base.backend.get_vocab(with_added_tokens=False).items():
        if token_id not in base.added and len(base.backend.model.tokenize(piece)) > 1:
            text = base.spelling.to_bytes(piece).decode(errors="replace")
            if model_words(base, Form.parse(text)) == [piece]:
                return base.label(token_id)
    return None


def model_draft(base: Tokenizer, whole_words: bool, first: Sequence[tuple[str, str]] = ()) -> ModelDraft:
    if base.algorithm == "BPE":
        return ScriptBpeDraft(base, first) if first else BpeDraft(base, whole_words)
    return UnigramDraft(base) if base.algorithm == "Unigram" else ModelDraft(base)
