"""All the files that it takes to run or copy a Hub model, in one folder."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.atomic import atomic_file
from tokenloupe.formats.checkpoints.names import ADAPTER_WEIGHTS, is_index
from tokenloupe.formats.checkpoints.weights import find_weights, first_present, shard_names
from tokenloupe.formats.hub.transfer import download
from tokenloupe.formats.text import read_json, read_json_object

if TYPE_CHECKING:
    from tokenloupe.formats.hub.repository import HubRepository

_SMALL_FILE = re.compile(r"(additional_chat_templates/)?[^/]+\.(json|txt|model(\.v\w+)?|jinja|tiktoken|spm)")
_LARGEST_SMALL_FILE = 100_000_000


def gather_model(repository: "HubRepository") -> Path:
    """One set of weights and the small files; not the same weights in other formats."""
    weights = _weight_names(repository)
    try:
        small = _small_names(repository)
        _download(repository, small, "Downloading small files")
    except InputError:
        # With the weights here and the Hub out of reach, the model is as whole as when it was last used.
        if not weights or not all(map(repository.snapshot.file, weights)):
            raise
        small = repository.local_names()
    _download(repository, weights, "Downloading the whole model")
    snapshot, names = repository.snapshot, [*small, *weights]
    if all((snapshot.shared_files / name).is_file() for name in names):
        return snapshot.shared_files
    for name in names:
        if not (snapshot.own_files / name).is_file():
            _link(snapshot.shared_files / name, snapshot.own_files / name)
    return snapshot.own_files


def _download(repository: "HubRepository", names: list[str], message: str) -> None:
    download([repository.transfer(name) for name in names if not repository.snapshot.file(name)], message)


def _weight_names(repository: "HubRepository") -> list[str]:
    adapter = first_present(repository, ADAPTER_WEIGHTS, ask=False)
    entries = find_weights(repository, ask=adapter is None)
    adapter = adapter or first_present(repository, ADAPTER_WEIGHTS, ask=False)
    names = [adapter] if adapter else []
    if len(entries) == 1:  # of several, the readers ask the user to choose
        names += dict.fromkeys([entries[0], *shard_names(repository, entries[0])])
    for name in names:
        if not repository.snapshot.file(name) and name not in repository.listing():
            raise InputError(
                repository.subject(name), "The Hub has no such file.", "Choose another revision."
            )
    return names


def _small_names(repository: "HubRepository") -> list[str]:
    repository.names()  # asks the Hub only if what is here may not be all
    listing = repository.known_listing
    if listing is None:
        return repository.local_names()
    # sentence-transformers keeps its pooling and dense layers in folders of their own.
    modules = read_json(path) if (path := repository.fetch("modules.json")) else []
    with blame(path, "It does not list modules", "Choose another revision."):
        folders = tuple(f"{module['path']}/" for module in modules)
    has_code = "auto_map" in read_json_object(repository.fetch("config.json"))  # to copy, never to run
    return [
        name
        for name, entry in listing.items()
        if (entry.size or 0) <= _LARGEST_SMALL_FILE
        and not is_index(name)
        and (_SMALL_FILE.fullmatch(name) or name.startswith(folders) or (has_code and name.endswith(".py")))
    ]


def _link(original: Path, link: Path) -> None:
    with blame(link, "It cannot be written", "Free some space, or set TOKENLOUPE_HOME to another place."):
        link.parent.mkdir(parents=True, exist_ok=True)
    for make in (os.symlink, os.link):  # Windows may refuse the first, and another disk the second
        with suppress(OSError):
            make(original.resolve(), link)
        if link.is_file():
            return
    with atomic_file(link) as draft:
        shutil.copyfile(original, draft)
