"""The special tokens of a GGUF vocabulary, their roles and its chat templates."""

import re
from typing import Any

from tokenloupe.formats.gguf import GgufFile
from tokenloupe.formats.tokenizers.pieces import Piece, PieceType
from tokenloupe.formats.tokenizers.sidecars import AddedToken, added_token

_ROLE_KEYS = {
    "bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator",
    "pad": "padding", "cls": "cls", "mask": "mask",
}  # fmt: skip
_DEFAULT_IDS = {
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "t5": {"pad": 0, "eos": 1, "unk": 2},
    "bert": {"pad": 0, "unk": 100, "cls": 101, "sep": 102, "mask": 103},
}
# llama.cpp takes these for control tokens whatever type the file gives them.
_ALWAYS_CONTROL = frozenset(
    {"<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>", "<|return|>",
     "<|call|>", "<end_of_turn>", "<end_of_utterance>", "<EOT>", "[EOT]", "<｜end▁of▁sentence｜>",
     "<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>",
     "<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"}
)  # fmt: skip
_TEMPLATE = "tokenizer.chat_template"


def added_tokens(file: GgufFile, pieces: list[Piece]) -> list[AddedToken]:
    # GGUF has no place for flags that strip spaces; llama.cpp restores them from these names.
    name = (file.get("general.name", str) or "").lower()
    kin = f"{name} {file.metadata.get('tokenizer.ggml.pre')} {file.metadata.get('general.architecture')}"
    mask_strips = bool(re.search("jina-v2|jina-bert-v3|mmbert|nomic-bert-moe|modern-bert", kin))
    markers_strip = bool(re.search("phi-?3", name))
    tokens = []
    for text, _, kind in pieces:
        special = kind in (PieceType.CONTROL, PieceType.UNKNOWN) or text in _ALWAYS_CONTROL
        if special or kind == PieceType.USER_DEFINED:
            lstrip = mask_strips and text in ("<mask>", "[MASK]")
            rstrip = markers_strip and text not in ("<unk>", "<s>", "<|endoftext|>")
            tokens.append(added_token(text, special=special, normalized=False, lstrip=lstrip, rstrip=rstrip))
    return tokens


def marker_config(file: GgufFile, pieces: list[Piece], model: str) -> dict[str, Any]:
    """In the form of tokenizer_config.json."""
    stored = {role: file.get(f"tokenizer.ggml.{key}_token_id", int) for role, key in _ROLE_KEYS.items()}
    if model == "bert" and stored["cls"] is None:  # newer files keep [CLS] as BOS
        stored["cls"] = stored["bos"]
    defaults = {
        role: i
        for role, i in _DEFAULT_IDS.get(model, {}).items()
        if i < len(pieces) and pieces[i].type != PieceType.NORMAL
    }
    ids = defaults | {role: i for role, i in stored.items() if i is not None and 0 <= i < len(pieces)}
    config: dict[str, Any] = {f"{role}_token": pieces[token_id].text for role, token_id in ids.items()}
    for key in ("add_bos_token", "add_eos_token"):
        if (value := file.get(f"tokenizer.ggml.{key}", int)) is not None:
            config[key] = bool(value)
    templates = {
        key.removeprefix(_TEMPLATE).lstrip(".") or "default": value
        for key, value in file.metadata.items()
        if (key == _TEMPLATE or key.startswith(_TEMPLATE + ".")) and isinstance(value, str)
    }
    if list(templates) == ["default"]:
        config["chat_template"] = templates["default"]
    elif templates:
        config["chat_template"] = [{"name": name, "template": text} for name, text in templates.items()]
    return config
