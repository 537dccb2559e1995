"""SentencePiece `.model` files, BPE and Unigram."""

from pathlib import Path
from typing import Any

from tokenloupe.core.errors import Choice, InputError, blame
from tokenloupe.core.limits import MAX_JSON_BYTES
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.identify import DOWNLOAD_AGAIN
from tokenloupe.formats.location import Location, with_option
from tokenloupe.formats.text import read_bytes
from tokenloupe.formats.tokenizers.additions import check_size
from tokenloupe.formats.tokenizers.character_map import character_map_steps
from tokenloupe.formats.tokenizers.draft import TokenizerDraft
from tokenloupe.formats.tokenizers.layouts import has_own_layout, in_model_order, sentinels
from tokenloupe.formats.tokenizers.pieces import Normalising, Piece, PieceType, bpe_pipeline, unigram_pipeline
from tokenloupe.formats.tokenizers.roles import conventional_roles
from tokenloupe.formats.tokenizers.sidecars import Sidecars, added_token

_UNIGRAM, _WORD = 1, 3
_SPECIAL = (PieceType.CONTROL, PieceType.UNKNOWN)


def read_sentencepiece(location: Location, path: Path, sidecars: Sidecars) -> Tokenizer:
    """A chosen file is read as SentencePiece reads it; a folder as its config tells transformers to."""
    model, is_chosen = parse_model(path), location.chosen == path.name
    pieces = [Piece(piece.piece, piece.score, piece.type) for piece in model.pieces]
    roles, files = _roles(model.trainer_spec, pieces), [path]
    has_two_numberings = has_own_layout(location, sidecars)
    renumbered = (
        has_two_numberings and location.options.get("ids", "file" if is_chosen else "model") == "model"
    )
    if renumbered:
        pieces, numbering_files = in_model_order(location, pieces, sidecars)
        files += numbering_files
    elif has_two_numberings:
        sidecars = Sidecars(None)  # they speak of the other IDs
    pieces = _renamed(pieces + sentinels(pieces, sidecars), sidecars)
    draft = _draft(model, pieces, files, {} if is_chosen else sidecars.config)
    special = {token["content"] for token in draft.added if token["special"]}
    draft.config = conventional_roles(special) | {key: text for key, text in roles.items() if text in special}
    draft.before, draft.after = _wrapping(draft.config | sidecars.config, renumbered)
    if sidecars.config.get("do_lower_case"):
        accents = [] if sidecars.config.get("keep_accents", True) else ["NFKD", "StripAccents"]
        draft.pipeline.normalizers[:0] = [{"type": step} for step in (*accents, "Lowercase")]
    if model.normalizer_spec.add_dummy_prefix:
        # Normalised, an added token would get the prefix too, and so match only after a space.
        sidecars.numbered = [token | {"normalized": False} for token in sidecars.numbered]
    if has_two_numberings:
        _offer_other_ids(draft, location, renumbered)
    return draft.build(location.source, sidecars)


def _offer_other_ids(draft: TokenizerDraft, location: Location, renumbered: bool) -> None:
    label, ids = ("With SentencePiece's own IDs", "file") if renumbered else ("With the model's IDs", "model")
    draft.alternatives.append(Choice(label, with_option(location.source, "ids", ids)))
    if not renumbered:
        draft.notes.append("These are SentencePiece's own IDs. The model beside it numbers them otherwise.")


def parse_model(path: Path) -> Any:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    raw = read_bytes(path, MAX_JSON_BYTES)
    with blame(path, "It is a SentencePiece model that is cut short or damaged", DOWNLOAD_AGAIN):
        model = ModelProto.FromString(raw)
    check_size(path, len(model.pieces))
    # The settings follow the pieces, so a file cut between two pieces still parses.
    whole = model.HasField("trainer_spec") and model.HasField("normalizer_spec")
    if not whole or not all(isinstance(piece.piece, str) for piece in model.pieces):
        raise InputError(path, "It is a SentencePiece model that is cut short or damaged.", DOWNLOAD_AGAIN)
    if model.trainer_spec.model_type == _WORD:
        cause = "It is a SentencePiece model of whole words; BPE, Unigram and character models are read."
        raise InputError(path, cause, "Open the model's tokenizer.json.")
    return model


def _draft(model: Any, pieces: list[Piece], files: list[Path], config: dict[str, Any]) -> TokenizerDraft:
    settings = model.normalizer_spec
    added = [added_token(piece.text) for piece in pieces if piece.type in _SPECIAL and piece.text]
    own = [piece.text for piece in pieces if piece.type == PieceType.USER_DEFINED and piece.text]
    first = character_map_steps(files[0], settings.precompiled_charsmap, exempt=own)
    normalising = Normalising(
        settings.add_dummy_prefix and config.get("add_prefix_space") is not False,
        settings.remove_extra_whitespaces,
        first,
        prefix_once=config.get("legacy") is False and model.trainer_spec.model_type != _UNIGRAM,
    )
    if model.trainer_spec.model_type == _UNIGRAM:
        pipeline = unigram_pipeline(pieces, normalising)
    elif normalising.prefix_space or normalising.squeeze_spaces:
        pipeline = bpe_pipeline(pieces, normalising, inline=own)
    else:
        pipeline = bpe_pipeline(pieces, normalising, inline=[])
        added += [added_token(text, special=False) for text in own]
    notes = []
    if model.trainer_spec.treat_whitespace_as_suffix or not settings.escape_whitespaces:
        notes.append("Its IDs are approximate: it marks spaces in a way that tokenloupe does not follow.")
    return TokenizerDraft("SentencePiece", files, pipeline, added, notes=notes)


def _roles(trainer: Any, pieces: list[Piece]) -> dict[str, str]:
    ids = {f"{role}_token": getattr(trainer, f"{role}_id") for role in ("bos", "eos", "unk", "pad")}
    return {key: pieces[i].text for key, i in ids.items() if 0 <= i < len(pieces)}


def _renamed(pieces: list[Piece], sidecars: Sidecars) -> list[Piece]:
    """Fine-tunes give reserved pieces new names in the config and leave the model file as it was."""
    taken = {piece.text for piece in pieces}
    for token in sidecars.numbered:
        if token["id"] < len(pieces) and token["content"] not in taken:
            pieces[token["id"]] = Piece(token["content"], 0.0, PieceType.CONTROL)
            taken.add(token["content"])
    return pieces


def _wrapping(config: dict[str, Any], renumbered: bool) -> tuple[str | None, str | None]:
    if config.get("cls_token") and config.get("sep_token"):
        return "cls", "sep"
    return ("bos", None) if config.get("bos_token") and not renumbered else (None, "eos")
