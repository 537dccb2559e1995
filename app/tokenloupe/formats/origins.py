"""Naming a local model in a file that is shared. Only this user's own settings say where it lies."""

import re
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from tokenloupe.core.directories import config_directory
from tokenloupe.core.errors import InputError
from tokenloupe.formats.atomic import write_text
from tokenloupe.formats.location import BUILT_IN, split_options
from tokenloupe.formats.text import read_text

_PORTABLE = re.compile(r"(?P<name>[^/\\]*) \(local (?P<key>[0-9a-f]{8})\)")
_ABSOLUTE = re.compile(r"[/\\~]|[A-Za-z]:[/\\]")


def portable(source: str) -> str:
    """A Hub ID as it is; a path as its last part, with a key to the rest."""
    place, _ = split_options(source)
    is_here = Path(place).exists()
    if place.startswith(BUILT_IN) or not (is_here or _ABSOLUTE.match(place)):
        return source
    whole = str(Path(place).resolve()) if is_here else place
    located, notes = whole + source.removeprefix(place), _notes()
    key = next((note.name for note in notes.glob("*") if read_text(note) == located), uuid4().hex[:8])
    with suppress(InputError):  # then Doctor needs to be told the base
        write_text(notes / key, located)
    name = re.split(r"[/\\]", whole.rstrip("/\\"))[-1]
    return f"{name} (local {key})"


def origin_of(name: str) -> str | None:
    """The source that a manifest names; None for a folder that is another user's."""
    if not (match := _PORTABLE.fullmatch(name)):
        return name
    note = _notes() / match["key"]
    return read_text(note) if note.is_file() else None


def _notes() -> Path:
    return config_directory() / "origins"
