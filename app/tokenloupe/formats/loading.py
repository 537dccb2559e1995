"""Opening a source by name. What was opened is kept until its files or its Hub commit change."""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from tokenloupe.core import notes
from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.downloads import Commit, Commits, before_network_request, same_commits
from tokenloupe.core.errors import InputError
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.hub.cache import cache_variables
from tokenloupe.formats.hub.revisions import resolve
from tokenloupe.formats.location import Folder, Location, locate, split_options

Source = str | os.PathLike[str]
Stamp = tuple[tuple[int, int, int] | None, ...]
_Opened = TypeVar("_Opened", Tokenizer, Checkpoint)


def stamp(paths: Iterable[Path]) -> Stamp:
    """A value that changes when any of the files does."""

    def of(path: Path) -> tuple[int, int, int] | None:
        try:
            status = os.stat(path)  # noqa: PTH116 - a keystroke asks for twenty
        except (OSError, ValueError):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return tuple(map(of, paths))


@dataclass
class _Kept(Generic[_Opened]):
    opened: _Opened
    watched: list[Path]
    stamps: object
    commits: list[Commit]  # an adapter has its base's too
    notes: list[str]

    def is_current(self) -> bool:
        if self.stamps != (cache_variables(), stamp(self.watched)):
            return False
        return all(resolve(commit.repo, commit.revision) == commit for commit in self.commits)


class _Opener(Generic[_Opened]):
    def __init__(self, read: Callable[[Location], _Opened], capacity: int) -> None:
        self._read: Callable[[Location], _Opened] = read
        self._capacity = capacity
        self._kept: OrderedDict[str, _Kept[_Opened]] = OrderedDict()

    def open(self, source: Source) -> _Opened:
        name = os.fspath(source)
        kept = self._kept.pop(name, None)
        with same_commits():
            if kept is None or not kept.is_current():
                kept = self._open_anew(locate(name))
        notes.note(*kept.notes)
        self._kept[name] = kept
        if len(self._kept) > self._capacity:
            self._kept.popitem(last=False)
        return kept.opened

    def _open_anew(self, location: Location) -> _Kept[_Opened]:
        commits: Commits
        with same_commits() as commits, notes.collect() as noted:
            try:
                opened: _Opened = self._read(location)
            except InputError:
                if not all(commit.is_listed or commit.doubt for commit in commits.values()):
                    before_network_request()  # the fault may be a file that is only not downloaded yet
                raise
        watched = [Path(split_options(location.source)[0]), *opened.files]
        if isinstance(location, Folder):  # a folder's own stamp shows files that have come or gone
            watched.append(location.path / (location.chosen or ""))
        watched = list(dict.fromkeys(watched))
        # `resolve` says these afresh each time.
        of_commits = [commit.sentence for commit in commits.values()]
        others = [sentence for sentence in noted if sentence not in of_commits]
        return _Kept(opened, watched, (cache_variables(), stamp(watched)), [*commits.values()], others)


# The window imports this module for its jobs' names, and should not pay for the readers.
def _read_tokenizer(location: Location) -> Tokenizer:
    from tokenloupe.formats.tokenizers import read_tokenizer

    return read_tokenizer(location)


def _read_checkpoint(location: Location) -> Checkpoint:
    from tokenloupe.formats.checkpoints import read_checkpoint

    return read_checkpoint(location, load_checkpoint)


_tokenizers = _Opener(_read_tokenizer, capacity=6)
_checkpoints = _Opener(_read_checkpoint, capacity=3)


def load_tokenizer(source: Source) -> Tokenizer:
    """The tokenizer of a Hub ID, folder or file, as its files say."""
    return _tokenizers.open(source)


def load_checkpoint(source: Source) -> Checkpoint:
    """The checkpoint of a Hub ID, folder or file. Only headers are read until a tensor is asked for."""
    return _checkpoints.open(source)
