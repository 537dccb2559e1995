"""What tokenloupe's cache holds, and clearing it. Hugging Face's own cache is never touched."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tokenloupe.core import progress, wording
from tokenloupe.core.directories import cache_directory
from tokenloupe.core.errors import InputError, blame
from tokenloupe.formats.hub.cache import cached_commit, own_directory, repository_of
from tokenloupe.formats.hub.revisions import ask
from tokenloupe.formats.location import locate

_HOLDS = {
    "dictionaries": "How models read their words",
    "transformers": "Tokenizers as transformers loads them",
    "outputs": "Which files tokenloupe wrote, and may write again",
    "layouts": "Layouts of embedding maps",
}


@dataclass(frozen=True)
class CacheEntry:
    """The parts of a Hub model that were downloaded, or one kind of computed result."""

    name: str
    holds: str
    size: int  # in bytes
    modified: float  # seconds since the epoch
    path: Path


@dataclass(frozen=True)
class CacheContents:
    """Entries come largest first."""

    directory: Path
    size: int
    entries: tuple[CacheEntry, ...]

    @property
    def summary(self) -> str:
        if not self.entries:
            return "The cache is empty."
        items = wording.count(len(self.entries), "item")
        again = "Whatever is cleared is fetched or made again when it is needed."
        return f"The cache holds {wording.size(self.size)} in {items}. {again}"


def list_cache() -> CacheContents:
    """What tokenloupe has downloaded or computed, and how much room it takes."""
    hub = own_directory()
    entries = [_entry(path, repository_of(path), None) for path in hub.glob("*")]
    others = (path for path in cache_directory().glob("*") if path != hub)
    entries += [_entry(path, path.name, _HOLDS.get(path.name, "Computed results")) for path in others]
    entries.sort(key=lambda entry: (-entry.size, entry.name))
    return CacheContents(cache_directory(), sum(entry.size for entry in entries), tuple(entries))


def clear_cache(names: Collection[str] | None = None) -> CacheContents:
    """Delete the entries with these names, or all of them, and return what was deleted."""
    names = [names] if isinstance(names, str) else names
    present = list_cache()
    if unknown := sorted(set(names or ()) - {entry.name for entry in present.entries}):
        raise InputError(
            unknown[0], "The cache holds nothing of that name.", "List the cache to see its names."
        )
    entries = tuple(entry for entry in present.entries if names is None or entry.name in names)
    for number, entry in enumerate(entries):
        progress.report("Clearing the cache", number, len(entries))
        fix = "Close the model and any download that is using it, and try again."
        with blame(entry.path, "It cannot be deleted", fix), suppress(FileNotFoundError):
            if entry.path.is_dir() and not entry.path.is_symlink():
                shutil.rmtree(entry.path)
            else:
                entry.path.unlink()
    return CacheContents(present.directory, sum(entry.size for entry in entries), entries)


def update_model(source: str) -> bool:
    """Ask the Hub for a model's newest commit now; True if it is new here. Its files follow when used."""
    from tokenloupe.formats.hub.repository import HubRepository

    location = locate(source)
    if not isinstance(location, HubRepository):
        raise InputError(source, "It is on this machine, not on the Hub.", "Give a Hub ID.")
    repo, revision = location.address.repo, location.address.revision
    before = cached_commit(repo, revision)
    return ask(repo, revision).sha != before


def _entry(path: Path, name: str, holds: str | None) -> CacheEntry:
    progress.check_cancelled()
    files = [Path(folder, file) for folder, _, names in os.walk(path) for file in names]
    statuses: dict[Path, os.stat_result] = {}
    for file in files if path.is_dir() and not path.is_symlink() else [path]:
        with suppress(OSError):  # a download may be moving it
            statuses[file] = file.lstat()
    size = sum(status.st_size for status in statuses.values())
    modified = max((status.st_mtime for status in statuses.values()), default=0)
    return CacheEntry(name, holds or _downloads(statuses), size, modified, path)


def _downloads(statuses: dict[Path, os.stat_result]) -> str:
    if any("files" in file.parts[-3:-1] for file in statuses):
        return "Files that release 0.1 downloaded"
    if any(file.parent.name == "ranges" for file in statuses):
        return "Part of the weights"
    return "Its commit and list of files"
