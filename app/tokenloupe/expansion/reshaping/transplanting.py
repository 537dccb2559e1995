"""Another tokenizer for a model: which of its tokens have rows already, and how the others are spelt."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from tokenloupe.core import progress
from tokenloupe.core.errors import InputError
from tokenloupe.core.special_ids import is_control, wrapping
from tokenloupe.core.tokenizer import NAMED_TEMPLATES, PROCESSOR_TEMPLATE, ROLES, Tokenizer
from tokenloupe.core.wording import listed
from tokenloupe.expansion.edit import Edit, NewToken
from tokenloupe.expansion.reshaping.markers import Markers, map_markers
from tokenloupe.expansion.reshaping.pruning import sample_chats
from tokenloupe.formats.writer.tokenizer import PLAIN_CLASS, added_token_json
from tokenloupe.saving.renumbering import id_configs, named_ids, renumbered_processor

# The settings that belong to the model rather than to its vocabulary.
_CARRIED = re.compile(
    rf"chat_template|{NAMED_TEMPLATES}|{PROCESSOR_TEMPLATE}|model_max_length|model_input_names"
    r"|(padding|truncation)_side|processor_class|(?!add_)\w+_token"
)
_FALLBACK_BYTE = re.compile(r"<0x[0-9A-F]{2}>")
_NUMBERS = "In 1984, 3.14159 and 1234567 were 25."
_PROBES = {
    "capitals": "Aa Bb",
    "line ends": "a\nb",
    "indentation": "a    b",
    "accents": "é ü",
    "braces": "{a}",
}


def transplant_edit(base: Tokenizer, model: str, other: Tokenizer) -> Edit:
    if other.backend.get_vocab() == base.backend.get_vocab():
        cause = f"It has the vocabulary that {model} has already."
        raise InputError(other.name, cause, "Choose another tokenizer.")
    named = named_ids(model)
    markers = map_markers(base, other, set(named))
    tokenizer = _with_markers(base, other, markers, id_configs(model).get("config.json", {}))
    origins = _origins(base, tokenizer, markers)
    successors = {old: markers.heirs(old) or tuple(np.flatnonzero(origins == old).tolist()) for old in named}
    tokens: list[NewToken] = []
    for token_id in np.flatnonzero(origins < 0).tolist():
        if len(tokens) % 2000 == 0:
            progress.report("Spelling the new tokens", token_id, tokenizer.size)
        label, pieces = tokenizer.label(token_id), pieces_in(base, tokenizer, token_id)
        tokens.append(NewToken(token_id, tokenizer.piece(token_id) or "", label, "term", label, pieces))
    notes, warnings = tuple(_notes(base, other, tokenizer, markers)), tuple(cautions(base, tokenizer))
    successors = {old: heirs for old, heirs in successors.items() if heirs}
    return Edit(base, tokenizer, tuple(tokens), {}, (), {}, notes, origins, successors, warnings)


def _with_markers(base: Tokenizer, other: Tokenizer, markers: Markers, network: dict[str, Any]) -> Tokenizer:
    """`other`, with the model's chat template, and the tokens that the model expects round a text."""

    def piece(new_id: int) -> str:
        return (
            base.piece(markers.appended[new_id]) if new_id in markers.appended else other.piece(new_id)
        ) or ""

    def successor(old_id: int) -> tuple[str, int]:
        roles = (i for role, i in markers.roles.items() if base.role_id(role) == old_id)
        if (new_id := next(roles, None)) is None:
            (new_id, *_) = markers.heirs(old_id)
        return piece(new_id), new_id

    added = {i: added_token_json(base.added[old]) for i, old in markers.origins.items() if old in base.added}
    added = {i: token | {"content": piece(i)} for i, token in added.items()}
    added |= {i: added_token_json(token) for i, token in other.added.items()}
    spec = other.spec | {
        "added_tokens": [{"id": i, **token} for i, token in sorted(added.items())],
        "post_processor": renumbered_processor(base, successor) if any(wrapping(base)) else None,
        "padding": None,
        "truncation": None,
    }
    config: dict[str, Any] = {key: value for key, value in base.config.items() if _CARRIED.fullmatch(key)}
    for role in ROLES:
        config.pop(f"{role}_token", None)
    config |= {f"{role}_token": piece(i) for role, i in markers.roles.items()}
    if isinstance(own := base.config.get("extra_special_tokens"), dict):
        config["extra_special_tokens"] = own
    if network.get("type_vocab_size", 0) > 1:  # the old class gave these without being told
        config.setdefault("model_input_names", ["input_ids", "token_type_ids", "attention_mask"])
    # A tokenizer's own class would put its own BOS and EOS back.
    config |= {"tokenizer_class": PLAIN_CLASS, "clean_up_tokenization_spaces": False}
    tokenizer = Tokenizer(base.name, orjson.dumps(spec).decode(), config=config)
    if moved := [t["content"] for i, t in added.items() if tokenizer.backend.token_to_id(t["content"]) != i]:
        cause = f"Its IDs are not consistent: adding the model's markers would move {moved[0]!r}."
        raise InputError(other.name, cause, "Run Doctor on it first.")
    return tokenizer


def _origins(base: Tokenizer, tokenizer: Tokenizer, markers: Markers) -> np.ndarray:
    old, origins = _by_meaning(base), np.full(tokenizer.size, -1)
    for raw, token_id in _by_meaning(tokenizer).items():
        origins[token_id] = old.get(raw, -1)
    origins[list(markers.origins)] = list(markers.origins.values())
    return origins


def _by_meaning(tokenizer: Tokenizer) -> dict[bytes, int]:
    """The ordinary tokens, by their bytes. Of two with the same, the one that text really reaches."""
    found: dict[bytes, int] = {}
    for token_id in range(tokenizer.size):
        is_last_resort = _FALLBACK_BYTE.fullmatch(piece := tokenizer.piece(token_id) or "") or (
            tokenizer.spelling.continues_word(piece)
        )
        if (raw := _bytes(tokenizer, token_id)) and not (raw in found and is_last_resort):
            found[raw] = token_id
    return found


def _bytes(tokenizer: Tokenizer, token_id: int) -> bytes:
    """Nothing for a marker. WordPiece calls a comma a word, though no space stands before it."""
    if token_id in tokenizer.added and is_control(tokenizer, token_id):
        return b""
    piece = tokenizer.piece(token_id) or ""
    if tokenizer.spelling.continuation and len(piece) == 1 and unicodedata.category(piece)[0] == "P":
        return piece.encode()
    return tokenizer.all_bytes[token_id] or b""


def pieces_in(base: Tokenizer, tokenizer: Tokenizer, token_id: int) -> tuple[int, ...]:
    """How `base` spells a token of `tokenizer`. Empty if it cannot, or if no text reaches the token."""
    raw, spelling = _bytes(tokenizer, token_id), base.spelling
    is_spare = _FALLBACK_BYTE.fullmatch(tokenizer.piece(token_id) or "") and tokenizer.id_of_bytes(
        raw
    ) not in (None, token_id)
    if not raw or is_spare:
        return ()
    text = raw.decode(errors="ignore")
    ids: list[int | None]
    if spelling.continuation or spelling.word_end:
        ids = [*base.encode_ids([text])[0]]
    elif spelling.byte_level or text.encode() == raw:
        ids = [token.id for token in base.backend.model.tokenize(spelling.to_piece(raw))]
    else:
        ids = [base.backend.token_to_id(f"<0x{byte:02X}>") for byte in raw]
    return tuple(i for i in ids if i is not None and i != base.unknown_id)


def _notes(base: Tokenizer, other: Tokenizer, tokenizer: Tokenizer, markers: Markers) -> Iterator[str]:
    if appended := [base.label(old_id) for old_id in markers.appended.values()]:
        yield f"The model needs {listed(appended, most=6)}, added after that tokenizer's last ID."
    if wrapping(other) != wrapping(tokenizer):
        before, after = (" ".join(map(tokenizer.label, ids)) for ids in wrapping(tokenizer))
        shown = f"“{f'{before} text {after}'.strip()}”" if before or after else "no BOS or EOS"
        yield f"A text gets {shown}, as the model was trained, which is not that tokenizer's own way."


def cautions(base: Tokenizer, tokenizer: Tokenizer) -> Iterator[str]:
    """What a model that was trained with `base` may not take well."""
    before, after = _digits(base), _digits(tokenizer)
    if before != after:
        old, new = max(
            (pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]), key=lambda p: len(p[0])
        )
        yield f"Digits split differently ({old} becomes {new}): expect worse arithmetic."
    if lost := [name for name, text in _PROBES.items() if _keeps(base, text) and not _keeps(tokenizer, text)]:
        yield f"The new tokenizer loses {listed(lost, most=len(lost))}."
    for old_chat, new_chat in zip(sample_chats(base)[:1], sample_chats(tokenizer), strict=False):
        if _keeps(base, old_chat) and not _keeps(tokenizer, new_chat):
            yield "The new tokenizer changes the spaces or line ends that the chat template writes."


def _digits(tokenizer: Tokenizer) -> list[str]:
    """Each number of a probe, with a bar where it is cut."""
    starts = set(tokenizer.encode(_NUMBERS).starts.tolist())
    numbers = (range(*number.span()) for number in re.finditer(r"\d+", _NUMBERS))
    return ["".join("|" * (at in starts and at > span[0]) + _NUMBERS[at] for at in span) for span in numbers]


def _keeps(tokenizer: Tokenizer, text: str) -> bool:
    return tokenizer.decode(tokenizer.encode_ids([text])[0]).strip() == text.strip()
