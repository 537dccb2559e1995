"""Which GGUF file a source means. A place often holds many quantisations, each perhaps split in parts."""

import re
from pathlib import Path

from tokenloupe.core.errors import Choice, InputError
from tokenloupe.formats.location import Location, with_option

_PART = re.compile(r"(?P<stem>.*)-(?P<number>\d{5})-of-(?P<count>\d{5})\.gguf")
_NOT_A_LANGUAGE_MODEL = re.compile(r"mmproj|imatrix|^\._", re.IGNORECASE)


def part_names(name: str) -> list[str]:
    """All parts of a split model, given any of them; else the one name. The first holds the metadata."""
    match = _PART.fullmatch(name)
    if not match or not 1 <= int(match["number"]) <= int(match["count"]):
        return [name]
    numbers = range(1, int(match["count"]) + 1)
    return [f"{match['stem']}-{number:05d}-of-{match['count']}.gguf" for number in numbers]


def present_part(path: Path, name: str) -> Path:
    part = path.with_name(name)
    if not part.is_file():
        cause = f"This part of a GGUF model split into {len(part_names(name))} files is missing."
        raise InputError(part, cause, "Download all parts into one folder, and keep their names.")
    return part


def first_part(path: Path) -> Path:
    return present_part(path, part_names(path.name)[0])


def choose_gguf(location: Location) -> str | None:
    """The file that `#file=` names, or the only model; None if there is none. With several, it asks."""
    if wanted := location.options.get("file"):
        return wanted
    names = [name for name in location.names() if name.lower().endswith(".gguf")]
    models = sorted({part_names(name)[0] for name in names if not _NOT_A_LANGUAGE_MODEL.search(name)})
    if len(models) > 1:
        choices = [Choice(name, with_option(location.source, "file", name)) for name in models]
        raise InputError(location.source, f"It holds {len(models)} GGUF models.", "Choose one.", choices)
    return models[0] if models else None
