"""The small files beside a vocabulary, merged as transformers merges them."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenloupe.core.errors import InputError
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.tokenizer import NAMED_TEMPLATES, PROCESSOR_TEMPLATE, ROLES
from tokenloupe.formats.identify import reject_impostor
from tokenloupe.formats.location import Location
from tokenloupe.formats.text import read_json_object, read_text

_PROCESSOR_FILES = frozenset({"processor_config.json", "preprocessor_config.json"})
_LISTS = ("additional_special_tokens", "extra_special_tokens")
_VALID_TEXT = re.compile(r"[^\ud800-\udfff]+")
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")

# An entry of tokenizer.json's `added_tokens`. Its "id" is None until it is known.
AddedToken = dict[str, Any]


def added_token(
    content: str, token_id: int | None = None, *, special: bool = True, **flags: bool
) -> AddedToken:
    defaults = dict.fromkeys(_FLAGS, False) | {"normalized": not special, "special": special}
    return {"id": token_id, "content": content, **defaults, **flags}


def content_of(token: object) -> str | None:
    content = token.get("content") if isinstance(token, dict) else token
    return content if isinstance(content, str) and _VALID_TEXT.fullmatch(content) else None


class Sidecars:
    """With no location there are none, as for a file that lies among another tokenizer's."""

    def __init__(self, location: Location | None) -> None:
        self._location = location
        self.files: list[Path] = []
        self.config = self._object("tokenizer_config.json")
        if "added_tokens_decoder" in self.config:
            self.numbered = self._numbered_in_config()
        else:
            self.config |= self._object("special_tokens_map.json")
            self.numbered = self._numbered_in_old_file()
        self.numbered.sort(key=lambda token: token["id"])
        if location:
            self._read_chat_templates(location)

    @cached_property
    def model_config(self) -> dict[str, Any]:
        """config.json only gives hints here, so a broken one is left to the checkpoint's reader."""
        path = self._location.fetch("config.json") if self._location else None
        try:
            config = read_json_object(path)
        except InputError:
            config = {}
        self.files += [path] if path else []
        return config

    @cached_property
    def family(self) -> str:
        """The tokenizer's class or else the model's type, in one spelling: "xlmroberta", "t5", or ""."""
        named = re.sub(r"Tokenizer(Fast)?$", "", str(self.config.get("tokenizer_class") or ""))
        if named in ("", "PreTrained", "TokenizersBackend"):
            named = str(self.model_config.get("model_type") or "")
        return re.sub(r"[^a-z0-9]", "", named.lower())

    def _fetch(self, name: str) -> Path | None:
        path = self._location.fetch(name) if self._location else None
        if path:
            self.files.append(path)
        return path

    def _object(self, name: str) -> dict[str, Any]:
        if path := self._fetch(name):
            reject_impostor(path)
        return read_json_object(path)

    def _numbered_in_config(self) -> list[AddedToken]:
        entries = self.config["added_tokens_decoder"] or {}
        if not isinstance(entries, dict):
            raise self._bad_entry("added_tokens_decoder")
        return [self._numbered(token, key, special=False) for key, token in entries.items()]

    def _numbered_in_old_file(self) -> list[AddedToken]:
        special = {token["content"] for _, token in named_tokens(self.config)}
        entries = self._object("added_tokens.json").items()
        return [self._numbered(content, token_id, content in special) for content, token_id in entries]

    def _numbered(self, token: object, token_id: object, special: bool) -> AddedToken:
        digits = re.fullmatch(r"\d{1,12}", str(token_id), re.ASCII)
        if not digits or int(digits[0]) >= MAX_VOCABULARY or not content_of(token):
            raise self._bad_entry(f"The added token {content_of(token)!r} with the ID {token_id!r}")
        return _with_flags(token, special) | {"id": int(digits[0])}

    def _bad_entry(self, what: str) -> InputError:
        fix = f"Each added token needs its text and an ID from 0 to {MAX_VOCABULARY - 1:,}."
        return InputError(self.files[-1], f"{what} cannot be read.", fix)

    def _read_chat_templates(self, location: Location) -> None:
        if path := self._fetch("chat_template.jinja"):
            self.config["chat_template"] = _template_in(path)
        if NAMED_TEMPLATES in location.folders():
            names = (name for name in location.subfolder(NAMED_TEMPLATES).names() if name.endswith(".jinja"))
            paths = filter(None, (self._fetch(f"{NAMED_TEMPLATES}/{name}") for name in names))
            self.config[NAMED_TEMPLATES] = {path.stem: _template_in(path) for path in paths}
        # A multimodal model's processor renders its chats, and prefers its own files to the tokenizer's.
        own = self.config.get("chat_template")
        if not own or not _PROCESSOR_FILES.isdisjoint(location.names()):
            for name in ("chat_template.json", "processor_config.json"):
                if template := self._object(name).get("chat_template"):
                    self.config[PROCESSOR_TEMPLATE] = template


def _template_in(path: Path) -> str:
    template = read_text(path).replace("\r\n", "\n")
    if template.startswith("version https://git-lfs."):
        reject_impostor(path)
    return template


def _with_flags(token: Any, special: bool) -> AddedToken:
    if not isinstance(token, dict):
        return added_token(token, special=special)
    flags = {flag: bool(token[flag]) for flag in _FLAGS if token.get(flag) is not None}
    return added_token(token["content"], **(flags | {"special": special or flags.get("special", False)}))


def named_tokens(config: dict[str, Any]) -> Iterator[tuple[str, AddedToken]]:
    """The special tokens that a config names without an ID, each with the key that names it."""
    keys = [f"{role}_token" for role in ROLES]
    keys += [key for key in config if key.endswith("_token") and key not in keys]
    named = [(key, config.get(key)) for key in keys]
    for key in _LISTS:
        tokens = config.get(key)
        if isinstance(tokens, dict | list):
            named += [(key, token) for token in (tokens.values() if isinstance(tokens, dict) else tokens)]
    return ((key, _with_flags(token, special=True)) for key, token in named if content_of(token))
