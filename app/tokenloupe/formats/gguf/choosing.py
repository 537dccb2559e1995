"""Which GGUF file a source means. A place often holds many quantisations, each perhaps split in parts."""

import re
from pathlib import Path

from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.gguf.header import is_gguf
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.location import Folder, Location, with_option

_PART = re.compile(r"(?P<stem>.*)-(?P<number>\d{5})-of-(?P<count>\d{5})\.gguf")
_OLLAMA_BLOB = re.compile(r"sha256[-:][0-9a-f]{64}")
_NOT_A_LANGUAGE_MODEL = re.compile(r"mmproj|imatrix|^\._", re.IGNORECASE)


def part_names(name: str) -> list[str]:
    """All parts of a split model, given any of them; else the one name. The first holds the metadata."""
    match = _PART.fullmatch(name)
    if not match or not 1 <= int(match["number"]) <= int(match["count"]):
        return [name]
    numbers = range(1, int(match["count"]) + 1)
    return [f"{match['stem']}-{number:05d}-of-{match['count']}.gguf" for number in numbers]


def missing_part(name: object, count: int) -> InputError:
    cause = f"This part of a GGUF model split into {count} files is missing."
    return InputError(name, cause, "Download all parts into one folder, and keep their names.")


def present_part(path: Path, name: str) -> Path:
    if not (part := path.with_name(name)).is_file():
        raise missing_part(part, len(part_names(name)))
    return part


def _is_gguf_name(name: str) -> bool:
    return name.lower().endswith(".gguf")


def _is_ollama_model(location: Location, name: str) -> bool:
    return (
        isinstance(location, Folder) and bool(_OLLAMA_BLOB.fullmatch(name)) and is_gguf(location.path / name)
    )


def choose_gguf(location: Location) -> str | None:
    """The only model; None if there is none. With several, it asks, unless `#file=` has answered."""
    if wanted := location.options.get("file"):
        return wanted
    names = [name for name in location.names() if _is_gguf_name(name) or _is_ollama_model(location, name)]
    if isinstance(location, HubRepository):  # there, large models get a folder each
        names = list(filter(_is_gguf_name, location.all_names()))
    models = sorted({part_names(name)[0] for name in names if not _NOT_A_LANGUAGE_MODEL.search(name)})
    if len(models) > 1:
        choices = [Choice(name, with_option(location.source, "file", name)) for name in models]
        raise InputError(location.source, f"It holds {len(models)} GGUF models.", "Choose one.", choices)
    return models[0] if models else None
