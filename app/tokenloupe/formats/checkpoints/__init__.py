"""One reader per checkpoint format. Each builds the same `Checkpoint`."""

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.safetensors import read_safetensors
from tokenloupe.formats.location import Location
from tokenloupe.formats.text import read_json_object


def read_checkpoint(location: Location) -> Checkpoint:
    chosen = location.chosen if location.chosen and location.chosen.endswith(".safetensors") else None
    path = location.fetch(chosen or "model.safetensors")
    if path is None:
        raise InputError(location.source, "It has no weights.", "Choose a folder with model.safetensors.")
    config_path = location.fetch("config.json")
    files = [file for file in (path, config_path) if file]
    return Checkpoint(
        location.source,
        read_safetensors(path),
        read_json_object(config_path),
        file_format="safetensors",
        files=files,
    )
