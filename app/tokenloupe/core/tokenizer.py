"""A tokenizer: the fixed map from text to IDs. Every file format is read into this one class."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import orjson

from tokenloupe.core.display import readable, show_token
from tokenloupe.core.errors import Choice, InputError, blame
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.pipeline import RESTORE, build_pipeline, steps_of
from tokenloupe.core.spelling import Spelling

ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")  # the order in which they get new IDs
# Keys of `config` for templates that live in files of their own, and never in tokenizer_config.json.
NAMED_TEMPLATES, PROCESSOR_TEMPLATE = "additional_chat_templates", "processor_chat_template"
_UNIGRAM_UNKNOWN = re.compile(r'"unk_id"\s*:\s*(\d+)')
_by_spec: "WeakValueDictionary[str, Tokenizer]" = WeakValueDictionary()


@dataclass(frozen=True)
class Encoding:
    """IDs with the code points `[start, end)` that each one covers."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    inserted: np.ndarray  # true for tokens that a post-processor or template put in; they have no width


class Tokenizer:
    """A `tokenizers` pipeline with stored padding, truncation, dropout and offset trimming switched off.

    Instances are shared through a cache, so treat them as read-only. To change one, edit a copy of `spec`
    and build another.
    """

    def __init__(
        self,
        name: str,
        spec_json: str,
        *,
        config: Mapping[str, Any] | None = None,
        file_format: str = "tokenizer.json",
        files: Sequence[Path] = (),
        notes: Sequence[str] = (),
        alternatives: Sequence[Choice] = (),
    ) -> None:
        self.name = name
        self.config = dict(config or {})  # in the form of tokenizer_config.json, chat template included
        self.file_format = file_format
        self.files = tuple(files)  # what it was read from, the vocabulary first
        self.notes = tuple(notes)  # caveats for the user, such as "approximate"
        self.alternatives = tuple(alternatives)  # other ways to open the same source
        self.spec_json = spec_json  # in the form of tokenizer.json
        # A fine-tune usually carries its base's file, and a large one takes a second to build.
        twin = _by_spec.get(spec_json)
        self.backend: Any = twin.backend if twin else build_pipeline(spec_json, self._subject)
        _by_spec.setdefault(spec_json, self)

    @property
    def _subject(self) -> object:
        return self.files[0] if self.files else self.name

    def guard(self) -> AbstractContextManager[None]:
        """Wrap direct calls to `backend`: a broken pipeline may fail or panic only when it meets a text."""
        return blame(self._subject, "This tokenizer failed on the text", RESTORE)

    @cached_property
    def spec(self) -> dict[str, Any]:
        """What the files declare, including all that `backend` has switched off or renumbered."""
        return orjson.loads(self.spec_json)

    def steps(self, stage: str) -> list[dict[str, Any]]:
        """The flattened steps of `normalizer`, `pre_tokenizer`, `post_processor` or `decoder`."""
        return steps_of(getattr(self.backend, stage))

    @cached_property
    def algorithm(self) -> str:
        """BPE, WordPiece, Unigram or WordLevel."""
        return type(self.backend.model).__name__

    @property
    def family(self) -> str:
        if self.algorithm == "BPE" and self.spelling.byte_level:
            return "byte-level BPE"
        if self.algorithm == "BPE" and self.spelling.space_mark:
            return "SentencePiece BPE"
        return self.algorithm

    @cached_property
    def spelling(self) -> Spelling:
        steps = [*self.steps("normalizer"), *self.steps("pre_tokenizer"), *self.steps("decoder")]
        kinds = {step["type"] for step in steps}
        marks = [step["replacement"] for step in steps if step["type"] == "Metaspace"]
        marks += ["▁" for step in steps if step["type"] == "Replace" and step["content"] == "▁"]
        model = self.backend.model
        return Spelling(
            byte_level="ByteLevel" in kinds,
            byte_fallback="ByteFallback" in kinds or bool(getattr(model, "byte_fallback", False)),
            space_mark=marks[0] if marks else "",
            continuation=getattr(model, "continuing_subword_prefix", None) or "",
            word_end=getattr(model, "end_of_word_suffix", None) or "",
        )

    @property
    def model_size(self) -> int:
        """The number of pieces in the BPE, WordPiece or Unigram model itself."""
        return self.backend.get_vocab_size(with_added_tokens=False)

    @cached_property
    def size(self) -> int:
        """The highest ID plus one."""
        size = max(self.model_size, max(self.added, default=-1) + 1)
        may_have_gaps = self.algorithm != "Unigram"
        # Listing a vocabulary is slow, so it is done only when a gap shows that IDs lie further out.
        if may_have_gaps and not all(map(self.backend.model.id_to_token, range(self.model_size))):
            size = max(self.backend.get_vocab().values(), default=-1) + 1
        if size > MAX_VOCABULARY:
            cause = f"Its IDs reach {size - 1:,}; the limit is {MAX_VOCABULARY:,} tokens."
            raise InputError(self._subject, cause, RESTORE)
        return size

    @cached_property
    def added(self) -> dict[int, Any]:
        """The `tokenizers.AddedToken` of each added ID."""
        return self.backend.get_added_tokens_decoder()

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset(token_id for token_id, token in self.added.items() if token.special)

    @cached_property
    def unknown_id(self) -> int | None:
        if self.algorithm == "Unigram":
            # The library does not expose it, and parsing a large vocabulary for one number is slow.
            found = _UNIGRAM_UNKNOWN.search(self.spec_json)
            return int(found[1]) if found else None
        piece = getattr(self.backend.model, "unk_token", None)
        return self.backend.token_to_id(piece) if piece else None

    def role_token(self, role: str) -> str | None:
        """The string that the config gives for a role: "bos", "eos", "pad", "unk", "mask" and so on."""
        token = self.config.get(f"{role}_token")
        content = token.get("content") if isinstance(token, dict) else token
        return content if isinstance(content, str) else None

    def role_id(self, role: str) -> int | None:
        token = self.role_token(role)
        return self.backend.token_to_id(token) if token else None

    @property
    def chat_templates(self) -> dict[str, str]:
        """By name, such as "default" and "tool_use". A multimodal model's are its processor's."""
        stored = self.config.get(PROCESSOR_TEMPLATE) or self.config.get("chat_template")
        if isinstance(stored, list):
            stored = {item.get("name"): item.get("template") for item in stored if isinstance(item, dict)}
        named = (stored if isinstance(stored, dict) else {"default": stored}) | self.config.get(
            NAMED_TEMPLATES, {}
        )
        return {name: text for name, text in named.items() if isinstance(text, str) and text}

    @property
    def chat_template(self) -> str | None:
        named = self.chat_templates
        return named.get("default") or next(iter(named.values()), None)

    def piece(self, token_id: int) -> str | None:
        """The vocabulary's own spelling, such as `Ġhospital`; None when no token has this ID."""
        return self.backend.id_to_token(token_id) if 0 <= token_id < self.size else None

    def token_bytes(self, token_id: int) -> bytes | None:
        """What the token stands for, comparable across families: a word start has a leading space."""
        piece = self.piece(token_id)
        if piece is None:
            return None
        if token_id in self.added and (token_id in self.special_ids or not self.spelling.space_mark):
            return piece.encode()
        return self.spelling.to_bytes(piece)

    def bytes_of(self, ids: Iterable[int]) -> bytes:
        """What the tokens stand for together, without the decoder's tidying of spaces."""
        return b"".join(self.token_bytes(token_id) or b"" for token_id in ids)

    @cached_property
    def all_bytes(self) -> list[bytes | None]:
        """`token_bytes` of every ID."""
        return [self.token_bytes(token_id) for token_id in range(self.size)]

    def text(self, token_id: int) -> str | None:
        """The token as a person reads it, such as " hospital"."""
        raw = self.token_bytes(token_id)
        if raw is None:
            return None
        # WordPiece has no space of its own: its word starts also follow brackets and line ends.
        implied_space = self.spelling.continuation and token_id not in self.added
        return readable(raw.removeprefix(b" ") if implied_space else raw)

    def label(self, token_id: int) -> str:
        """The token as every screen and table shows it, such as `·hospital` or `##ing`."""
        raw = self.token_bytes(token_id)
        if raw is None:
            return "<no token>"
        return show_token(self.piece(token_id) or "" if self.spelling.continuation else raw)

    def id_of_bytes(self, raw: bytes) -> int | None:
        return self.backend.token_to_id(self.spelling.to_piece(raw))

    def find(self, text: str) -> int | None:
        """The one token that a text names: as read, as the vocabulary spells it, or as labelled."""
        check_encodable(text)
        unmarked = text.replace("·", " ").replace("↵", "\n")
        as_read, as_spelt = self.id_of_bytes(text.encode()), self.backend.token_to_id(text)
        first = (as_spelt, as_read) if self.spelling.continuation else (as_read, as_spelt)
        for found in (*first, self.id_of_bytes(unmarked.encode())):
            if found is not None:
                return found
        ids = self.encode_ids([text])[0]
        return ids[0] if len(ids) == 1 and ids[0] != self.unknown_id else None

    def encode_ids(self, texts: Sequence[str], special_tokens: bool = False) -> list[list[int]]:
        """The IDs of many texts, on all cores."""
        with self.guard():
            batch = self.backend.encode_batch_fast(list(texts), add_special_tokens=special_tokens)
        return [encoding.ids for encoding in batch]

    def encode(self, text: str, special_tokens: bool = False) -> Encoding:
        with self.guard():
            # Unlike `encode`, the batch call lets other threads run.
            (raw,) = self.backend.encode_batch([text], add_special_tokens=special_tokens)
        ids = np.array(raw.ids, dtype=np.int64)
        offsets = np.fromiter(chain.from_iterable(raw.offsets), np.int64, 2 * len(ids))
        starts, ends = offsets[0::2].copy(), offsets[1::2].copy()
        inserted = np.zeros(len(ids), dtype=bool)
        if special_tokens:
            inserted = np.array(raw.special_tokens_mask, dtype=bool)
            trailing = inserted & (np.cumsum(~inserted) > 0)
            starts[trailing] = ends[trailing] = len(text)
        return Encoding(ids, starts, ends, inserted)

    def decode(self, ids: Sequence[int], skip_special: bool = False) -> str:
        with self.guard():
            return self.backend.decode([int(i) for i in ids], skip_special_tokens=skip_special)

    def normalise(self, text: str) -> str:
        normalizer = self.backend.normalizer
        with self.guard():
            return normalizer.normalize_str(text) if normalizer is not None else text


def check_encodable(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        cause = f"Character {error.start:,} is not valid Unicode."
        raise InputError("The text", cause, "Remove it, or save the text as UTF-8.") from None
