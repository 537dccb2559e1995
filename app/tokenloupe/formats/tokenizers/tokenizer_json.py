"""tokenizer.json. Only the `tokenizers` library parses it, unless the config files add to it."""

import json
import re
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.core.limits import MAX_VOCABULARY
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.text import read_text
from tokenloupe.formats.tokenizers.additions import Additions, check_size
from tokenloupe.formats.tokenizers.roles import implied_roles, names_its_roles
from tokenloupe.formats.tokenizers.sidecars import Sidecars, named_tokens

_ENTRY = re.compile(r'"\s*[:,]\s*-?\d')


def read_tokenizer_json(name: str, path: Path, sidecars: Sidecars) -> Tokenizer:
    text = read_text(path)
    _check_size_before_building(path, text)
    try:
        tokenizer = Tokenizer(name, text, files=[path])
    except InputError as error:
        if "EOF while parsing" not in error.cause:
            raise
        raise InputError(
            path, "It is cut short: its JSON never ends.", "Download or save it again."
        ) from error
    check_size(path, tokenizer.model_size + len(tokenizer.added))
    tokenizer = _with_declared_tokens(tokenizer, sidecars)
    tokenizer.config = dict(sidecars.config)
    if not names_its_roles(sidecars):
        special = {token_id: tokenizer.added[token_id].content for token_id in tokenizer.special_ids}
        implied = implied_roles(
            sidecars, special, lambda: tokenizer.encode("", special_tokens=True).ids.tolist()
        )
        tokenizer.config = implied | tokenizer.config
    tokenizer.files += tuple(sidecars.files)
    return tokenizer


def _check_size_before_building(path: Path, text: str) -> None:
    """Building it could take gigabytes. An entry is a string and then a number, in either layout."""
    if len(text) > 6 * MAX_VOCABULARY and text.count(",") > MAX_VOCABULARY:
        entries = sum(1 for _ in _ENTRY.finditer(text))
        check_size(path, max(1, entries - text.count('"id"')))


def _with_declared_tokens(tokenizer: Tokenizer, sidecars: Sidecars) -> Tokenizer:
    present = {token.content for token in tokenizer.added.values()}
    declared = [*sidecars.numbered, *(token for _, token in named_tokens(sidecars.config))]
    if present.issuperset(token["content"] for token in declared):
        return tokenizer
    additions = Additions(tokenizer.backend.token_to_id, tokenizer.size, present)
    additions.add_declared(sidecars.numbered, sidecars.config)
    spec = tokenizer.spec | {"added_tokens": [*tokenizer.spec.get("added_tokens", ()), *additions.entries]}
    text = json.dumps(spec, ensure_ascii=False)
    return Tokenizer(tokenizer.name, text, files=tokenizer.files, notes=additions.notes)
