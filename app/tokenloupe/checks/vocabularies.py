"""What kind of token an ID is, and how a vocabulary differs from an earlier one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson

from tokenloupe.core.reserved import is_reserved
from tokenloupe.core.special_ids import is_control
from tokenloupe.core.tokenizer import Tokenizer

_MODEL_KEY = re.compile(r'"model"\s*:\s*\{')


def rebuilt(
    tokenizer: Tokenizer, spec: dict[str, Any] | None = None, config: dict[str, Any] | None = None
) -> Tokenizer:
    """A copy with these top-level parts of tokenizer.json replaced, or with this config."""
    return Tokenizer(
        tokenizer.name,
        orjson.dumps(tokenizer.spec | spec).decode() if spec else tokenizer.spec_json,
        config=tokenizer.config if config is None else config,
        file_format=tokenizer.file_format,
        files=tokenizer.files,
        notes=tokenizer.notes,
    )


@lru_cache(maxsize=4)
def outline(tokenizer: Tokenizer) -> dict[str, Any]:
    """`spec` without the need to parse its model, which is nearly all of it and usually comes last."""
    if model := _MODEL_KEY.search(tokenizer.spec_json):
        with suppress(orjson.JSONDecodeError):
            start = orjson.loads(tokenizer.spec_json[: model.start()].rstrip().removesuffix(",") + "}")
            if start.keys() >= {"truncation", "padding", "added_tokens", "post_processor"}:
                return start
    return tokenizer.spec


def added_entries(tokenizer: Tokenizer) -> list[dict[str, Any]]:
    """The added tokens in the form of tokenizer.json, with the IDs that they have once loaded."""
    flags = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")
    return [
        {"id": token_id} | {flag: getattr(token, flag) for flag in flags}
        for token_id, token in sorted(tokenizer.added.items())
    ]


@lru_cache(maxsize=4)
def pieces(tokenizer: Tokenizer) -> list[str | None]:
    return list(map(tokenizer.backend.id_to_token, range(tokenizer.size)))


def id_in(other: Tokenizer, tokenizer: Tokenizer, token_id: int) -> int | None:
    """The ID that `other` gives to this token of `tokenizer`, however each of them spells it."""
    piece, raw = tokenizer.piece(token_id), tokenizer.token_bytes(token_id)
    if piece is None or raw is None:
        return None
    if token_id in tokenizer.added or tokenizer.spelling == other.spelling:
        return other.backend.token_to_id(piece)
    return other.id_of_bytes(raw)


@dataclass(frozen=True)
class Difference:
    """IDs of a tokenizer, by how they differ from an earlier one's."""

    moved: dict[int, int]  # the string had this other ID
    replaced: tuple[int, ...]  # a new string where an ordinary token was
    new: tuple[int, ...]  # a new string at the end, or in a reserved place
    lost: tuple[int, ...]  # IDs of the earlier tokenizer that lie past this one's end

    @property
    def keeps_ids(self) -> bool:
        return not self.moved and not self.replaced


def difference(tokenizer: Tokenizer, earlier: Tokenizer) -> Difference:
    moved: dict[int, int] = {}
    replaced: list[int] = []
    new: list[int] = []
    if tokenizer.spec_json == earlier.spec_json:
        return Difference(moved, (), (), ())
    before = pieces(earlier) + [None] * (tokenizer.size - earlier.size)
    for token_id, (piece, old) in enumerate(zip(pieces(tokenizer), before, strict=False)):
        if piece == old or piece is None or tokenizer.token_bytes(token_id) == earlier.token_bytes(token_id):
            continue
        if (old_id := id_in(earlier, tokenizer, token_id)) is not None:
            moved[token_id] = old_id
        elif is_reserved(old) or (is_control(earlier, token_id) and token_id in tokenizer.added):
            new.append(token_id)
        else:
            replaced.append(token_id)
    return Difference(moved, tuple(replaced), tuple(new), tuple(range(tokenizer.size, earlier.size)))
