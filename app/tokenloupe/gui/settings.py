"""The user's settings, in a versioned JSON file."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokenloupe.core.directories import config_directory
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.text import read_json_object

_VERSION = 1
_RECENT_SOURCES = 12


def _path() -> Path:
    return config_directory() / "settings.json"


def _read() -> dict[str, Any]:
    try:
        return read_json_object(_path())
    except InputError:  # absent on the first start
        return {}


def setting(name: str, default: Any) -> Any:
    value = _read().get(name)
    return value if isinstance(value, type(default)) else default


def store_setting(name: str, value: Any) -> None:
    """Keys that a newer release wrote are kept."""
    settings = _read()
    if settings.get(name) != value:
        with suppress(InputError):  # a setting that cannot be stored is no reason to interrupt the user
            write_text(
                _path(), json.dumps({"version": _VERSION} | settings | {name: value}, indent=2), sync=False
            )


def recent_sources() -> list[str]:
    return [source for source in setting("recent_sources", []) if isinstance(source, str)]


def remember_source(source: str) -> None:
    store_setting("recent_sources", list(dict.fromkeys([source, *recent_sources()]))[:_RECENT_SOURCES])
