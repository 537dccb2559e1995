"""The files on this machine that a source stands for. Nothing is loaded or downloaded to find them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tokenloupe.core.errors import InputError
from tokenloupe.formats.checkpoints.adapter import declared_base
from tokenloupe.formats.hub.cache import Snapshot, cache_folders, cached_commit
from tokenloupe.formats.hub.repository import HubRepository
from tokenloupe.formats.identify import is_data
from tokenloupe.formats.location import Folder, locate, split_options
from tokenloupe.formats.text import read_json_object

_WEIGHTS = re.compile(r".*\.(safetensors|bin|pt|pth|ckpt)")
_MODEL_FILE = re.compile(
    rf"{_WEIGHTS.pattern}|.*\.(model(\.v\w+)?|spm|tiktoken|jinja|bpe|codes)|.*-of-\d+\.gguf|.*vocab\.txt|merges\.txt"
    r"|(tekken.*|.*(tokenizer|vocab|config|\.index|-manifest)|encoder|params|modules|trainer_state"
    r"|special_tokens_map|added_tokens|chat_template)\.json"
)
_MOST_BASES = 4


def is_model_file(name: str) -> bool:
    return bool(_MODEL_FILE.fullmatch(name.lower()))


def input_files(source: str, depth: int = 0) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it is sure to be read, rather than only lying in a folder that is."""
    try:
        location = locate(source)
    except InputError:  # whoever opens it says so
        return
    if isinstance(location, HubRepository):
        repo = location.address.repo
        for root in cache_folders(repo):
            yield from ((path, True) for path in _walk(root))
        sha = cached_commit(repo, location.address.revision)
        folders = [Snapshot.of(repo, sha).files / location.address.folder] if sha else []
    else:
        assert isinstance(location, Folder)
        folders = [location.path]
        yield from _beside(location.path / location.chosen) if location.chosen else _inside(location.path)
    bases = [split_options(source)[1].get("base")]
    for config in (folder / "adapter_config.json" for folder in folders):
        with suppress(InputError, OSError):
            bases.append(declared_base(location, read_json_object(config)) if config.is_file() else None)
    for base in filter(None, bases if depth < _MOST_BASES else ()):
        yield from input_files(base, depth + 1)


def _beside(file: Path) -> Iterator[tuple[Path, bool]]:
    """One file of a model is read together with the others around it."""
    yield file, True
    if is_model_file(file.name) or not is_data(file):
        yield from ((path, True) for path in file.parent.glob("*") if is_model_file(path.name))


def _inside(folder: Path) -> Iterator[tuple[Path, bool]]:
    has_weights = any(_WEIGHTS.fullmatch(path.name) for path in folder.glob("*"))
    is_model = has_weights or not is_data(folder)
    # No reader takes these from such a folder. Beside other weights, a GGUF file is a conversion of them.
    unread = (".png", ".pdf", ".tokenloupe", *(".html", ".htm", ".svg") * is_model, *(".gguf",) * has_weights)
    for path in _walk(folder):
        if not path.name.lower().endswith(unread):
            is_part = is_model_file(path.name) or path.suffix == ".gguf"
            yield path, is_model and is_part and path.parent == folder


def _walk(root: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if not name.startswith(".")]
        yield from (Path(folder, name) for name in names)
