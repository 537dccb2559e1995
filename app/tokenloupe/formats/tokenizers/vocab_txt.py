"""vocab.txt: WordPiece, a token per line."""

from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.identify import DOWNLOAD_AGAIN
from tokenloupe.formats.text import read_text
from tokenloupe.formats.tokenizers.additions import check_size
from tokenloupe.formats.tokenizers.draft import TokenizerDraft, placeholder
from tokenloupe.formats.tokenizers.roles import conventional_roles
from tokenloupe.formats.tokenizers.sidecars import Sidecars, content_of
from tokenloupe.formats.tokenizers.steps import word_piece

_MAX_BYTES = 100_000_000
_LONGEST_WORD = 100


def read_vocab_txt(name: str, path: Path, sidecars: Sidecars) -> Tokenizer | None:
    """None if the file is some other text: a WordPiece vocabulary always has an unknown token."""
    text = read_text(path, _MAX_BYTES)
    line_end = "\n" if "\n" in text else "\r"
    check_size(path, text.count(line_end) + 1)
    # Not splitlines: Chinese BERT has U+2028 as a token.
    lines = [line.rstrip(" \t\r") for line in text.rstrip(" \t\r\n").split(line_end)]
    last = {piece: token_id for token_id, piece in enumerate(lines)}  # of two equal lines, the later counts
    ids = {piece if piece and last[piece] == i else placeholder(i): i for i, piece in enumerate(lines)}
    roles = conventional_roles(ids)
    unknown = content_of(sidecars.config.get("unk_token")) or roles.get("unk_token")
    if "unk_token" not in roles and unknown not in ids:
        return None
    if unknown not in ids:
        raise InputError(path, f"It lacks the config's unknown token, {unknown!r}.", DOWNLOAD_AGAIN)
    notes = []
    lower_case = sidecars.config.get("do_lower_case")
    if lower_case is None:
        lower_case = sum(piece[:1].isupper() for piece in lines) < len(lines) / 200
        seen = "has no capitals, so text is lower-cased" if lower_case else "has capitals, so case is kept"
        notes.append(f"No config says whether to lower-case. The vocabulary {seen}.")
    if sidecars.config.get("word_tokenizer_type", "basic") != "basic" or sidecars.family == "esm":
        notes.append(
            "Its IDs are approximate: the model finds words in its own way, and BERT's is used here."
        )
    accents = sidecars.config.get("strip_accents")
    pipeline = word_piece(
        ids,
        str(unknown),
        _LONGEST_WORD,
        lowercase=bool(lower_case),
        strip_accents=None if accents is None else bool(accents),
        handle_chinese_chars=bool(sidecars.config.get("tokenize_chinese_chars", True)),
    )
    draft = TokenizerDraft(
        "vocab.txt", [path], pipeline, config=roles, before="cls", after="sep", notes=notes
    )
    draft.config["do_lower_case"] = bool(lower_case)
    return draft.build(name, sidecars)
