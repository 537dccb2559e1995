"""A tokenizer's other vocabulary files, which slow tokenizers and converters read, rewritten to agree."""

import base64
import json
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.text import read_json_object, read_text
from tokenloupe.formats.tokenizers.draft import placeholder
from tokenloupe.formats.tokenizers.pieces import PieceType
from tokenloupe.formats.tokenizers.sentencepiece import parse_model
from tokenloupe.formats.tokenizers.sniffing import sniff


def rewritten(path: Path, old: Tokenizer, new: Tokenizer) -> bytes | None:
    """The file of `old`, for `new`. None if its format cannot hold the new vocabulary."""
    if sniff(path) == "sentencepiece":
        return _sentencepiece(path, old, new)
    writers: dict[str, Callable[[Path, Tokenizer], str | None]] = {
        **dict.fromkeys(("vocab.json", "encoder.json"), _vocab_json),
        **dict.fromkeys(("merges.txt", "vocab.bpe"), _merges_txt),
        "vocab.txt": _vocab_txt,
        "tekken.json": _tekken,
    }
    if path.name == "tekken.json" and not _keeps_ranks(old, new):
        return None  # in that format, a token's ID is its rank
    text = writers[path.name](path, new) if path.name in writers else None
    return None if text is None else text.encode()


def _keeps_ranks(old: Tokenizer, new: Tokenizer) -> bool:
    firsts = (map(tuple, tokenizer.spec["model"].get("merges", ())[:1]) for tokenizer in (old, new))
    return (
        new.size >= old.size
        and len({*chain(*firsts)}) == 1
        and old.spec["pre_tokenizer"] == new.spec["pre_tokenizer"]
    )


def listed_ids(path: Path) -> dict[str, Any]:
    """The IDs that a vocab.txt, or a JSON file such as vocab.json, gives to pieces."""
    if path.suffix == ".txt":
        return {line: place for place, line in enumerate(read_text(path).replace("\r\n", "\n").split("\n"))}
    return read_json_object(path)


def contradicts(path: Path, tokenizer: Tokenizer) -> bool:
    if path.name not in ("vocab.json", "vocab.txt") or tokenizer.file_format != "tokenizer.json":
        return False
    return any(tokenizer.backend.token_to_id(piece) not in (None, i) for piece, i in listed_ids(path).items())


def _model_pieces(tokenizer: Tokenizer) -> dict[str, int]:
    return dict(
        sorted(tokenizer.backend.get_vocab(with_added_tokens=False).items(), key=lambda item: item[1])
    )


def _vocab_json(_: Path, tokenizer: Tokenizer) -> str:
    return json.dumps(_model_pieces(tokenizer), ensure_ascii=False)


def _vocab_txt(_: Path, tokenizer: Tokenizer) -> str | None:
    if tokenizer.algorithm != "WordPiece":
        return None  # BERTweet's holds counts
    pieces = {token_id: piece for piece, token_id in _model_pieces(tokenizer).items()}
    return "".join(f"{pieces.get(i) or placeholder(i)}\n" for i in range(max(pieces) + 1))


def _merges_txt(path: Path, tokenizer: Tokenizer) -> str | None:
    merges = [m if isinstance(m, str) else " ".join(m) for m in tokenizer.spec["model"].get("merges", ())]
    if not merges or any(merge.count(" ") != 1 or "\n" in merge for merge in merges):
        return None
    first = read_text(path).partition("\n")[0]
    return "\n".join([first if first.startswith("#version") else "#version: 0.2", *merges, ""])


def _tekken(path: Path, tokenizer: Tokenizer) -> str | None:
    content = read_json_object(path)
    settings = content["config"]
    reserved, before = settings["default_num_special_tokens"], settings["default_vocab_size"]
    names = {entry["rank"]: entry for entry in content.get("special_tokens") or ()}
    if max(tokenizer.added, default=0) >= reserved or (tokenizer.size == before and not names):
        return None  # it has no place for an added token, nor, before version 7, for a marker's name
    for token_id, entry in names.items():
        entry["token_str"] = tokenizer.piece(token_id)
    new = [
        {"rank": i - reserved, "token_bytes": base64.b64encode(raw).decode(), "token_str": tokenizer.text(i)}
        for i, raw in enumerate(tokenizer.all_bytes[before:], before)
        if raw
    ]
    content["vocab"] = [*content["vocab"][: before - reserved], *new]
    settings |= {"default_vocab_size": tokenizer.size, "num_vocab_tokens": len(content["vocab"])}
    return json.dumps(content, ensure_ascii=False)


def _sentencepiece(path: Path, old: Tokenizer, new: Tokenizer) -> bytes | None:
    model = parse_model(path)
    places = {piece.piece: at for at, piece in enumerate(model.pieces) if piece.type == PieceType.NORMAL}
    ids = {text: i for text in places if (i := old.backend.token_to_id(text)) is not None}
    if len(ids) < 0.99 * len(places):
        return None  # it is another vocabulary's
    shifts = [ids[text] - places[text] for text in ids]
    if new.size < old.size:
        return _without_dropped(model, old, new) if len(set(shifts)) == 1 else None
    if len(set(shifts)) > 1:
        # A vocab.json numbers its pieces, so their order is free.
        _append(model, new, (i for i in range(old.size, new.size) if i not in new.added))
        return model.SerializeToString() if path.with_name("vocab.json").is_file() else None
    shift = shifts[0]  # 1 in XLM-R and its kin
    for token_id, token in new.added.items():
        if old.piece(token_id) != token.content and 0 <= token_id - shift < len(model.pieces):
            model.pieces[token_id - shift].piece = token.content
    _append(model, new, range(len(model.pieces) + shift, new.size))
    return model.SerializeToString()


def _without_dropped(model: Any, old: Tokenizer, new: Tokenizer) -> bytes:
    """Pruning keeps the order of the IDs, and so their places in the list."""
    find_old, find_new = old.backend.token_to_id, new.backend.token_to_id
    kept = [p for p in model.pieces if find_new(p.piece) is not None or find_old(p.piece) is None]
    places = {piece.piece: place for place, piece in enumerate(kept)}
    smaller = type(model)()
    smaller.CopyFrom(model)
    del smaller.pieces[:]
    smaller.pieces.extend(kept)
    for role in ("unk_id", "bos_id", "eos_id", "pad_id"):
        if 0 <= (place := getattr(model.trainer_spec, role)) < len(model.pieces):
            setattr(smaller.trainer_spec, role, places.get(model.pieces[place].piece, -1))
    smaller.trainer_spec.vocab_size = len(kept)
    return smaller.SerializeToString()


def _append(model: Any, tokenizer: Tokenizer, ids: Iterable[int]) -> None:
    """An ID is a place in the list, so the added tokens that lie before the new pieces become pieces too."""
    vocabulary, taken = tokenizer.spec["model"]["vocab"], {piece.piece for piece in model.pieces}
    lowest = np.float32(min(piece.score for piece in model.pieces))
    for token_id in ids:
        text = (tokenizer.piece(token_id) or "").replace(" ", tokenizer.spelling.space_mark or " ")
        if not text or text in taken:
            text, score, kind = placeholder(token_id), 0.0, PieceType.UNUSED
        elif token_id in tokenizer.added:
            score, kind = 0.0, PieceType.USER_DEFINED
        elif tokenizer.algorithm == "Unigram":
            score, kind = vocabulary[token_id][1], PieceType.NORMAL
        else:
            # BPE merges the best score first, and new merges rank last. Llama's scores reach -1e9.
            lowest = min(lowest - np.float32(1), np.nextafter(lowest, np.float32(-np.inf)))
            score, kind = float(lowest), PieceType.NORMAL
        taken.add(text)
        model.pieces.add(piece=text, score=score, type=kind)
    model.trainer_spec.vocab_size = len(model.pieces)
