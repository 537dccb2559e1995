"""Opening a source by name. What was opened is kept until its files change."""

import os
from collections import OrderedDict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from tokenloupe.core.checkpoint import Checkpoint
from tokenloupe.core.tokenizer import Tokenizer
from tokenloupe.formats.location import Folder, Location, locate

Source = str | os.PathLike[str]
Stamp = tuple[tuple[int, int, int] | None, ...]
_Opened = TypeVar("_Opened", Tokenizer, Checkpoint)


def stamp(paths: Iterable[Path]) -> Stamp:
    """A value that changes when any of the files does."""

    def of(path: Path) -> tuple[int, int, int] | None:
        try:
            status = path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return tuple(map(of, paths))


class _Opener(Generic[_Opened]):
    def __init__(self, read: Callable[[Location], _Opened], capacity: int) -> None:
        self._read: Callable[[Location], _Opened] = read
        self._capacity = capacity
        self._kept: OrderedDict[str, tuple[_Opened, object]] = OrderedDict()

    def open(self, source: Source) -> _Opened:
        location = locate(source)
        # A folder's own stamp shows files that have come or gone.
        folders: list[Path] = [location.path] if isinstance(location, Folder) and not location.chosen else []

        def version(opened: _Opened) -> object:
            return location.revision, stamp([*folders, *opened.files])

        kept = self._kept.pop(location.source, None)
        if kept is None or kept[1] != version(kept[0]):
            fresh = self._read(location)
            kept = fresh, version(fresh)
        self._kept[location.source] = kept
        if len(self._kept) > self._capacity:
            self._kept.popitem(last=False)
        return kept[0]


# The window imports this module for its jobs' names, and should not pay for the readers.
def _read_tokenizer(location: Location) -> Tokenizer:
    from tokenloupe.formats.tokenizers import read_tokenizer

    return read_tokenizer(location)


def _read_checkpoint(location: Location) -> Checkpoint:
    from tokenloupe.formats.checkpoints import read_checkpoint

    return read_checkpoint(location)


_tokenizers = _Opener(_read_tokenizer, capacity=6)
_checkpoints = _Opener(_read_checkpoint, capacity=3)


def load_tokenizer(source: Source) -> Tokenizer:
    """The tokenizer of a Hub ID, folder or file, as its files say."""
    tokenizer = _tokenizers.open(source)
    tokenizer.check_sound()
    return tokenizer


def load_checkpoint(source: Source) -> Checkpoint:
    """The checkpoint of a Hub ID, folder or file. Only headers are read until a tensor is asked for."""
    return _checkpoints.open(source)
