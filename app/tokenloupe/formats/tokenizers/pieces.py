"""Scored pieces as a pipeline that splits text as SentencePiece does. GGUF files hold them too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from tokenloupe.formats.tokenizers.draft import numbered
from tokenloupe.formats.tokenizers.steps import (
    SPACE_MARK,
    Pipeline,
    Step,
    bpe,
    merges_that_build,
    replace,
    replace_matches,
    split,
)  # fmt: skip

_NEVER = -1000.0  # a score that loses to every spelling by single characters
_SPACE_INSIDE = re.compile(f"[^{SPACE_MARK}\0]{SPACE_MARK}")


class PieceType(IntEnum):
    """SentencePiece's numbering, which GGUF shares."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class Piece(NamedTuple):
    text: str
    score: float
    type: int


@dataclass(frozen=True)
class Normalising:
    prefix_space: bool  # a text starts with a space of the tokenizer's own
    squeeze_spaces: bool
    first: Sequence[Step] = ()
    prefix_once: bool = False  # as transformers without `legacy`: none after an added token or before a space


def _normalizers(normalising: Normalising) -> list[Step]:
    steps = list(normalising.first)
    if normalising.squeeze_spaces:
        steps.append(replace_matches(rf"\A +|[ {SPACE_MARK}]+\z|(?<= ) +", ""))
    if normalising.prefix_space and not normalising.prefix_once:
        steps.append({"type": "Prepend", "prepend": SPACE_MARK})
    return [*steps, replace(" ", SPACE_MARK)]


def spaced_pipeline(model: Step, normalising: Normalising, pre_tokenizers: list[Step]) -> Pipeline:
    decoders = [
        replace(SPACE_MARK, " "),
        *([{"type": "ByteFallback"}] if model["byte_fallback"] else []),
        {"type": "Fuse"},
    ]
    if normalising.prefix_space:
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
        if normalising.prefix_once:
            prefix = {
                "type": "Metaspace",
                "replacement": SPACE_MARK,
                "prepend_scheme": "first",
                "split": False,
            }
            pre_tokenizers = [prefix, *pre_tokenizers]
    return Pipeline(model, _normalizers(normalising), pre_tokenizers, decoders)


def _word_splitter(texts: list[str]) -> list[Step]:
    """Splitting into words is much faster, and changes nothing if no piece spans the start of one."""
    return [] if _SPACE_INSIDE.search("\0".join(texts)) else [split(f"{SPACE_MARK}+", "MergedWithNext")]


def _unknown_id(pieces: list[Piece]) -> int | None:
    return next((i for i, piece in enumerate(pieces) if piece.type == PieceType.UNKNOWN), None)


def _has_bytes(pieces: list[Piece]) -> bool:
    return any(piece.type == PieceType.BYTE for piece in pieces)


def bpe_pipeline(pieces: list[Piece], normalising: Normalising, inline: list[str]) -> Pipeline:
    """`inline` pieces are always taken whole but, unlike added tokens, do not start a new text."""
    ids = numbered(piece.text for piece in pieces)
    normal = [piece for piece in pieces if piece.type == PieceType.NORMAL and piece.text]
    # Of equal scores the leftmost pair wins, so a run such as ▁▁▁▁ grows from its left: longest first.
    ranked = [piece.text for piece in sorted(normal, key=lambda piece: (-piece.score, -len(piece.text)))]
    unknown = _unknown_id(pieces)
    model = bpe(
        ids,
        merges_that_build(ranked),
        unk_token=None if unknown is None else pieces[unknown].text,
        fuse_unk=True,
        byte_fallback=_has_bytes(pieces),
        ignore_merges=bool(inline),
    )
    if not inline:
        return spaced_pipeline(model, normalising, _word_splitter(ranked))
    pattern = "|".join(map(re.escape, sorted(inline, key=len, reverse=True)))
    return spaced_pipeline(model, normalising, [split(pattern)])


def unigram_pipeline(pieces: list[Piece], normalising: Normalising) -> Pipeline:
    def score(piece: Piece) -> float:
        if piece.type == PieceType.USER_DEFINED:
            return 0.1 * (len(piece.text.encode()) - 1)
        return _NEVER if piece.type == PieceType.UNUSED else piece.score

    texts = numbered(piece.text for piece in pieces)
    model = {
        "type": "Unigram",
        "unk_id": _unknown_id(pieces),
        "vocab": [(text, score(pieces[token_id])) for text, token_id in texts.items()],
        "byte_fallback": _has_bytes(pieces),
    }
    # Else the text "<0x41>" could be taken for the piece of that name.
    not_bytes = [split(r"<(?=0x\h\h>)", "MergedWithPrevious")] if model["byte_fallback"] else []
    return spaced_pipeline(model, normalising, _word_splitter(list(texts)) + not_bytes)
