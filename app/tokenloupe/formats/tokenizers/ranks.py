"""Ranked byte strings, as tiktoken and Tekken store them, as a byte-level pipeline."""

from collections.abc import Mapping
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.core.spelling import to_byte_alphabet
from tokenloupe.formats.identify import DOWNLOAD_AGAIN
from tokenloupe.formats.tokenizers.additions import check_size
from tokenloupe.formats.tokenizers.draft import TokenizerDraft, numbered
from tokenloupe.formats.tokenizers.sidecars import Sidecars, added_token
from tokenloupe.formats.tokenizers.steps import bpe, byte_level, merges_that_build


def ranked_draft(
    file_format: str,
    path: Path,
    ranks: Mapping[int, bytes],
    special: Mapping[int, str],
    pattern: str,
    sidecars: Sidecars,
) -> TokenizerDraft:
    """`ranks` and `special` are by ID; a lower ID merges earlier. The config may rename special tokens."""
    declared = {token["id"]: token["content"] for token in sidecars.numbered if token["id"] not in ranks}
    names = set(declared.values())
    special = {i: name for i, name in special.items() if name not in names} | declared
    size = max(max(ranks, default=-1), max(special, default=-1)) + 1
    check_size(path, size)
    pieces = {token_id: to_byte_alphabet(raw) for token_id, raw in sorted(ranks.items())}
    if missing := {bytes([byte]) for byte in range(256)}.difference(ranks.values()):
        cause = f"It is cut short or damaged: {len(missing)} of the 256 single bytes have no rank."
        raise InputError(path, cause, DOWNLOAD_AGAIN)
    # Special tokens go into the model's vocabulary too, or their IDs would close up on load.
    ids = numbered(pieces.get(token_id) or special.get(token_id) for token_id in range(size))
    model = bpe(ids, merges_that_build(pieces.values()), ignore_merges=True)
    added = [added_token(name) for _, name in sorted(special.items())]
    return TokenizerDraft(file_format, [path], byte_level(model, [pattern]), added)
