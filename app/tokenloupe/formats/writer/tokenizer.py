"""A tokenizer as the files that Hugging Face's libraries read."""

import json
from typing import Any

from tokenloupe.core.tokenizer import Tokenizer

# Each would override tokenizer.json in some loader, or describe another vocabulary.
_STALE = (
    "added_tokens.json", "bpe.codes", "chat_template.jinja", "merges.txt", "sentencepiece.bpe.model",
    "sentencepiece.model", "special_tokens_map.json", "spiece.model", "spm.model", "tekken.json",
    "tiktoken.model", "tokenizer.model", "tokenizer.model.v1", "tokenizer.model.v2", "tokenizer.model.v3",
    "tokenizer.model.v7", "vocab.json", "vocab.txt",
)  # fmt: skip
_FLAGS = ("content", "lstrip", "normalized", "rstrip", "single_word", "special")
PLAIN_CLASS = "PreTrainedTokenizerFast"  # takes tokenizer.json as it is


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def added_token_json(token: Any) -> dict[str, Any]:
    return {flag: getattr(token, flag) for flag in _FLAGS}


def tokenizer_files(tokenizer: Tokenizer) -> dict[str, str | None]:
    """The text of each file to write, and None for each file that must not be carried over."""
    config = {key: value for key, value in tokenizer.config.items() if not key.endswith("_file")}
    config.pop("fast_tokenizer_files", None)
    config["added_tokens_decoder"] = {
        str(token_id): added_token_json(token) for token_id, token in sorted(tokenizer.added.items())
    }
    if tokenizer.file_format != "tokenizer.json":
        config.setdefault("tokenizer_class", PLAIN_CLASS)
    files: dict[str, str | None] = dict.fromkeys(_STALE)
    if isinstance(config.get("chat_template"), str):
        files["chat_template.jinja"] = config.pop("chat_template")
    return files | {"tokenizer.json": tokenizer.spec_json, "tokenizer_config.json": json_text(config)}
