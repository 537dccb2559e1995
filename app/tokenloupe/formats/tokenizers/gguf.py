"""The vocabulary in a GGUF file, splitting text as llama.cpp does."""

from functools import partial
from typing import Any

import numpy as np

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.gguf import GgufFile
from tokenloupe.formats.identify import DOWNLOAD_AGAIN
from tokenloupe.formats.location import Location
from tokenloupe.formats.tokenizers.additions import check_size
from tokenloupe.formats.tokenizers.character_map import character_map_steps
from tokenloupe.formats.tokenizers.draft import TokenizerDraft, numbered
from tokenloupe.formats.tokenizers.finding import NoVocabulary
from tokenloupe.formats.tokenizers.gguf_markers import added_tokens, marker_config
from tokenloupe.formats.tokenizers.pieces import (
    Normalising,
    Piece,
    PieceType,
    bpe_pipeline,
    spaced_pipeline,
    unigram_pipeline,
)  # fmt: skip
from tokenloupe.formats.tokenizers.pre_tokenizers import (
    DEFAULT,
    PRE_TOKENIZERS,
    PreTokenizer,
    chosen_pre_tokenizer,
    pre_tokenizer_choices,
)  # fmt: skip
from tokenloupe.formats.tokenizers.sidecars import Sidecars
from tokenloupe.formats.tokenizers.steps import (
    SPACE_MARK,
    Merge,
    bpe,
    byte_level,
    merges_that_build,
    split,
    word_piece,
)  # fmt: skip

_LONGEST_WORD = 400  # llama.cpp has no such limit, but `tokenizers` needs cubic time for a word


class GgufTokenizer(Tokenizer):
    """Keeps the file's metadata, since a file on the Hub is not on this machine to be read again."""

    def __init__(self, metadata: dict[str, Any], name: str, spec_json: str, **options: Any) -> None:
        super().__init__(name, spec_json, **options)
        self.metadata = metadata


def read_gguf_tokenizer(location: Location, file: GgufFile) -> Tokenizer:
    model = file.get("tokenizer.ggml.model", str)
    tokens = file.get("tokenizer.ggml.tokens", list)
    if not tokens or model in (None, "none", "no_vocab"):
        cause = "It is a GGUF file without a vocabulary, such as an adapter or an image projector."
        raise NoVocabulary(file.path, cause, "Choose the language model's own GGUF file.")
    if model not in _READERS:
        cause = f"Its tokenizer is of the kind {model!r}; BPE, SentencePiece, WordPiece and Unigram are read."
        raise InputError(file.path, cause, "Open the tokenizer of the model that it was converted from.")
    check_size(file.path, len(tokens))
    scores = _numbers(file, "scores", len(tokens), 0)
    types = _numbers(file, "token_type", len(tokens), PieceType.NORMAL)
    pieces = list(map(Piece, numbered(tokens), scores, types))
    draft = _READERS[model](location, file, pieces)
    draft.added = added_tokens(file, pieces)
    draft.config |= marker_config(file, pieces, model)
    if any(entry.offset >= file.size for entry in file.tensors.values()):
        draft.notes.append("The file is cut short: its vocabulary is whole, but its weights are not.")
    return draft.build(location.source, Sidecars(None), partial(GgufTokenizer, file.metadata))


def _numbers(file: GgufFile, key: str, count: int, default: int) -> list[Any]:
    values = file.get(f"tokenizer.ggml.{key}", np.ndarray)
    if values is None:
        return [default] * count
    if len(values) < count:
        cause = f"It is damaged: it has {count:,} tokens but {len(values):,} values in tokenizer.ggml.{key}."
        raise InputError(file.path, cause, DOWNLOAD_AGAIN)
    return np.nan_to_num(values[:count]).tolist()


def _flag(file: GgufFile, key: str, default: bool) -> bool:
    value = file.get(f"tokenizer.ggml.{key}", int)
    return default if value is None else bool(value)


def _sentencepiece(location: Location, file: GgufFile, pieces: list[Piece]) -> TokenizerDraft:
    normalising = Normalising(_flag(file, "add_space_prefix", True), squeeze_spaces=False)
    draft = TokenizerDraft("GGUF", [file.path], bpe_pipeline(pieces, normalising, inline=[]), before="bos")
    if len({piece.score for piece in pieces}) < len(pieces) / 2:
        draft.notes.append("Its IDs are approximate: most scores are equal, so the order of merges is lost.")
    return draft


def _unigram(location: Location, file: GgufFile, pieces: list[Piece]) -> TokenizerDraft:
    squeeze = _flag(file, "remove_extra_whitespaces", False)
    character_map = file.get("tokenizer.ggml.precompiled_charsmap", np.ndarray)
    first = [] if character_map is None else character_map_steps(file.path, character_map.tobytes())
    normalising = Normalising(_flag(file, "add_space_prefix", False) or squeeze, squeeze, first)
    return TokenizerDraft("GGUF", [file.path], unigram_pipeline(pieces, normalising), after="eos")


def _word_piece(location: Location, file: GgufFile, pieces: list[Piece]) -> TokenizerDraft:
    def spelling(piece: Piece) -> str:
        """GGUF marks the start of a word, where WordPiece marks what continues one."""
        if piece.text.startswith(SPACE_MARK) and piece.text != SPACE_MARK:
            return piece.text[1:]
        is_marker = piece.type != PieceType.NORMAL or (piece.text[0] == "[" and piece.text[-1] == "]")
        return piece.text if is_marker else "##" + piece.text

    ids = numbered(map(spelling, pieces))
    pieces[:] = [piece._replace(text=text) for piece, text in zip(pieces, ids, strict=True)]
    lower_case = _flag(file, "normalizer.lowercase", True)
    pipeline = word_piece(
        ids,
        marker_config(file, pieces, "bert").get("unk_token", "[UNK]"),
        _LONGEST_WORD,
        lowercase=lower_case,
        strip_accents=_flag(file, "normalizer.strip_accents", lower_case),
    )
    return TokenizerDraft("GGUF", [file.path], pipeline, before="cls", after="sep")


def _pre_tokenizer(location: Location, file: GgufFile) -> tuple[PreTokenizer, str | None]:
    """The pre-tokenizer, and what the user should know if it is not simply the file's own."""
    name = (
        "gemma4" if file.metadata["tokenizer.ggml.model"] == "gemma4" else file.get("tokenizer.ggml.pre", str)
    )
    if chosen := chosen_pre_tokenizer(location):
        return (
            chosen,
            f"You chose to split text as {location.options['pre']}; the file says {name or 'nothing'}.",
        )
    if not name or name == "default":
        return (
            DEFAULT,
            "It names no pre-tokenizer, so llama.cpp's fallback is used: the IDs are approximate.",
        )
    if name not in PRE_TOKENIZERS:
        is_byte_level = "Ġ" in file.metadata["tokenizer.ggml.tokens"]
        label, nearest = ("Llama 3", "dbrx") if is_byte_level else ("Gemma", "sarvam-moe")
        note = f"Its pre-tokenizer {name!r} is unknown, so {label}'s is used: the IDs are approximate."
        return PRE_TOKENIZERS[nearest], note
    return PRE_TOKENIZERS[name], None


def _merges(listed: list[str], ids: dict[str, int]) -> list[Merge]:
    pairs = (
        (line[:cut], line[cut + 1 :]) for line in dict.fromkeys(listed) if (cut := line.find(" ", 1)) > 0
    )
    return [(left, right) for left, right in pairs if left in ids and right in ids and left + right in ids]


def _bpe(location: Location, file: GgufFile, pieces: list[Piece]) -> TokenizerDraft:
    pre_tokenizer, note = _pre_tokenizer(location, file)
    notes = [note] if note else []
    ids = {piece.text: token_id for token_id, piece in enumerate(pieces)}
    merges = _merges(file.get("tokenizer.ggml.merges", list) or [], ids)
    if not merges:
        merges = merges_that_build(piece.text for piece in pieces if piece.type == PieceType.NORMAL)
        notes.append("Its IDs are approximate: it stores no merges, so they follow the order of the tokens.")
    model = bpe(
        ids, merges, ignore_merges=pre_tokenizer.whole_words, byte_fallback=pre_tokenizer.marks_spaces
    )
    if pre_tokenizer.marks_spaces:
        pipeline = spaced_pipeline(model, Normalising(False, False), list(map(split, pre_tokenizer.patterns)))
    else:
        pipeline = byte_level(model, pre_tokenizer.patterns)
    if pre_tokenizer.composes:
        pipeline.normalizers.append({"type": "NFC"})
    return TokenizerDraft(
        "GGUF",
        [file.path],
        pipeline,
        before="bos" if pre_tokenizer.adds_bos else None,
        notes=notes,
        alternatives=pre_tokenizer_choices(location) if note else [],
    )


_READERS = {"llama": _sentencepiece, "t5": _unigram, "bert": _word_piece, "gpt2": _bpe, "gemma4": _bpe}
