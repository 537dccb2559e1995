"""Model families whose IDs are not the ones in their SentencePiece file."""

from pathlib import Path

from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.formats.location import Location
from tokenloupe.formats.tokenizers.draft import placeholder
from tokenloupe.formats.tokenizers.pieces import Piece, PieceType
from tokenloupe.formats.tokenizers.sidecars import Sidecars, named_tokens
from tokenloupe.formats.tokenizers.vocab_json import read_token_ids

_FAIRSEQ_FAMILIES = ("xlmroberta", "xlmrobertaxl", "xmod", "barthez", "mbart", "mbart50", "nllb")
_FAIRSEQ_START = ("<s>", "<pad>", "</s>", "<unk>")
_SENTINELS = 100  # T5's <extra_id_N>, unless the config says otherwise


def has_own_layout(location: Location, sidecars: Sidecars) -> bool:
    return sidecars.family in _FAIRSEQ_FAMILIES or _numbering_file(location, sidecars) is not None


def _numbering_file(location: Location, sidecars: Sidecars) -> Path | None:
    """Marian and M2M100 split with SentencePiece and look the pieces up in a vocab.json."""
    return location.fetch("vocab.json") if sidecars.family in ("marian", "m2m100", "speech2text") else None


def in_model_order(
    location: Location, pieces: list[Piece], sidecars: Sidecars
) -> tuple[list[Piece], list[Path]]:
    """The pieces at the IDs of the model's rows, and the files that say so."""
    by_text = {piece.text: piece for piece in pieces}

    def find(text: str) -> Piece:
        kind = PieceType.CONTROL if text in _FAIRSEQ_START else PieceType.UNUSED
        return by_text.get(text) or Piece(text, 0.0, kind)

    if path := _numbering_file(location, sidecars):
        texts = {token_id: text for text, token_id in read_token_ids(path).items()}
        return [find(texts.get(i) or placeholder(i)) for i in range(max(texts) + 1)], [path]
    ordered = [*map(find, _FAIRSEQ_START), *(piece for piece in pieces if piece.text not in _FAIRSEQ_START)]
    if sidecars.numbered:
        return ordered, []
    languages = [token["content"] for key, token in named_tokens(sidecars.config) if key.endswith("_tokens")]
    extra = [text for text in (*languages, "<mask>") if text not in by_text]
    return ordered + [Piece(text, 0.0, PieceType.CONTROL) for text in extra], []


def sentinels(pieces: list[Piece], sidecars: Sidecars) -> list[Piece]:
    """T5's follow the pieces, counting down."""
    count = sidecars.config.get("extra_ids", _SENTINELS if sidecars.family == "t5" else 0)
    if (
        not isinstance(count, int)
        or count > MAX_VOCABULARY
        or any("<extra_id_0>" in piece.text for piece in pieces)
    ):
        return []
    return [Piece(f"<extra_id_{number}>", 0.0, PieceType.CONTROL) for number in reversed(range(count))]
