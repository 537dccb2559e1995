"""A tokenizer as the files that Hugging Face's libraries, SentencePiece and converters read."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenloupe.core.tokenizer import NAMED_TEMPLATES, PROCESSOR_TEMPLATE, ROLES, Tokenizer
from tokenloupe.formats.checkpoints.trainer import resolve_step
from tokenloupe.formats.loading import load_tokenizer
from tokenloupe.formats.location import locate
from tokenloupe.formats.text import read_json_object
from tokenloupe.formats.tokenizers.finding import USUAL_NAMES
from tokenloupe.formats.tokenizers.sidecars import content_of
from tokenloupe.formats.writer.vocabularies import contradicts, rewritten

_VOCABULARY = re.compile(
    r"(?!\.).*\.(model(\.v\w+)?|tiktoken)|source\.spm|(vocab|encoder|tekken)\.json|(vocab|merges)\.txt"
    r"|vocab\.bpe|bpe\.codes"
)
_TEMPLATE, _ADDED, _ROLES = "chat_template.jinja", "added_tokens.json", "special_tokens_map.json"
_FLAGS = ("content", "lstrip", "normalized", "rstrip", "single_word", "special")
PLAIN_CLASS = "PreTrainedTokenizerFast"  # takes tokenizer.json as it is


def json_text(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def added_token_json(token: Any) -> dict[str, Any]:
    return {flag: getattr(token, flag) for flag in _FLAGS}


def tokenizer_names(names: Iterable[str]) -> list[str]:
    """Those of a folder's files that describe its tokenizer."""
    own = (_TEMPLATE, _ADDED, _ROLES, "tokenizer.json", "tokenizer_config.json")
    return [name for name in names if name in own or _VOCABULARY.fullmatch(name)]


def tokenizer_files(
    tokenizer: Tokenizer, replacing: Iterable[str] = (), is_foreign: bool = False
) -> dict[str, bytes | None]:
    """Every file that the source of `tokenizer`, or of the one that it was edited from, has.

    A vocabulary file is kept as it is unless the vocabulary changed, or the files disagreed. None marks one
    that cannot hold the new vocabulary, and the other tokenizer's files among the names in `replacing`.
    A foreign vocabulary is written only as tokenizer.json.
    """
    old, beside = load_tokenizer(tokenizer.name), _files_beside(tokenizer.name)
    if is_foreign:
        beside = {name: path for name, path in beside.items() if name == _TEMPLATE}
    is_same = old.backend.get_vocab() == tokenizer.backend.get_vocab()
    is_same = is_same and not any(contradicts(path, tokenizer) for path in beside.values())
    files: dict[str, bytes | None] = dict.fromkeys(tokenizer_names(replacing))
    for name, path in beside.items():
        if _VOCABULARY.fullmatch(name):
            files[name] = path.read_bytes() if is_same else rewritten(path, old, tokenizer)
    config = {key: value for key, value in tokenizer.config.items() if not key.endswith(("_file", "_files"))}
    for key in (NAMED_TEMPLATES, PROCESSOR_TEMPLATE):
        config.pop(key, None)
    config["added_tokens_decoder"] = {
        str(token_id): added_token_json(token) for token_id, token in sorted(tokenizer.added.items())
    }
    if tokenizer.file_format != "tokenizer.json":
        config.setdefault("tokenizer_class", PLAIN_CLASS)
    texts = {"tokenizer.json": tokenizer.spec_json}
    if _TEMPLATE in beside and isinstance(config.get("chat_template"), str):
        texts[_TEMPLATE] = config.pop("chat_template")
    if _ROLES in beside:
        texts[_ROLES] = json_text(_roles(read_json_object(beside[_ROLES]), config))
    listed = read_json_object(beside.get(_ADDED))
    added = {t.content: i for i, t in sorted(tokenizer.added.items()) if t.content in listed or i >= old.size}
    if _ADDED in beside or (added and any(files.values())):  # T5's converter reads added tokens only here
        texts[_ADDED] = json_text(added)
    texts["tokenizer_config.json"] = json_text(config)
    return files | {name: text.encode() for name, text in texts.items()}


def _files_beside(source: str) -> dict[str, Path]:
    main = load_tokenizer(source).files[0]
    if main.name not in USUAL_NAMES:  # its neighbours may be another tokenizer's
        return dict.fromkeys(tokenizer_names([main.name]), main)
    location = resolve_step(locate(source))
    if not (own := location.fetch(main.name)) or not own.samefile(main):
        location = locate(main.parent)  # an adapter's tokenizer may be its base's
    return {name: path for name in tokenizer_names(location.names()) if (path := location.fetch(name))}


def _roles(old: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """special_tokens_map.json. An entry keeps its flags while it names the same token."""
    roles = {key: value for key, value in old.items() if key not in config}
    for key in dict.fromkeys([*old, *(f"{role}_token" for role in ROLES), "additional_special_tokens"]):
        if isinstance(value := config.get(key), list):
            roles[key] = list(map(content_of, value))
        elif content := content_of(value):
            roles[key] = old[key] if content_of(old.get(key)) == content else content
    return roles
