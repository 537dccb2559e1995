"""The user's settings, in a versioned JSON file."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from tokenloupe.core.directories import config_directory
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.text import read_json_object

_VERSION = 1
_RECENT_SOURCES = 12


@dataclass(frozen=True)
class Settings:
    theme: str = "system"
    recent_sources: list[str] = field(default_factory=list)
    folder: str = ""  # where file dialogs start
    llama_cpp: str = ""  # a checkout of llama.cpp


def _path() -> Path:
    return config_directory() / "settings.json"


def _read() -> dict[str, Any]:
    try:
        return read_json_object(_path())
    except InputError:  # absent on the first start
        return {}


def settings() -> Settings:
    """A stored value of the wrong type counts as absent."""
    stored, defaults = _read(), asdict(Settings())
    valid = {name: stored[name] for name in defaults if isinstance(stored.get(name), type(defaults[name]))}
    found = Settings(**valid)
    return replace(found, recent_sources=[each for each in found.recent_sources if isinstance(each, str)])


def store(**changes: str | list[str]) -> None:
    """`changes` are fields of `Settings`. Keys that a newer release wrote are kept."""
    if replace(current := settings(), **changes) != current:  # type: ignore[arg-type]
        with suppress(InputError):  # a setting that cannot be stored is no reason to interrupt the user
            write_text(_path(), json.dumps({"version": _VERSION} | _read() | changes, indent=2), sync=False)


def remember_source(source: str) -> None:
    store(recent_sources=list(dict.fromkeys([source, *settings().recent_sources]))[:_RECENT_SOURCES])
